"""Panels through the real SDKs: what crosses the wire, and what comes out."""

import os
import pty
import subprocess
import sys

import pytest

from orchestrator import InputError, read_decision, render, resume_run, run_panel, verify_run
from tests.lab import POOL, codes, kill_at, priced, said
from tests.loopback import Error
from tests.replies import AXES, DECISION, advocate, axis_of, by_role, good, role_of

DOWN = Error(500, "It is down.")
DOMAINS = ["design", "research-options", "viability-feasibility", "general-tradeoff"]


def panel(lab, decision=DECISION, **more):
    return run_panel(
        decision, **{"decision_domain": "design", "consent_confirmed": True, "config": lab.config()} | more
    )


def contesting(*names, **more):
    return lambda call: advocate(call, option="none", **more) if axis_of(call) in names else None


@pytest.fixture
def command(lab):
    return ["panel", lab.write("d.json", DECISION), "--config", lab.config_file(), "--decision-domain", "design"]


def test_nothing_follows_the_axis_call_without_consent(council, lab, command, monkeypatch):
    monkeypatch.setenv("COUNCIL_CONSENT_CONFIRMED", "true")
    asked = council(*command)
    assert (asked.code, len(lab.calls), "9 calls" in asked.out, "Durability" in asked.out) == (4, 1, True, True)
    assert asked.err.rstrip().endswith("--consent-confirmed")
    assert (council("resume", "last").code, len(lab.calls), council("verify", "last").code) == (4, 1, 0)

    held = council("resume", "last", "--consent-confirmed", "--json")
    assert (held.code, held.json["confidence"], len(lab.of("axes")), len(lab.calls)) == (0, "HIGH", 1, 10)
    assert council("verify", "last").code == 0


@pytest.mark.parametrize(("typed", "code", "calls"), [("yes", 0, 10), ("", 4, 1)])
@pytest.mark.slow
def test_at_a_terminal_only_a_typed_yes_is_consent(lab, command, typed, code, calls):
    ours, theirs = pty.openpty()
    os.write(ours, f"{typed}\n".encode())
    with subprocess.Popen([sys.executable, "-m", "orchestrator", *command, "-q"], stdin=theirs, stdout=theirs) as run:
        os.close(theirs)
        with pytest.raises(OSError, match="Input/output"):  # how a terminal ends
            list(iter(lambda: os.read(ours, 4096), b""))
    os.close(ours)

    assert (run.returncode, len(lab.calls)) == (code, calls)


@pytest.mark.parametrize("given", [{"config": {"consent_confirmed": True}}, {"consent_confirmed": "no"}])
async def test_consent_is_that_parameter_alone(lab, given):
    with pytest.raises(InputError, match="consent_confirmed"):
        await panel(lab, **given)


@pytest.mark.parametrize(
    ("flags", "listed"),
    [([], DOMAINS), (["--decision-domain", "x"], DOMAINS), (["--stance", "x"], ["evaluative", "adversarial"])],
)
def test_a_missing_or_unknown_value_lists_the_valid_ones(council, command, flags, listed):
    ran = council(*command[:4], *flags)

    assert ran.code == 2
    assert all(value in ran.err for value in listed)


async def test_advocates_are_isolated_and_cross_examine_blind_on_their_own_models(wire):
    result = await panel(wire, DECISION | {"leading": "keep-csv", "tags": ["secret-tag"]}, rotation=1)

    for call in wire.of("advocate"):
        assert [name for name in AXES if name in call.text] == [axis_of(call)]
        assert "argument number" not in call.text
        assert "leading option" not in call.text
    for call in wire.of("examiner", "arbiter"):
        assert call.text.count("argument number") == 4
        assert not any(word in call.text for word in [*AXES, "advocate-", "alpha-1", "secret-tag"])
    models = {role: [seat.model for seat in result.seats if seat.role == role] for role in ("advocate", "examiner")}
    assert models["advocate"] == models["examiner"] == [*POOL[1:], *POOL[:2]]


async def test_each_domain_has_its_own_guidance(lab):
    for domain in DOMAINS:
        await panel(lab, decision_domain=domain, seed=1, rotation=0)

    assert [len({call.text for call in lab.of(role)}) for role in ("axes", "advocate")] == [4, 16]


@pytest.mark.parametrize(
    ("source", "quote", "addressed"),
    [
        ("Argument A", "says that rows are being lost", True),
        ("a", "says that rows are being lost", True),
        ("Argument A", "a sentence that nobody wrote", False),
        ("Argument Z", "says that rows are being lost", False),
        ("Examination 1", "It leans on one test.", False),
        ("Argument A", None, False),
    ],
)
async def test_only_a_real_quote_from_elsewhere_addresses_a_rebuttal(lab, source, quote, addressed):
    rulings = [{"id": "R1", "addressed_by": source, "quote": quote}]
    lab.script = by_role(examiner={"grade": "structural"}, arbiter={"rebuttals": rulings})
    result = await panel(lab)

    assert (len(result.addressed_rebuttals), len(result.unresolved_rebuttals)) == (addressed, 12 - addressed)
    assert (result.status, result.confidence) == ("complete", "LOW")


async def test_an_attack_that_made_an_advocate_choose_another_option_is_a_rebuttal(lab):
    lab.script = by_role(advocate=contesting("Query power", attack="Nobody can run it."))
    result = await panel(lab, DECISION | {"leading": "postgres"}, stance="adversarial")

    assert all('The leading option is "postgres"' in call.text for call in lab.of("advocate"))
    assert [(r.text, r.raised_by) for r in result.unresolved_rebuttals] == [("Nobody can run it.", "Query power")]
    assert (result.option, result.converged, result.confidence) == ("postgres", 3, "MEDIUM")


async def test_a_tie_shows_the_rebuttals_against_each_option(lab):
    lab.script = by_role(advocate=contesting(*AXES[:2]), examiner={"grade": "material"})
    result = await panel(lab)

    assert (result.option, result.tied, result.confidence) == (None, ("keep-csv", "postgres"), "LOW")
    assert {rebuttal.option for rebuttal in result.unresolved_rebuttals} == {"keep-csv", "postgres"}
    assert all("keep-csv and postgres are tied" in render(result, form) for form in ("text", "md", "adr"))


@pytest.mark.parametrize(
    ("role", "reply"),
    [
        ("axes", lambda call: good(call, count=2)),
        ("axes", lambda call: good(call, axes=good(call)["axes"][:1] * 3)),
        ("examiner", lambda call: {"examinations": good(call)["examinations"][1:]}),
        ("arbiter", lambda call: good(call, decision_changer="An idea of my own.")),
    ],
)
async def test_a_reply_that_breaks_its_rule_is_corrected(lab, role, reply):
    lab.script = by_role(**{role: lambda call: None if "correction is needed" in call.text else reply(call)})
    result = await panel(lab)

    assert (result.status, {seat.usage.calls for seat in result.seats if seat.role == role}) == ("complete", {2})


async def test_with_the_arbiter_lost_every_rebuttal_stands(lab):
    lab.script = by_role(examiner={"grade": "material"}, arbiter=lambda call: DOWN)
    result = await panel(lab)

    assert (result.status, len(result.unresolved_rebuttals), result.confidence) == ("degraded", 12, "MEDIUM")


async def test_with_one_advocate_the_run_fails_and_offers_inline(lab):
    lab.script = by_role(advocate=lambda call: None if axis_of(call) == "Durability" else DOWN)
    failed = await panel(lab)
    assert (failed.status, "--inline" in failed.error) == ("failed", True)

    lab.calls.clear()
    result = await panel(lab, inline=True, consent_confirmed=False)
    assert (len(lab.calls), result.converged, result.confidence, "no_panel" in codes(result)) == (1, 4, "LOW", True)
    assert "no panel" in render(result, "adr")


async def test_the_first_call_names_the_options_of_an_open_question(lab):
    named = [{"id": "sql", "description": "A database"}, {"id": "file", "description": "A file"}]
    lab.script = by_role(axes={"options": named, "leading_option": "FILE"})
    result = await panel(lab, {"question": "Where should invoices go?"}, stance="adversarial")

    assert (result.option, result.leading, len(result.options)) == ("sql", "file", 2)
    assert (await verify_run(result.run_id)).problems == ()


async def test_axes_that_nearly_equal_a_recent_runs_are_noticed_and_never_reused(lab):
    first, second = [await panel(lab, consent_confirmed=False) for _ in range(2)]

    assert ("similar_axes" in codes(first), first.run_id in said(second, "similar_axes")) == (False, True)
    assert len(lab.of("axes")) == 2


async def test_a_cap_stops_a_panel_and_a_higher_one_completes_it(lab):
    stopped = await panel(lab, config=lab.config(models=priced(max_output_tokens=1000)), max_cost=0.02)
    assert (stopped.status, len(stopped.axes)) == ("failed", 4)

    assert ((await resume_run(stopped.run_id, max_cost=1)).status, len(lab.calls)) == ("complete", 10)


@pytest.mark.slow
def test_a_killed_panel_resumes_without_asking_again(council, lab, command):
    _, kept = kill_at(lab, [*command, "--consent-confirmed"], answered=6)

    assert council("resume", "last").code == council("verify", "last").code == 0
    assert sorted(map(role_of, kept + lab.calls)) == ["advocate"] * 4 + ["arbiter", "axes"] + ["examiner"] * 4


def test_the_scorecard_shows_each_side_and_its_adr_reads_back(council, lab, command, tmp_path):
    lab.script = by_role(advocate=contesting("Query power"))
    card = council(*command, "--consent-confirmed").out
    assert (card.count("✓ supports"), card.count("✗ contests"), "3 of 4 axes" in card) == (3, 1, True)

    (tmp_path / "adr.md").write_text(council("show", "last", "--format", "adr").out)
    assert len(read_decision(tmp_path / "adr.md").options) == 2


async def test_the_scorecard_shows_weaknesses_on_both_sides_and_a_next_step(lab):
    def examined(call):
        found = good(call, grade="material")["examinations"]
        return {"examinations": [each | {"weakness": f"Fault of {each['label']}."} for each in found]}

    lab.script = by_role(advocate=contesting(AXES[0]), examiner=examined, arbiter={"next_step": "Time a restore."})
    result = await panel(lab)
    scorecard, _, others = render(result).partition("## Weaknesses in the case for the other options")

    assert (scorecard.count("Fault of"), others.count(f"Fault of {result.axes[0].label}.")) == (9, 3)
    assert "## Next step\n\nTime a restore." in scorecard


async def test_a_single_option_is_refused_before_any_call(lab):
    with pytest.raises(InputError, match="lists one"):
        await panel(lab, DECISION | {"options": ["Move"]})
    assert lab.calls == []
