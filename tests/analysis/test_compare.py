import csv
import json
import random
import re

import numpy as np
import pytest

from orchestrator.analysis import comparison, resampling
from orchestrator.analysis.study import Study, Task, Vote
from tests.lab import POOL, SHARED, decisions, priced, rows_of
from tests.replies import by_role, good, labels_in

JUDGES = SHARED / "data/judges"
needs_judges = pytest.mark.skipif(not JUDGES.is_dir(), reason="needs the shared data")


def simulated(skills, *, count=300, options=2, samples=1, seed=0, alike=0.0):
    """With chance `alike`, a judge shares the decision's luck with the others."""
    pick, study, names = random.Random(seed), Study(), tuple("abcd"[:options])
    for decision in map(str, range(count)):
        study.tasks[decision] = task = Task(names, right := pick.choice(names), {right})
        luck, wrong = pick.random(), [name for name in names if name != task.expected]
        for number, skill in enumerate(skills):
            for sample in range(samples):
                is_right = (luck if pick.random() < alike else pick.random()) < skill
                study.polled[f"judge-{number}"][decision, sample] = Vote(
                    task.expected if is_right else pick.choice(wrong)
                )
    return study


def flat(data, path=""):
    if not isinstance(data, dict | list):
        return {path: data}
    items = data.items() if isinstance(data, dict) else enumerate(data)
    return {name: value for key, part in items for name, value in flat(part, f"{path}/{key}").items()}


@needs_judges
@pytest.mark.slow
def test_the_reference_figures_and_the_learned_vote(council, tmp_path):
    files = ["--votes", JUDGES / "votes.csv", "--decisions", JUDGES / "decisions.jsonl"]
    made = council("compare", *files, "--learn", tmp_path / "w.json", "--json").json
    reference = flat(json.loads((JUDGES / "reference.json").read_text()))
    del reference["/prompting_folder"]

    assert {key: flat(made)[key] for key in reference} == pytest.approx(reference, abs=1e-9)
    assert made["learned"]["accuracy"] >= 0.855
    assert made["learned"]["accuracy_at_coverage"]["0.7"] >= 0.93
    assert made["summary"].startswith("The plurality vote is right 55.7% of the time, which is worse than GPT-4")


@pytest.mark.parametrize(
    "world",
    [
        {"skills": [0.9, 0.55, 0.55, 0.5, 0.45]},
        {"skills": [0.7] * 5, "options": 4},
        {"skills": [0.8, 0.75, 0.6], "samples": 2, "alike": 0.7},
    ],
)
def test_the_learned_vote_is_no_worse_than_the_best_judge(world):
    made = comparison.compare(simulated(**world), with_learning=True, seed=0)
    assert made.learned.accuracy >= max(model.accuracy for model in made.models.values()) - 0.01


def test_judges_that_vote_at_random_show_no_gain():
    for seed in range(3):
        made = comparison.compare(simulated([0.5] * 4, seed=seed), with_learning=True, seed=0)
        assert made.learned.accuracy < 0.58
        assert "cannot tell them apart" in made.summary
        assert "better" not in made.summary


@pytest.mark.parametrize(("count", "truth", "samples"), [(30, 0.9, 1), (100, 0.7, 1), (100, 0.6, 4)])
def test_intervals_cover_the_truth(count, truth, samples):
    pick, covered = np.random.default_rng(1), 0
    for _ in range(400):
        chances = pick.beta(truth, 1 - truth, count)  # samples of one decision go together
        low, high = resampling.interval(pick.binomial(samples, chances) / samples, pick)
        covered += low <= truth <= high
    assert 0.92 <= covered / 400 <= 0.985


def test_many_comparisons_of_equals_seldom_find_a_difference():
    pick, names = np.random.default_rng(1), list("abcdef")
    pairs = [(a, b) for a in names for b in names if a < b]
    worlds = ({name: (pick.random(60) < 0.7) * 1.0 for name in names} for _ in range(100))
    assert sum(any(gap.is_clear for gap in resampling.differences(world, pairs, pick)) for world in worlds) <= 9


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("d9,m,0,postgres", "'d9' is not among"),
        ("d0,m,x,postgres", "sample 'x'"),
        ("d0,m,1,mysql", "'mysql' is no option"),
        ("d0,m,0,", "also those of"),
        ("d0,,1,", "no model"),
    ],
)
def test_a_bad_row_is_named(lab, council, tmp_path, row, words):
    (tmp_path / "v.csv").write_text(f"decision,model,sample,choice\nd0,m,0,POSTGRES\n{row}\n")
    listed = lab.write_lines("d.jsonl", [each | {"expected": "postgres"} for each in decisions(1)])
    ran = council("compare", "--votes", tmp_path / "v.csv", "--decisions", listed)
    assert (ran.code, "row 3" in ran.err, words in ran.err) == (2, True, True)


@pytest.fixture
def scored(lab):
    return lab.write_lines("in.jsonl", [each | {"expected": "postgres"} for each in decisions(24)])


@pytest.mark.slow
def test_stored_councils_show_their_bias(lab, council, tmp_path, scored):
    def own_first(call):
        blocks = dict(zip(labels_in(call), re.split(r"Its answer:\n.*\n", call.text)[1:], strict=False))
        return good(call, ranking=sorted(blocks, key=lambda label: not blocks[label].startswith(call.model[0] * 3)))

    def opinion(call):
        return good(
            call, option="postgres" if call.model == "alpha-1" else "keep-csv", recommendation=call.model[0] * 3
        )

    lab.script = by_role(member=opinion, reviewer=own_first)
    council("batch", scored, "--out", tmp_path / "o.jsonl", "--config", lab.config_file(models=priced()))
    made = council("compare", "last", "--json").json

    accuracies = {entry["name"]: entry["accuracy"] for entry in made["entries"]}
    assert accuracies == {"council config": 1, POOL[0]: 1, POOL[1]: 0, POOL[2]: 0, "plurality vote": 0}
    assert all(each["places"] >= 1 for each in made["bias"]["self_preference"])
    assert (len(made["bias"]["self_preference"]), len(made["bias"]["model_by_lens"])) == (3, 9)
    (chair,) = made["bias"]["chair"]
    assert (chair["ranked"], chair["ranking_right"]) == (24, 0)
    assert chair["chair_right"] == chair["overruled"] > 0
    assert sum(made["bias"]["bradley_terry"].values()) == pytest.approx(0, abs=1e-6)
    assert council("compare", tmp_path / "o.jsonl", "--json").json["bias"] == made["bias"]
    assert len(list(csv.DictReader(council("compare", "last", "--format", "csv").out.splitlines()))) == 5
    assert council("compare", "last", "--format", "html").out.count("data:image/svg+xml") == 3


@pytest.mark.slow
def test_escalation_convenes_a_council_only_where_the_vote_is_unsure(lab, council, tmp_path, scored):
    def vote(call):
        is_hard = any(f"service {n} " in call.text for n in (3, 7))
        return good(call, option="keep-csv" if is_hard and call.model != "alpha-1" else "postgres")

    lab.script = by_role(voter=vote)
    command = ["batch", scored, "--out", tmp_path / "o.jsonl", "--protocol", "poll", "--json"]
    command += ["--config", lab.config_file(models=priced())]
    council(*command)
    assert council("compare", "last", "--learn", tmp_path / "w.json").code == 0
    assert list(json.loads((tmp_path / "w.json").read_text())["weights"]) == POOL
    weights = lab.write("w.json", {"weights": {"alpha-1": 2, "beta-1": 1, "gamma-1": 0.5}})
    lab.calls.clear()
    for _ in range(2):
        summary = council(*command, "--weights", weights, "--escalate-below", 0.9).json

    assert (len(lab.calls), summary["complete"], summary["pending"]) == (12, 24, 0)
    assert (summary["escalation"]["escalated"], summary["escalation"]["saved_calls"]) == (2, 24 * 6 - 24 * 3 - 12)
    rows = rows_of(tmp_path / "o.jsonl")
    assert [(row["decision_id"], row["protocol"]) for row in rows if row["escalated"]] == [
        ("d3", "council"),
        ("d7", "council"),
    ]
    assert rows[0]["probability"] == pytest.approx(1 / (1 + np.exp(-3.5)))
