import csv
import json
import random
import re
import subprocess
import sys
import time
from collections import Counter

import openpyxl
import pytest

from orchestrator import InputError, ScriptedProvider, run_batch, verify_run
from tests.lab import POOL, SHARED, decisions, priced, rows_of
from tests.loopback import Error, Say, out_of_credit
from tests.replies import DECISION, by_role, good, options_in


@pytest.fixture
def batch(lab, council, tmp_path):
    def run(listed, *flags, out="out.jsonl", **config):
        lab.calls.clear()
        given = lab.write_lines("in.jsonl", listed)
        return council("batch", given, "--out", tmp_path / out, "--config", lab.config_file(**config), "--json", *flags)

    return run


def test_only_an_edited_decision_runs_again(lab, batch, tmp_path):
    listed = decisions(5)
    first = batch(listed)
    assert (first.code, first.json["complete"], len(lab.calls)) == (0, 5, 30)
    assert len({row["seats"][0]["model"] for row in rows_of(tmp_path / "out.jsonl")}) == 3

    listed = [each | {"expected": "postgres", "tags": ["x"]} for each in reversed(listed)]
    again = batch(listed, "--concurrency", 2, "--max-cost", 50, models=priced())
    assert (again.json["reused"], again.json["correct"], len(lab.calls)) == (5, 5, 0)

    listed[1]["context"] = "Changed."
    assert (batch(listed).json["reused"], len(lab.calls)) == (4, 6)
    assert [row["decision_id"] for row in rows_of(tmp_path / "out.jsonl")] == ["d4", "d3", "d2", "d1", "d0"]
    assert batch(listed, models={POOL[0]: {"effort": "low"}}).json["reused"] == 0


def test_decisions_without_ids_may_be_reordered(lab, batch):
    listed = [{"question": f"Which, {n}?", "options": ["a", "b"]} for n in (1, 2, 2)]
    assert batch(listed, "--protocol", "poll").json["complete"] == 3
    assert (batch(listed[::-1], "--protocol", "poll").code, lab.calls) == (0, [])


@pytest.mark.parametrize(
    ("last", "words"),
    [
        ({"id": "d0", "question": "Again?"}, "line 3: the id 'd0' is also that of"),
        ({"id": "x"}, "line 3: question"),
        ({"question": "Q?", "evidence": [{"file": "gone.txt"}]}, "line 3: evidence[0]"),
        ({"question": "word " * 40_000}, "line 3: The member's prompt"),
    ],
)
def test_the_input_is_checked_whole_before_the_first_call(lab, batch, last, words):
    ran = batch([*decisions(2), last], models={POOL[2]: {"context_window": 20_000}})
    assert (ran.code, words in ran.err, lab.calls) == (2, True, [])


def test_a_file_of_the_users_own_is_not_overwritten(batch, tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n")
    (tmp_path / "mine.jsonl").write_text('{"run_id": "of another tool"}\n')
    assert {batch(decisions(1), out=name).code for name in ("mine.csv", "mine.jsonl", "in.jsonl", "out.txt")} == {2}
    assert (tmp_path / "mine.csv").read_text() == "a,b\n"


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_text_stays_text_in_a_spreadsheet(lab, batch, tmp_path, out):
    lab.script = by_role(chair={"recommendation": '=HYPERLINK("x")\né\x1b'})
    for _ in range(2):
        assert batch([DECISION | {"id": "007"}], out=out).code == 0
    if out == "out.csv":
        with (tmp_path / out).open(encoding="utf-8-sig", newline="") as file:
            (row,) = csv.DictReader(file)
    else:
        head, cells = openpyxl.load_workbook(tmp_path / out).active.rows
        assert "f" not in {cell.data_type for cell in cells}
        row = {name.value: cell.value for name, cell in zip(head, cells, strict=True)}
    assert (row["decision_id"], row["recommendation"]) == ("007", "'" * (out == "out.csv") + '=HYPERLINK("x")\né\\x1b')


def test_samples_and_panels(lab, council, tmp_path):
    configs = [lab.write(f"{name}.json", lab.config(pool=pool)) for name, pool in (("two", POOL[:2]), ("all", POOL))]
    lab.script = lambda call: Error(500, "down") if call.model == "gamma-1" else good(call, option=options_in(call)[0])
    flags = ["--protocol", "poll", "--samples", 2, "--config", configs[0], "--config", configs[1]]
    assert council("batch", lab.write_lines("in.jsonl", decisions(1)), "--out", tmp_path / "o.jsonl", *flags).code == 0

    rows = rows_of(tmp_path / "o.jsonl")
    assert [(row["panel"], row["sample"], row["option"], row["status"]) for row in rows] == [
        ("two", 0, "postgres", "complete"),
        ("two", 1, "keep-csv", "complete"),
        ("all", 0, "postgres", "degraded"),
        ("all", 1, "keep-csv", "degraded"),
    ]
    assert ([vote["choice"] for vote in rows[2]["votes"]], rows[2]["probability"]) == (
        ["postgres", "postgres", None],
        2 / 3,
    )
    assert all(council("verify", row["run_id"]).code == 0 for row in rows)


def test_a_tied_poll_stays_a_tie(lab, batch, tmp_path):
    lab.script = lambda call: good(call, option="postgres" if call.model == "alpha-1" else "none")
    batch(decisions(1), "--protocol", "poll", pool=POOL[:2])
    assert [(row["option"], row["tied"]) for row in rows_of(tmp_path / "out.jsonl")] == [
        (None, ["keep-csv", "postgres"])
    ]


def test_a_panel_batch_waits_for_consent(lab, batch):
    flags = ["--protocol", "panel", "--decision-domain", "design"]
    for calls in (3, 0):
        ran = batch(decisions(5), *flags)
        assert (ran.code, len(lab.calls), len(ran.json["previews"]), ran.json["estimate"]["calls"]) == (4, calls, 3, 70)
    ran = batch(decisions(5), *flags, "--consent-confirmed")
    assert (ran.code, ran.json["complete"], len(lab.of("axes"))) == (0, 5, 2)


@pytest.mark.parametrize("cause", ["credit", "budget", "outage"])
@pytest.mark.slow
def test_a_batch_stops_early_and_resumably(lab, batch, cause):
    failures = {"credit": out_of_credit, "outage": lambda call: Error(500, "down"), "budget": lambda call: None}
    lab.script = lambda call: failures[cause](call) if len(lab.calls) > 20 else None
    config = {"models": priced(max_output_tokens=300), "retry": {"attempts": 1}}
    flags = ["--protocol", "poll", "--concurrency", 4]
    ran = batch(decisions(60), *flags, *(["--max-cost", 0.05] if cause == "budget" else []), **config)
    assert (ran.code, ran.json["status"], ran.json["failed"]) == (3, "stopped", 0)
    assert (ran.json["pending"] > 20, len(lab.calls) < 130) == (True, True)

    if cause == "budget":
        assert batch(decisions(60), *flags, "--max-cost", 0.05, **config).json["usage"]["cost_usd"] <= 0.05
    lab.script = lambda call: None
    ran = batch(decisions(60), *flags, **config)
    assert (ran.code, ran.json["complete"] + ran.json["degraded"]) == (0, 60)


def test_some_failures_exit_1_and_are_tried_again(lab, batch, council):
    lab.script = lambda call: Error(400, "no") if "service 1 " in call.text else None
    ran = batch(decisions(3))
    assert (ran.code, ran.json["failed"], ran.json["complete"]) == (1, 1, 2)
    lab.script = lambda call: None
    assert (batch(decisions(3)).json["complete"], len(lab.calls)) == (3, 6)
    assert council("batches", "--json").json[0]["runs"] == {"complete": 3}


@pytest.mark.slow
async def test_five_kills_and_failing_calls_leave_one_result_each(lab, tmp_path):
    pick = random.Random(7)
    lab.script = lambda call: Error(pick.choice([429, 500, 503]), "flaky") if pick.random() < 0.1 else None
    command = [sys.executable, "-m", "orchestrator", "batch", lab.write_lines("in.jsonl", decisions(60)), "--log-json"]
    command += ["--out", tmp_path / "o.jsonl", "--concurrency", "6", "--config", lab.config_file(retry={"attempts": 9})]
    replied = Counter()
    for kill in [True] * 5 + [False]:
        with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:  # noqa: ASYNC220
            goal = replied.total() + 40
            for event in (json.loads(line) for line in process.stderr if line.endswith("}\n")):
                if event["event"] == "call.replied":
                    replied[event["run"], event["seat"]] += 1
                    if kill and replied.total() == goal:
                        process.kill()
        assert process.returncode == (-9 if kill else 0)

    rows = rows_of(tmp_path / "o.jsonl")
    assert [(row["decision_id"], row["status"]) for row in rows] == [(f"d{n}", "complete") for n in range(60)]
    assert set(replied.values()) == {1}
    assert len(lab.calls) <= sum(row["usage"]["calls"] for row in rows)
    assert [(await verify_run(row["run_id"])).problems for row in rows] == [()] * 60


@pytest.mark.slow
def test_a_cancel_lets_what_has_begun_finish(lab, council, tmp_path):
    lab.script = lambda call: time.sleep(0.05)
    command = [
        sys.executable,
        "-m",
        "orchestrator",
        "batch",
        lab.write_lines("in.jsonl", decisions(400)),
        "-q",
        "--json",
    ]
    command += ["--out", tmp_path / "o.jsonl", "--concurrency", "2", "--config", lab.config_file()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while not lab.calls:
            time.sleep(0.02)
        assert "going already" in council(*command[3:]).err
        assert "cancelled" in council("cancel", "in.jsonl").out
        summary = json.load(process.stdout)
    assert (process.returncode, summary["status"], summary["complete"] * 6) == (3, "cancelled", len(lab.calls))


async def test_from_python_with_a_list():
    given = {"models": ["fake/a"], "providers": {"fake": ScriptedProvider(good)}}
    result = await run_batch(decisions(2), **given)
    assert (result.complete, "scripted" in [each.code for each in result.disclosures]) == (2, True)
    assert (await run_batch(decisions(2), dry_run=True, samples=2, **given)).estimate.calls == 12
    with pytest.raises(InputError, match="--refute belongs to --protocol council"):
        await run_batch(decisions(2), protocol="poll", refute=True, **given)


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("name", "protocol", "count"), [("adr", "council", 82), ("judges", "poll", 419), ("reasoning", "poll", 120)]
)
@pytest.mark.slow
def test_real_decisions(lab, council, tmp_path, name, protocol, count):
    flags = ["--out", tmp_path / "o.csv", "--protocol", protocol, "--config", lab.config_file(), "--json"]
    summary = council("batch", SHARED / "data" / name / "decisions.jsonl", *flags).json
    assert (summary["complete"], summary["scored"]) == (count, count)


def test_a_resumed_escalation_counts_its_earlier_councils(lab, batch):
    def reply(call):
        return Say(json.dumps(good(call)), input_tokens=1000, output_tokens=300)

    weights = lab.write("w.json", {"weights": dict.fromkeys(POOL, 0.1), "samples": 2})
    flags = ["--protocol", "poll", "--weights", weights, "--escalate-below", 0.9, "--max-cost", 0.3]
    paid = 0
    for is_down in (True, False):
        lab.script = lambda call, is_down=is_down: (
            Error(400, "no") if is_down and re.search("service [0-7] ", call.text) else reply(call)
        )
        summary = batch(decisions(20), *flags, models=priced(max_output_tokens=300)).json
        paid += 0.004 * sum(not (is_down and re.search("service [0-7] ", call.text)) for call in lab.calls)
        assert summary["usage"]["cost_usd"] == pytest.approx(paid)
        assert paid <= 0.3
    assert summary["disclosures"][0]["code"] == "other_weights"


def test_a_dry_run_counts_only_what_is_left(lab, batch):
    batch(decisions(2))
    planned = batch(decisions(3), "--dry-run").json
    assert (planned["reused"], planned["estimate"]["calls"], lab.calls) == (2, 6, [])
