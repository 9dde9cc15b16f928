"""Caps that can be used, estimates that learn, the bill, and traces."""

import csv
import json
import os
import random
import shlex
import signal
import subprocess
import sys
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from orchestrator import Reply, ScriptedProvider, Tokens, estimate_run, run_council, verify_run
from tests.lab import codes, decisions, kill_at, priced
from tests.loopback import Loopback, Raw, Say
from tests.replies import DECISION, QUOTE, good, role_of

COUNCIL = [sys.executable, "-m", "orchestrator"]
USUAL = {"member": 1300, "reviewer": 800, "chair": 1800}


def as_estimated(call):
    return Say(json.dumps(good(call)), output_tokens=min(call.max_tokens, USUAL[role_of(call)]))


async def test_twice_the_likely_cost_completes_a_standard_council_and_more_never_gives_less(lab):
    lab.script, config = as_estimated, lab.config(models=priced())
    likely = (await estimate_run("council", DECISION, config=config)).estimate.cost_usd
    modes = []
    for times in (1.1, 1.5, 2, 4):
        plan = await estimate_run("council", DECISION, config=config, max_cost=times * likely)
        result = await run_council(DECISION, config=config, max_cost=times * likely)
        assert (plan.fits_caps, f"{result.mode} mode" in plan.estimate.assumes) == (True, True)
        assert (result.usage.cost_usd <= times * likely, (await verify_run(result.run_id)).ok) == (True, True)
        modes.append((result.mode, result.status, "output_cap_lowered" in codes(result)))
    assert modes == [
        ("lightweight", "degraded", True),
        *[("standard", "complete", True)] * 2,
        ("standard", "complete", False),
    ]


@pytest.mark.slow
def test_a_first_cancel_keeps_the_calls_in_flight_so_the_same_cap_finishes(lab, council):
    arrived, go = threading.Event(), threading.Event()
    lab.script = lambda call: (arrived.set(), go.wait(20), as_estimated(call))[-1]
    flags = [lab.write("d.json", DECISION), "--config", lab.config_file(models=priced())]
    cap = 2 * council("run", *flags, "--dry-run", "--json").json["estimate"]["cost_usd"]
    with subprocess.Popen(
        [*COUNCIL, "run", *flags, "--max-cost", str(cap), "-q"], stderr=subprocess.PIPE, text=True
    ) as run:
        arrived.wait(30)
        run.send_signal(signal.SIGINT)
        assert run.stderr.readline().startswith("Waiting for 1 call")
        go.set()
        run.communicate()
    assert (run.returncode, len(lab.calls)) == (130, 1)
    result = council("resume", "last", "--json").json
    assert (result["status"], result["mode"], result["usage"]["unsettled_calls"], len(lab.calls)) == (
        "complete",
        "standard",
        0,
        6,
    )


@pytest.mark.parametrize("cap", [["--max-cost", 0.001], ["--max-tokens", 10]])
def test_the_cap_of_a_dry_run_and_the_resume_command_work_as_printed(lab, council, cap):
    lab.script = as_estimated
    flags = [
        lab.write("d.json", DECISION),
        "--config",
        lab.config_file(models=priced()),
        "--store",
        lab.folder / "s.db",
    ]
    enough = council("run", *flags, *cap, "--dry-run").out.partition(cap[0])[2].split()[0].rstrip(")")
    assert council("run", *flags, cap[0], enough, "--json").json["mode"] == "standard"
    stopped = council("run", *flags, *cap)
    assert (stopped.code, council(*shlex.split(stopped.err.partition("Go on with: council ")[2])).code) == (3, 0)


@pytest.mark.slow
async def test_after_twenty_runs_an_estimate_is_within_a_quarter():
    rng, size = random.Random(21), {"member": 7000, "reviewer": 300, "chair": 4000}

    def wordy(request):
        reply = good(request) | ({} if request.role == "reviewer" else {"recommendation": "Move. " * 2000})
        return Reply(
            json.dumps(reply),
            tokens=Tokens(input=len(request.text) // 3, output=int(size[request.role] * rng.uniform(0.6, 1.4))),
        )

    given = {
        "config": {"pool": ["x/a", "x/b"], "models": priced(["x/a", "x/b"], input_price=3)},
        "providers": {"x": ScriptedProvider(wordy)},
    }
    before = (await estimate_run("council", DECISION, **given)).estimate
    paid = [(await run_council(each, **given)).usage.cost_usd for each in decisions(20)]
    larger = DECISION | {"context": "More facts. " * 5000}
    after = (await estimate_run("council", larger, **given)).estimate
    true = (await run_council(larger, **given)).usage

    assert before.cost_usd < sum(paid) / 20 / 2
    assert (after.cost_usd, after.input_tokens) == (
        pytest.approx(true.cost_usd, rel=0.25),
        pytest.approx(true.input_tokens, rel=0.05),
    )
    assert (after.low_cost_usd < true.cost_usd < after.high_cost_usd, after.learned_calls, after.seconds < 5) == (
        True,
        6,
        True,
    )


@pytest.mark.slow
def test_the_bill_is_the_sum_of_the_results_with_unsettled_amounts_apart(lab, council, tmp_path):
    flags = ["--config", lab.config_file(models=priced()), "--json"]
    run = council("run", lab.write("d.json", DECISION), *flags).json
    batch = council(
        "batch", lab.write_lines("in.jsonl", decisions(3)), "--protocol", "poll", "--out", tmp_path / "o.csv", *flags
    ).json
    paid = run["usage"]["cost_usd"] + batch["usage"]["cost_usd"]
    for by, groups in (("model", 3), ("day", 1), ("protocol", 2), ("batch", 2)):
        rows = list(csv.DictReader(council("cost", "--by", by, "--format", "csv").out.splitlines()))
        assert (len(rows), sum(float(row["cost_usd"]) for row in rows)) == (groups, pytest.approx(paid))
    assert council("cost", "--since", "2999-01-01", "--json").json["groups"] == {}
    assert "year first" in council("cost", "--since", "01/02/2026").err

    kill_at(lab, ["run", tmp_path / "d.json", *flags], answered=0)
    total = council("cost", "--json").json["total"]
    assert (total["cost_usd"], total["unsettled_usd"] > 0.1) == (pytest.approx(paid), True)


@pytest.mark.parametrize("capture", ["", "true"])
@pytest.mark.slow
def test_a_receiver_gets_the_tree_of_spans_and_texts_only_if_asked(lab, capture):
    sent = []
    with Loopback(None) as receiver:
        receiver.other = lambda method, path, headers, data: sent.append(data) or Raw("", "application/x-protobuf")
        environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url("anthropic"), "NO_PROXY": "127.0.0.1"}
        environment["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = capture
        command = [*COUNCIL, "run", lab.write("d.json", DECISION), "--config", lab.config_file(models=priced())]
        done = subprocess.run([*command, "--json", "--log-json"], env=environment, capture_output=True, check=True)
    batches = (each for data in sent for each in ExportTraceServiceRequest.FromString(data).resource_spans)
    spans = {span.span_id: span for each in batches for scope in each.scope_spans for span in scope.spans}

    def path(span):
        return [*(path(spans[span.parent_span_id]) if span.parent_span_id else []), span.name.partition("-")[0]]

    def figure(span, name):
        return next(each.value.double_value or each.value.int_value for each in span.attributes if each.key == name)

    calls, usage = [span for span in spans.values() if span.name.startswith("chat ")], json.loads(done.stdout)["usage"]
    rounds = ["opinions"] * 3 + ["reviews"] * 2 + ["synthesis"]
    assert (len(spans), sorted(path(span)[:2] for span in calls)) == (
        10,
        [["invoke_agent council", f"round {r}"] for r in rounds],
    )
    assert sum(figure(span, "council.cost_usd") for span in calls) == pytest.approx(usage["cost_usd"])
    assert sum(figure(span, "gen_ai.usage.input_tokens") for span in calls) == usage["input_tokens"]
    assert any(QUOTE.encode() in data for data in sent) is bool(capture)
    logged = [event for event in map(json.loads, done.stderr.splitlines()) if event["event"] == "call.replied"]
    assert (sum(each["output_tokens"] for each in logged), all("seconds" in each for each in logged)) == (
        usage["output_tokens"],
        True,
    )
