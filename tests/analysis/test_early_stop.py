"""Stopping a poll early, and bounding the error of the answers that it accepts."""

import csv
import json
import random

import numpy as np
import pytest

from orchestrator import Weights, compare
from orchestrator.analysis import error_bound
from orchestrator.protocols.poll.early_stop import Tally, in_order
from orchestrator.protocols.poll.result import PollVote
from orchestrator.protocols.poll.rules import counted, weighed
from tests.lab import POOL, SHARED, decisions, rows_of
from tests.replies import good

JUDGES = SHARED / "data/judges"


def asked(tally, choices):
    count = 0
    while more := tally.to_ask(choices[:count]):
        count += more
    return count


def test_the_votes_that_are_spared_never_change_the_answer_or_its_side_of_the_threshold():
    rng, spared = random.Random(19), 0
    for _ in range(3000):
        options, size = "abc"[: rng.randint(2, 3)], rng.randint(1, 8)
        sizes = [round(rng.uniform(-0.5, 2), 1) for _ in range(size)] if rng.random() < 0.6 else None
        threshold = rng.choice([None, 0.5, 0.75, 0.95])
        choices = rng.choices([*options, "none", "unknown", None], [9, *[2] * (len(options) - 1), 1, 1, 1], k=size)
        votes = [PollVote(model=str(n), sample=0, choice=choice) for n, choice in enumerate(choices)]
        count = asked(Tally(options, sizes or [1] * size, bool(sizes), threshold), choices)
        weights = sizes and Weights(weights={str(n): each for n, each in enumerate(sizes)})
        early, full = (weighed(v, options, weights) if sizes else counted(v, size) for v in (votes[:count], votes))

        assert (early["option"], early["tied"]) == (full["option"], full["tied"])
        assert not (threshold and full["option"]) or (early["probability"] < threshold) == (
            full["probability"] < threshold
        )
        spared += size - count
    assert spared > 1500


def test_seats_are_asked_by_weight_for_cost():
    assert in_order([1, -3, 2, 1], [1, 1, 4, 0]) == [3, 1, 0, 2]
    assert in_order([1, 3], [1, None]) == [1, 0]


def test_a_weighted_batch_stops_early_across_its_samples_and_reviews_below_its_threshold(lab, council, tmp_path):
    weights = {"weights": dict(zip(POOL, [0.1, 2, 0.2], strict=True)), "samples": 2, "threshold": 0.8}
    flags = [
        "--protocol",
        "poll",
        "--samples",
        2,
        "--weights",
        lab.write("w.json", weights),
        "--config",
        lab.config_file(),
    ]
    listed, seen = lab.write_lines("in.jsonl", decisions(2)), iter(["keep-csv", "postgres"] * 9)
    lab.script = lambda call: (
        good(call, option=next(seen)) if call.model == "beta-1" and "service 1" in call.text else None
    )
    for name, more in (("full", []), ("early", ["--stop-early"])):
        assert council("batch", listed, *flags, *more, "--out", tmp_path / f"{name}.jsonl").code == 0
    full, early = (rows_of(tmp_path / f"{name}.jsonl") for name in ("full", "early"))

    assert [(row["option"], row["needs_review"]) for row in early] == [
        (row["option"], row["needs_review"]) for row in full
    ]
    assert [(row["usage"]["calls"], row["needs_review"]) for row in early] == [(2, False), (4, True)]
    assert council("verify", early[1]["run_id"]).code == 0


@pytest.mark.slow
def test_the_bound_fails_no_more_often_than_stated():
    rng, failures, accepted = np.random.default_rng(19), 0, []
    for _ in range(400):
        sure = rng.uniform(0.5, 1, 600)
        found = error_bound.threshold(sure, rng.random(600) > sure, np.arange(600) < 200, 0.1)
        # The chances are true, so the error from a threshold on is half of what the threshold lacks.
        failures += found <= 1 and (1 - found) / 2 > 0.1
        accepted.append((sure >= found).mean())
    assert failures / 400 <= 0.1
    assert np.mean(accepted) > 0.1


async def test_too_few_labels_accept_nothing(lab):
    listed = [each | {"expected": "postgres"} for each in decisions(30)]
    (votes := lab.folder / "v.csv").write_text(
        "decision,model,choice\n" + "".join(f"d{n},m,postgres\n" for n in range(30))
    )
    made = await compare(votes=votes, decisions=lab.write_lines("d.jsonl", listed), learn=True, max_error=0.1)
    assert (made.learned.bound.too_few, made.learned.bound.accepted, made.learned.weights.threshold > 1) == (
        True,
        0,
        True,
    )


@pytest.mark.skipif(not JUDGES.exists(), reason="needs the recorded judges")
@pytest.mark.slow
async def test_on_recorded_judges_half_the_calls_give_the_same_answers_and_most_rows_are_accepted():
    files = {"votes": JUDGES / "votes.csv", "decisions": JUDGES / "decisions.jsonl"}
    learned = (await compare(**files, learn=True)).learned
    cast, calls = {}, 0
    for row in csv.DictReader(files["votes"].read_text().splitlines()):
        vote = PollVote(model=row["model"], sample=row["sample"], choice=row["choice"] or None)
        cast.setdefault(row["decision"], []).append(vote)
    for decision in map(json.loads, files["decisions"].read_text().splitlines()):
        votes = sorted(cast[decision["id"]], key=lambda vote: -abs(learned.weights.of(vote.model)))
        options = [option["id"] for option in decision["options"]]
        count = asked(Tally(options, [learned.weights.of(v.model) for v in votes], True), [v.choice for v in votes])
        early, full = (weighed(each, options, learned.weights, 2)["option"] for each in (votes[:count], votes))
        assert early == full
        calls += count
    assert calls / len(cast) == pytest.approx(learned.mean_calls)
    assert learned.mean_calls <= 6

    bound = (await compare(**files, learn=True, max_error=0.1)).learned.bound
    assert (bound.accepted >= 0.6, bound.error <= 0.1) == (True, True)
