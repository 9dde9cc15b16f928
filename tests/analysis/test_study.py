"""Scoring open answers, matching decisions, and whole studies on simulated models of known skill."""

import csv
import json
import random
import re
from collections import Counter

import pytest

from orchestrator import Reply, ScriptedProvider, Tokens, run_study
from orchestrator.decisions.answers import last_number, plain
from tests.lab import POOL, decisions, priced
from tests.replies import by_role, good, labels_in, role_of


@pytest.fixture
def batch(lab, council, tmp_path):
    def run(name, listed, *flags):
        given = [lab.write_lines(f"{name}.jsonl", listed), "--out", tmp_path / f"{name}-out.jsonl"]
        return council("batch", *given, "--config", lab.config_file(models=priced()), "--json", *flags)

    return run


def sums(count, expected="42"):
    return [{"id": n, "question": f"What is sum {n}?", "expected": expected} for n in range(count)]


@pytest.mark.parametrize(
    ("text", "same", "number"),
    [
        ("**$1,200.00**.", "1200", "1200"),
        ("The  Nile!", "nile", None),
        ("3 + 4\n#### −7", "3 + 4 #### -7", "-7"),
        ("A", "a", None),
        ("100", "100", "100"),
    ],
)
def test_an_answer_is_read_without_its_dress(text, same, number):
    assert (plain(text), last_number(text)) == (same, number)


@pytest.mark.parametrize("protocol", ["council", "poll", "debate", "mixture"])
def test_right_free_form_answers_score_as_right(lab, batch, council, protocol):
    lab.script = by_role(member={"answer": "42"}, chair={"answer": "42.", "recommendation": "It comes to 42, so."})
    assert batch("a", sums(24), "--protocol", protocol).json["correct"] == 24
    assert {entry["accuracy"] for entry in council("compare", "last", "--json").json["entries"]} == {1}


def test_each_way_of_scoring_and_a_blind_priced_judge(lab, batch, council, tmp_path):
    lab.script = by_role(solver={"answer": "42 cups"}, voter={"option": "same"})
    listed = sums(2, "So 40 + 2 #### 42")
    assert [
        batch("a", listed, "--protocol", "poll", "--score", way).json["correct"] for way in ("exact", "number")
    ] == [0, 2]
    for _ in range(2):
        judged = batch("a", listed, "--protocol", "poll", "--score", "judge", "--judge", POOL[2]).json
        assert (judged["correct"], judged["judge_usage"]["calls"], len(lab.calls)) == (2, 2, 8)
    assert judged["charged_usd"] == pytest.approx(judged["usage"]["cost_usd"] + judged["judge_usage"]["cost_usd"])
    assert all(call.model == "gamma-1" and "It adds up" not in call.text for call in lab.of("voter"))
    assert "model-labelled" in council("compare", tmp_path / "a-out.jsonl", "--json").out


def test_what_cannot_be_scored_is_said_before_paying(lab, batch):
    assert "no decision has `expected`" in batch("a", decisions(1), "--score", "exact").err
    assert "holds no number" in batch("a", sums(1, "many"), "--score", "number").err
    assert "too long to match" in batch("a", sums(1, "word " * 20), "--dry-run").out
    assert lab.calls == []


@pytest.mark.slow
def test_decisions_are_matched_by_content_and_not_by_id(batch, council):
    def listed(word, expected, ids):
        return [
            each | {"id": n, "context": word, "expected": expected} for n, each in zip(ids, decisions(20), strict=True)
        ]

    batch("a", listed("A", "keep-csv", range(20)), "--protocol", "poll")
    batch("b", listed("B", "postgres", range(20)), "--mode", "lightweight")
    batch("c", listed("A", "keep-csv", range(50, 70)), "--mode", "lightweight")
    apart, alike = (council("compare", "a.jsonl", f"{other}.jsonl", "--json").json for other in "bc")

    right = {entry["name"].removesuffix(" config"): entry["accuracy"] for entry in apart["entries"]}
    assert (apart["decisions"], right["poll"], right["council"]) == (40, 1, 1)
    assert not any("council" in (gap["a"], gap["b"]) for gap in apart["differences"])
    assert (alike["decisions"], {gap["decisions"] for gap in alike["differences"]}) == (20, {20})


def test_an_escalated_batch_is_compared_on_all_its_decisions(lab, batch, council, tmp_path):
    def vote(call):
        is_hard = re.search(r"service [0-3] use", call.text) and call.model != "alpha-1"
        return good(call, option="keep-csv" if is_hard else "postgres")

    lab.script = by_role(voter=vote)
    batch(
        "a", [each | {"expected": "postgres"} for each in decisions(20)], "--protocol", "poll", "--escalate-below", 0.9
    )
    for source in ("last", tmp_path / "a-out.jsonl"):
        entries = council("compare", source, "--json").json["entries"]
        assert {entry["decisions"] for entry in entries} == {20}
        right = {entry["name"].removesuffix(" config"): entry["accuracy"] for entry in entries}
        assert right == {"escalation": 1, POOL[0]: 1, "plurality vote": 0.8, POOL[1]: 0.8, POOL[2]: 0.8}


@pytest.mark.slow
def test_entries_share_their_decisions_and_repeats_are_matched_by_cost(lab, batch, council):
    listed = [each | {"expected": "postgres"} for each in decisions(4)]
    batch("a", listed, "--protocol", "poll", "--samples", 20)
    batch("b", listed[:2])
    made = council("compare", "a.jsonl", "b.jsonl", "--json").json
    cost = {entry["name"].removesuffix(" config"): entry["cost_usd"] for entry in made["entries"]}
    times = int(cost["council"] / cost[POOL[0]])

    assert ({entry["decisions"] for entry in made["entries"]}, "2 of 4 decisions" in " ".join(made["notes"])) == (
        {2},
        True,
    )
    assert (times != 6, {f"{POOL[0]} × 6", f"{POOL[0]} × {times}"} <= cost.keys()) == (True, True)


SKILL = 0.7
STUDY = """
seed = 3
pool = ["sim/a", "sim/b", "sim/c"]
[data]
path = "items.jsonl"
[arms]
single = { protocol = "poll", pool = ["sim/a"] }
self-consistency = { protocol = "poll", pool = ["sim/a"], samples = 5 }
poll = { protocol = "poll" }
debate = { protocol = "debate", options = { rounds = 1 } }
mixture = { protocol = "mixture", options = { layers = 1 } }
council = {}
no-review = { options = { no_review = true } }
no-chair = { options = { no_chair = true } }
"""


def simulated(request):
    """Alone it is right 70% of the time. Shown others it joins the majority, but reviewers know the truth."""
    own = "yes" if random.Random(request.seed).random() < SKILL else "no"
    shown = re.findall(r'(?:"answer": |Its option is )"(yes|no)"', request.text)
    said = Counter(shown).most_common(1)[0][0] if shown else own
    changes = {"answer" if role_of(request) in ("solver", "aggregator") else "option": said}
    if request.role == "reviewer":
        changes = {"ranking": [label for _, label in sorted(zip(shown, labels_in(request), strict=True), reverse=True)]}
    if request.role == "chair" and (first := re.search(r"Place 1: (Response \w)", request.text)):
        changes = {"option": shown[labels_in(request).index(first[1])]}
    return Reply(json.dumps(good(request, **changes)), tokens=Tokens(input=len(request.text) // 4, output=1000))


@pytest.fixture
def study(lab, tmp_path):
    def run(count, top="", **options):
        item = {"options": ["yes", "no"], "expected": "yes"}
        lab.write_lines(
            "items.jsonl", [item | {"question": f"Is {n} so?", "tags": [f"50%_{n % 2}"]} for n in range(count)]
        )
        (tmp_path / "s.toml").write_text(top + STUDY)
        config = {"models": priced(["sim/a", "sim/b", "sim/c"], input_price=0, max_output_tokens=1000)}
        return run_study(tmp_path / "s.toml", config=config, providers={"sim": ScriptedProvider(simulated)}, **options)

    return run


@pytest.mark.slow
async def test_each_arm_is_as_right_and_as_costly_as_theory_says(study):
    p, q = SKILL, 1 - SKILL
    of_three, of_five, any_of_three = p**3 + 3 * p**2 * q, p**5 + 5 * p**4 * q + 10 * p**3 * q**2, 1 - q**3
    theory = {
        "single": (p, 1),
        "self-consistency": (of_five, 5),
        "poll": (of_three, 3),
        "debate": (of_three, 6 - 3 * (p**3 + q**3)),
        "mixture": (of_three, 4),
        "council": (any_of_three, 6),
        "no-review": (of_three, 4),
        "no-chair": (any_of_three, 5),
    }
    entries = {entry.name: entry for entry in (await study(400)).comparison.entries}

    for name, (right, calls) in theory.items():
        assert entries[name].accuracy == pytest.approx(right, abs=3 * (right * (1 - right) / 400) ** 0.5), name
        assert entries[name].cost_usd == pytest.approx(calls * 0.01, rel=0.05 if name == "debate" else 1e-6), name
    assert (entries["single"].on_frontier, entries["self-consistency"].on_frontier) == (True, False)
    turns = entries["debate"].turns
    assert sum(each.wrong_to_right for each in turns) == pytest.approx(400 * 3 * p**2 * q, rel=0.2)
    assert sum(each.right_to_wrong for each in turns) == pytest.approx(400 * 3 * p * q**2, rel=0.3)


@pytest.mark.slow
async def test_a_study_is_priced_keeps_one_budget_resumes_and_writes_its_folder(study, tmp_path):
    planned = await study(4, dry_run=True)
    assert (planned.calls_left, planned.cost_left_usd) == (
        4 * 34,
        pytest.approx(sum(r.batch.estimate.cost_usd for r in planned.runs)),
    )
    stopped = await study(4, "max_cost = 0.5")
    assert (stopped.status, sum(run.batch.charged_usd for run in stopped.runs) <= 0.5) == ("stopped", True)

    result = await study(4, "max_cost = 5", out=(out := tmp_path / "out"))
    assert (result.status, result.runs[0].batch.reused) == ("finished", 4)
    figures = {f"{name}.{form}" for name in ("frontier", "accuracy", "tags") for form in ("svg", "pdf", "png")}
    assert figures | {"arms.tex", "report.html"} <= {path.name for path in out.iterdir()}
    assert r"50\%\_1 & single & 2" in (out / "tags.tex").read_text()
    arms = {row["name"]: row for row in csv.DictReader((out / "arms.csv").read_text().splitlines())}
    assert (arms["debate"]["options"], arms["single"]["models"]) == ("rounds = 1", "sim/a")
    assert json.loads((out / "manifest.json").read_text())["batches"][0]["seed"] == "3-0"
    assert result.comparison.to_frame().loc["council", "calls"] == 6
    assert list(result.runs[2].batch.to_frame()["calls"]) == [3] * 4
