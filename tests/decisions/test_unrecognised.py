"""Records in styles that the reader does not know. It withholds the outcome, or says that it may not have."""

import pytest

from orchestrator import InputError, build_packet, read_decision
from orchestrator.engine.results import reading_notices
from tests.lab import SHARED

CONTEXT = "## Context\n\nDrivers need a route each morning.\n\n"
DECIDED = f"# 7. Plan routes overnight\n\n## Status\n\nAccepted\n\n{CONTEXT}"
OUTCOME = "## Decision\n\nWe will plan routes overnight.\n\n"
UNSURE = {
    "de.md": "# Routen nachts planen\n\n## Kontext\n\nFahrer warten.\n\n## Entscheidung\n\nWe plan overnight.\n",
    "ja.md": "# いつ計画するか？\n\n## 背景\n\n朝に必要。\n\n## 決定\n\novernight\n",
    "proposal.md": f"{DECIDED}## Proposal\n\nWe plan overnight.\n",
    "stars.rst": "Plan overnight\n##############\n\nStatus\n******\n\nAccepted\n\nDecision\n********\n\novernight\n",
    "pep.rst": "PEP: 9\nStatus: Final\n\nAbstract\n========\n\nWe plan overnight.\n\nMotive\n======\n\nSpeed.\n",
    "record.adoc": "= Routes\n\n== Decision\n\nWe plan overnight. Why not?\n",
    "y.txt": "In the context of routing, facing late starts, we decided for planning overnight and neglected live "
    "planning, to achieve speed.",
    "y.md": "# Routes\n\nStatus: accepted\n\nFacing late starts, we decided for planning overnight.\n",
    "advice.md": "# When do we plan?\n\n## Options\n- Night\n- Day\n\n## Recommendation\n\novernight\n",
    "marked.md": f"{DECIDED}{OUTCOME}## Options\n- Plan routes overnight\n- Live: rejected, as it is slow\n",
}


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    decision = read_decision(tmp_path / name)
    packet = build_packet(decision)
    return packet, {each.code: each.message for each in reading_notices(decision, packet)}


@pytest.mark.parametrize("name", UNSURE)
def test_what_may_give_the_answer_away_is_disclosed(tmp_path, name):
    packet, said = read(tmp_path, name, UNSURE[name])
    assert "overnight" in packet.model_dump_json()
    assert "council draft" in said["unrecognised_record"]
    assert name != "stars.rst" or "its title" not in said.get("withheld", "")


@pytest.mark.parametrize(
    "text",
    [
        f"{DECIDED}{OUTCOME}## Alternatives considered\n- Live: it is slow.\n- By hand: it is dear.\n",
        f"{DECIDED}{OUTCOME}## Alternatives\n### Live\nIt is slow.\n### By hand\nIt is dear.\n",
        f"{DECIDED}{OUTCOME}## Options\n- Live: rejected, it is slow.\n- Routes: rejected, it is dear.\n",
        f"# Routes\n\n{CONTEXT}## Design\n\nOvernight.\n\n## Alternatives\n- Live: it is slow.\n- By hand\n",
    ],
)
def test_rejected_options_are_never_offered_alone(tmp_path, text):
    packet, said = read(tmp_path, "a.md", text)
    assert (packet.options, "slow" in packet.model_dump_json()) == ((), False)
    assert "only the rejected" in said["unrecognised_record"]


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.md", f"{DECIDED}{OUTCOME}## Consequences\n\nLess waiting.\n", 0),
        ("a.md", f"{DECIDED}{OUTCOME}## Alternatives\n- Plan routes overnight\n- Live\n", 2),
        ("a.md", "# When do we plan?\n\n## Alternatives\n- Night\n- Day\n", 2),
        ("a.md", "# When do we plan?\n\n## Options\n- Night\n- Day\n\n## Costs\n\nAlike.\n", 2),
        ("a.txt", "Drivers wait each morning.\n\nWhen should we plan?", 0),
    ],
)
def test_a_known_style_raises_no_doubt(tmp_path, name, text, options):
    packet, said = read(tmp_path, name, text)
    assert (len(packet.options), "unrecognised_record" in said) == (options, False)


@pytest.mark.parametrize("name", ['"Where to? (North)"', "“Where to? Home”", "`a ? B : c`", "[Why? Read](http://x)"])
def test_a_quoted_question_is_not_the_authors(tmp_path, name):
    problem = f"Names such as {name} do not fit."
    assert read(tmp_path, "a.md", f"# Cut\n\n## Context\n\n{problem}\n\n{OUTCOME}")[0].question.endswith(problem)


def test_a_record_with_only_an_outcome_names_the_cure(tmp_path):
    with pytest.raises(InputError, match="council draft"):
        read(tmp_path, "a.md", f"# Overnight\n\nStatus: accepted\n\n{OUTCOME}")


@pytest.mark.parametrize("item", ["- a\n", "1. a\n", "### a\n", "a | b\n"])
def test_endless_options_are_refused_before_they_are_parsed(tmp_path, item):
    with pytest.raises(InputError, match="over the limit of 50,000 list items"):
        read(tmp_path, "a.md", "# Which?\n\n## Options\n" + item * 1_500_000)


def test_endless_options_in_yaml_are_refused_early(tmp_path):
    with pytest.raises(InputError, match="line 3: this list is over the limit of 100,000"):
        read(tmp_path, "a.yaml", "question: Which?\noptions:\n" + "- a\n" * 1_500_000)


def test_the_doubt_is_told_before_any_call(lab, council, tmp_path):
    (folder := tmp_path / "adr").mkdir()
    for name in ("de.md", "stars.rst"):
        (folder / name).write_text(UNSURE[name])
    one = council("run", folder / "de.md", "--config", lab.config_file(), "--json")
    assert one.err.index("council draft") < one.err.index("thinking")
    assert "unrecognised_record" in [each["code"] for each in one.json["disclosures"]]

    many = council("batch", folder, "--config", lab.config_file(), "--out", folder / "out.jsonl", "--json")
    first = many.err.splitlines()[0]
    assert all(part in first for part in ("0 of 1", "not read as decisions: stars.rst.", "de.md. `council draft"))


@pytest.mark.parametrize("name", ["rejected-only-a.md", "leak-language-a.md", "leak-rst-a.rst", "leak-proposal-a.md"])
def test_reported_records(tmp_path, name):
    if not (path := SHARED / "cases/reported" / name).exists():
        pytest.skip("needs the reported cases")
    packet, said = read(tmp_path, name, path.read_text())
    assert (packet.options, "unrecognised_record" in said) == ((), True)
