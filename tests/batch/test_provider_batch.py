import subprocess
import sys
import time

import pytest

from orchestrator.batch import provider_queue
from tests.batch_api import BatchApi
from tests.lab import decisions, priced, rows_of
from tests.loopback import Drop, Error, Hang, Say
from tests.replies import good


@pytest.fixture
def api(wire, monkeypatch):
    monkeypatch.setattr(provider_queue, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(provider_queue, "QUIET_SECONDS", 0.1)
    wire.other = BatchApi(good)
    return wire.other


@pytest.fixture
def command(wire, tmp_path):
    flags = ["--out", tmp_path / "o.jsonl", "--config", wire.config_file(models=priced()), "--json"]
    return ["batch", wire.write_lines("in.jsonl", decisions(40)), *flags, "--provider-batch"]


def test_councils_take_three_waves_at_half_price(wire, api, council, command, tmp_path):
    ran = council(*command)
    usage = ran.json["usage"]

    assert (ran.json["complete"], len(api.ids), len(api.batches), wire.calls) == (40, 240, 9, [])
    assert usage["cost_usd"] == pytest.approx((usage["input_tokens"] + 10 * usage["output_tokens"]) / 2e6)
    assert council("verify", rows_of(tmp_path / "o.jsonl")[0]["run_id"]).code == 0


@pytest.mark.slow
def test_failed_and_truncated_items_go_into_the_next_wave(api, council, command):
    failures = [Error(500, "down"), Say("{", "truncated")]
    api.respond = lambda call: failures.pop() if failures else good(call)
    assert (council(*command).json["complete"], len(api.ids)) == (40, 242)


@pytest.mark.parametrize("moment", ["submitting", "polling"])
@pytest.mark.slow
def test_nothing_is_submitted_twice_after_a_kill(api, council, command, moment):
    api.held, api.on_submit = True, lambda: Hang() if moment == "submitting" else None
    with subprocess.Popen([sys.executable, "-m", "orchestrator", *command, "-q"]) as process:
        while len(api.ids) < 120 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        process.kill()
    api.held, api.on_submit = False, lambda: None

    assert "paid for twice" in council(*command[:-1]).err
    ran = council(*command)
    assert (ran.json["complete"], ran.json["usage"]["calls"], len(api.ids)) == (40, 240, 240)


@pytest.mark.slow
def test_a_lost_answer_is_looked_for_and_a_refusal_stops_the_batch(api, council, command):
    def refuse():
        api.batches.clear()
        return Error(400, "Batches are not enabled.")

    api.on_submit = refuse
    ran = council(*command)
    assert (ran.code, "Batches are not enabled" in ran.json["error"]) == (3, True)

    lost = [Drop()]
    api.on_submit = lambda: lost and lost.pop()
    assert (council(*command).json["complete"], len(api.ids), len(set(api.ids))) == (40, 240, 240)


@pytest.mark.parametrize("wire", ["openai"], indirect=True)
@pytest.mark.slow
def test_a_batch_over_the_queued_token_limit_is_split(wire, api, council, command):
    api.most_queued = 25
    ran = council(*command)
    assert (ran.json["complete"], sum(len(batch["lines"] or []) for batch in api.batches.values())) == (40, 240)


def test_a_server_with_no_batch_api_is_refused_before_any_call(wire, council, command):
    ran = council(*command)
    assert (ran.code, "has no batch API" in ran.err, wire.calls) == (2, True, [])
