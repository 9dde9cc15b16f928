"""What new accounts, gateways and local servers do to a first run."""

import json
import time

import pytest

from orchestrator import estimate_run, run_council, verify_run
from orchestrator.engine.calls.output_caps import OutputCaps
from orchestrator.engine.calls.provider import ProviderError
from orchestrator.providers.faults import status_error
from tests.engine.test_faults import DOWN, first_time, on
from tests.lab import POOL, codes, decisions, priced, said, store_path
from tests.loopback import Error, Raw, Say, render
from tests.providers.test_adapters import REQUEST
from tests.replies import DECISION, by_role, good


def retry_info(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    return json.dumps([{"error": {"message": "The quota is used up.", "code": 429, "details": details}}])


@pytest.mark.parametrize(
    ("body", "seconds"),
    [(retry_info("26s"), 26), ("Please try again in 1m7.5s.", 67.5), ("retry after 6 seconds", 6), ("Slow", None)],
)
def test_a_wait_in_the_body_is_read(body, seconds):
    assert status_error(429, body.encode(), {}).retry_after == seconds


async def test_a_wait_in_the_body_is_honoured(lab):
    lab.script = by_role(chair=first_time(Raw(retry_info("0.3s"), "application/json", 429)))
    result = await run_council(DECISION, config=lab.config())
    refused, retried = lab.of("chair")
    assert (result.status, retried.arrived - refused.answered >= 0.3) == ("complete", True)


async def test_three_requests_a_minute_are_outlasted_though_no_wait_is_stated(lab):
    minute, passed = 0.6, []  # Time runs a hundred times as fast, the first wait included.

    def limited(call):
        with lab.lock:
            if sum(at > call.arrived - minute for at in passed) >= 3:
                return Error(429, "Too many requests.")
            return passed.append(time.monotonic())

    lab.script = limited
    result = await run_council(DECISION, config=lab.config(retry={"initial_wait": 0.005}))
    assert (result.status, len(passed)) == ("complete", 6)


async def test_an_output_cap_that_is_too_high_is_lowered_and_disclosed(wire):
    words = "max_tokens of 8192 is too large: the maximum context length is 8192, and the input takes 1400."
    wire.script = lambda call: Error(400, words) if call.max_tokens > 6792 else None
    result = await run_council(DECISION, config=wire.config(provider={"max_output_tokens": 8192}))

    assert (result.status, len(wire.calls)) == ("complete", 9)
    assert "lowered to" in said(result, "output_cap_lowered")
    assert (await verify_run(result.run_id)).ok


@pytest.mark.parametrize(
    ("words", "most"),
    [
        ("Request too large on tokens per minute (TPM): Limit 8000, Requested 65500", 6500),
        ("input length and `max_tokens` exceed context limit: 190000 + 64000 > 200000", 10_000),
        ("You requested up to 64000 tokens, but can only afford 3,000", 3000),
        ("max_tokens: 64000 > 8192, which is the maximum allowed", 8192),
        ("maximum context length is 4096 tokens. You requested 69000 (5000 in the messages)", None),
        ("prompt is too long: 9000 tokens > 8000 maximum", None),
    ],
)
def test_the_cap_is_fitted_to_what_the_refusal_says(words, most):
    caps = OutputCaps()
    assert caps.learn("m", REQUEST, ProviderError("too_long", words)) is bool(most)
    assert caps.fitted("m", REQUEST).max_output_tokens == pytest.approx((most or 64_000) - 16, abs=16)


async def test_a_temporary_402_is_retried(lab):
    lab.script = by_role(chair=first_time(Error(402, "Wait.", code="in_flight_budget_exhausted")))
    assert (await run_council(DECISION, config=lab.config())).status == "complete"


@pytest.mark.parametrize("refusal", [Error(403, "Not for you."), Error(429, "Quota exceeded, limit: 0")])
async def test_a_refused_model_is_lost_and_not_its_provider(lab, refusal):
    lab.script = on("alpha-1", refusal)
    result = await run_council(DECISION, config=lab.config())
    assert (result.status, [call.model for call in lab.calls].count("alpha-1")) == ("degraded", 1)
    assert "may not use lab/alpha-1" in said(result, "substituted")


async def test_a_default_pool_falls_back_to_a_model_that_the_key_can_use(lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-1234")
    monkeypatch.setenv("OPENAI_BASE_URL", lab.url("openai"))
    lab.script = on("paid", Error(429, "Quota exceeded, limit: 0"))
    config = {"providers": {"openai": {"default_models": [["paid", "free"]]}}}
    result = await run_council(DECISION, config=config | {"models": priced(["openai/paid", "openai/free"])})

    assert (result.status, {seat.model for seat in result.seats}) == ("degraded", {"openai/free"})
    assert (await verify_run(result.run_id)).ok


@pytest.mark.parametrize("dead", ["alpha-1", "beta-1", "gamma-1"])
async def test_a_model_that_has_just_failed_gets_no_later_seat(lab, dead):
    lab.script = on(dead, DOWN)
    result = await run_council(DECISION, config=lab.config(substitute=False, retry={"attempts": 1}))

    assert result.status == "degraded"
    assert dead not in {call.model for call in lab.of("reviewer", "chair")}
    assert (await verify_run(result.run_id)).ok


def test_a_batch_on_ollama_takes_its_one_slot_in_turn(lab, council):
    lab.script = lambda call: time.sleep(0.005)
    config = lab.write("c.json", {"pool": ["ollama/big"], "providers": {"ollama": {"base_url": lab.url("openai")}}})
    rows = lab.write_lines("in.jsonl", decisions(8))
    ran = council("batch", rows, "--out", lab.folder / "o.csv", "--config", config, "--concurrency", 32, "--json")
    assert (ran.json["complete"], lab.peak) == (8, 1)


async def test_a_context_too_small_for_the_chair_is_told_before_the_first_call(lab):
    config, heard = {"pool": ["ollama/big"], "providers": {"ollama": {"base_url": lab.url("openai")}}}, []
    result = await run_council(DECISION, config=config, on_event=lambda event: heard.append(event.name))

    assert heard.index("run.warning") < heard.index("call.sent")
    assert "OLLAMA_CONTEXT_LENGTH" in said(result, "small_context")
    roomy = config | {"models": {"ollama/big": {"context_window": 32_768}}}
    assert "small_context" not in codes(await estimate_run("council", DECISION, config=roomy))


def on_the_wire(old, new):
    return lambda call: Raw(render(call, good(call)).body[0].replace(old, new), "text/event-stream")


@pytest.mark.parametrize(
    "script",
    [
        on_the_wire(b'"finish_reason": "stop"', b'"finish_reason": "eos"'),
        on_the_wire(b'"finish_reason": "stop"', b'"finish_reason": null'),
        lambda call: '[THINK]{"option": "csv"}[/THINK]' + json.dumps(good(call)),
        lambda call: '<thought>{"option": "csv"}</thought>' + json.dumps(good(call)),
        lambda call: json.dumps(good(call), indent=1).replace(",\n", ", // the safest\n", 1),
        lambda call: "{ /* mine */" + json.dumps(good(call))[1:],
    ],
)
async def test_a_whole_valid_reply_is_taken_in_any_dress(lab, script):
    lab.script = script
    result = await run_council(DECISION, config=lab.config())
    assert (result.status, len(lab.calls), (await verify_run(result.run_id)).ok) == ("complete", 6, True)


async def test_an_answer_in_the_reasoning_field_stops_the_run_at_once(lab):
    lab.script = lambda call: Say("", thinking=json.dumps(good(call)))
    result = await run_council(DECISION, config=lab.config())
    assert (result.status, len(lab.calls)) == ("failed", 3)
    assert "reasoning field" in result.error


@pytest.mark.parametrize(
    ("field", "setting", "value"),
    [("stream_options", "stream_usage", False), ("response_format", "structured_output", "none")],
)
async def test_a_refused_field_names_the_setting_that_cures_it(lab, field, setting, value):
    lab.script = lambda call: Error(400, f"Unknown field: {field}") if field in call.body else None
    assert f"providers.lab.{setting}" in (await run_council(DECISION, config=lab.config())).error
    assert (await run_council(DECISION, config=lab.config(provider={setting: value}))).status == "complete"


async def test_a_gateway_gets_its_headers_and_query_and_each_model_its_own_fields(wire, monkeypatch):
    monkeypatch.setenv("GATE", secret := "made-up-gateway-key")
    provider = {"headers": {"X-Team": "ops"}, "headers_env": {"X-Gate": "GATE"}, "query": {"route": "eu"}}
    models = {POOL[0]: {"temperature": 0.2, "extra_body": {"top_k": 5}}}
    wire.script = by_role(chair=lambda call: good(call, recommendation=f"It sent {call.headers['x-gate']}."))
    result = await run_council(DECISION, config=wire.config(provider=provider, models=models))

    sent = {(call.headers["x-team"], call.headers["x-gate"], call.path.partition("?")[2]) for call in wire.calls}
    assert sent == {("ops", secret, "route=eu")}
    own = {call.model: (call.body.get("temperature"), call.body.get("top_k")) for call in wire.calls}
    assert own == {"alpha-1": (0.2, 5), "beta-1": (None, None), "gamma-1": (None, None)}
    assert "$GATE" in result.recommendation
    assert not any(secret.encode() in path.read_bytes() for path in store_path().parent.glob("council.db*"))


def test_doctor_live_shows_the_cost_and_tries_each_model_once(lab, council):
    lab.script = lambda call: Error(403, "No.") if call.model == "beta-1" else {"sum": 5}
    config = lab.config_file(models=priced())
    assert (council("doctor", "--config", config).code, lab.calls) == (0, [])
    assert (
        "pass the cap"
        in council("doctor", "--live", "--config", lab.write("c.json", lab.config(models=priced(), max_cost=0.001))).out
    )
    assert lab.calls == []

    ran = council("doctor", "--live", "--config", config, "--json")
    live = {check["subject"]: check["outcome"] for check in ran.json["checks"] if check["subject"].endswith("live")}
    assert (list(live.values()), len(lab.calls), ran.code) == (["ok", "fault", "ok"], 3, 1)
    assert "costs at most $0.03" in ran.err
