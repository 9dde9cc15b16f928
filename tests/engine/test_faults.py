"""Each way that a provider fails, through the real SDKs and on both wire formats."""

import json
import threading
import time
from itertools import count

import anyio
import pytest

from orchestrator import Reply, ScriptedProvider, resume_run, run_council, verify_run
from tests.lab import POOL, Lab, codes, priced, said
from tests.loopback import Drop, EarlyEnd, Error, ErrorIn200, Hang, Raw, Say, out_of_credit
from tests.replies import DECISION, by_role, good, role_of


def first_time(fault):
    """A script for one role: the fault, once."""
    calls = count()
    return lambda call: None if next(calls) else fault(call) if callable(fault) else fault


def on(model, fault):
    return lambda call: (fault(call) if callable(fault) else fault) if call.model == model else None


DOWN = Error(500, "It is down.")


@pytest.mark.parametrize("status", [429, 529])
async def test_retry_after_is_honoured(wire, status):
    wire.script = by_role(chair=first_time(Error(status, "Slow down.", headers={"retry-after-ms": "200"})))
    result = await run_council(DECISION, config=wire.config())

    refused, retried = wire.of("chair")
    assert retried.arrived - refused.answered >= 0.2
    assert result.status == "complete"


@pytest.mark.parametrize(
    "fault",
    [
        Error(500, "Oops."),
        Error(502, "Bad gateway."),
        Drop(),
        Say(None),
        Say("<think>Only thoughts.</think>"),
        ErrorIn200("Overloaded.", type="overloaded_error"),
        Raw("<html>Sign in</html>", "text/html"),
        lambda call: EarlyEnd(json.dumps(good(call, recommendation="Partial."))),
    ],
    ids=["500", "502", "dropped", "null", "thoughts", "error-in-200", "html", "early-end"],
)
async def test_a_transient_fault_is_retried_on_the_same_model_and_is_never_an_opinion(wire, fault):
    wire.script = by_role(member=first_time(fault))
    result = await run_council(DECISION, config=wire.config())

    assert (result.status, len(wire.calls), result.usage.calls) == ("complete", 7, 7)
    assert [opinion.recommendation for opinion in result.opinions] == ["Move, because rows are being lost."] * 3
    assert not any("A correction is needed" in call.text for call in wire.calls)


@pytest.mark.parametrize(("limit", "tries"), [("idle_timeout", 3), ("timeout", 2)])
@pytest.mark.slow
async def test_a_server_that_hangs_meets_a_deadline_and_stays_charged(wire, limit, tries):
    wire.script = by_role(chair=on("gamma-1", Hang()))
    result = await run_council(DECISION, config=wire.config(retry={limit: 0.5, "attempts": 3}, models=priced()))

    assert [call.model for call in wire.of("chair")].count("gamma-1") == tries
    assert (result.status, result.seats[-1].usage.unsettled_calls >= tries) == ("degraded", True)
    assert result.usage.unsettled_usd > tries * 0.16


async def test_a_wait_that_is_too_long_moves_the_seat_and_is_not_cut_short(wire):
    wire.script = by_role(chair=on("gamma-1", Error(429, "Tomorrow.", headers={"retry-after": "3000"})))
    result = await run_council(DECISION, config=wire.config())

    assert len(wire.of("chair")) == 2
    assert "wait of 3000 s" in said(result, "substituted")


async def test_a_truncated_review_that_parses_is_no_ballot_and_is_asked_again_with_a_higher_cap(wire):
    cut = first_time(lambda call: Say(json.dumps(good(call, ranking=["C", "B", "A"])), stop="truncated"))
    wire.script = by_role(reviewer=cut)
    result = await run_council(DECISION, config=wire.config())

    assert sorted(call.max_tokens for call in wire.of("reviewer")) == [16_000, 16_000, 32_000]
    assert [review.ranking[0] for review in result.reviews] == ["Response A"] * 2
    assert result.status == "complete"


async def test_only_the_answer_after_the_reasoning_counts_and_the_reasoning_reaches_no_seat(wire):
    def reviewer(call):
        draft = json.dumps(good(call, ranking=["C", "B", "A"], material_disagreements=["SECRET"]))
        # One reviewer needs a correction, whose prompt must not carry the reasoning back either.
        real = good(call) if call.model == "alpha-1" or "correction" in call.text else good(call, ranking=["A"])
        return Say(f"<think>SECRET {draft}</think>{json.dumps(real)}", thinking="SECRET block")

    wire.script = by_role(reviewer=reviewer)
    result = await run_council(DECISION, config=wire.config())

    assert [review.ranking[0] for review in result.reviews] == ["Response A"] * 2
    assert len(wire.calls) == 7
    assert not any("SECRET" in call.text for call in wire.calls)


@pytest.mark.parametrize("wrapping", ["```json\n{}\n```", "Here is my answer. {}"])
async def test_wrapped_json_costs_no_extra_call(wire, wrapping):
    wire.script = lambda call: wrapping.format(json.dumps(good(call)))
    result = await run_council(DECISION, config=wire.config())

    assert (result.status, len(wire.calls)) == ("complete", 6)


@pytest.mark.parametrize(
    ("fault", "ours", "theirs"),
    [
        (out_of_credit, "is out of credit", "credit"),
        (Error(401, "That key was revoked.", type="authentication_error"), "did not accept the key", "was revoked"),
        (Error(404, "model: alpha-1 is gone", "model_not_found", "not_found_error"), "unknown or retired", "is gone"),
    ],
    ids=["credit", "key", "model"],
)
async def test_a_standing_fault_is_not_tried_again_until_a_resume(wire, fault, ours, theirs):
    wire.script = on("alpha-1", fault)
    failed = await run_council(DECISION, config=wire.config(), models=POOL[:1], max_parallel=1)

    assert (failed.status, len(wire.calls), failed.recommendation) == ("failed", 1, None)
    assert theirs in failed.error.partition(ours)[2]

    wire.script = lambda call: None
    resumed = await resume_run(failed.run_id)
    assert (resumed.status, resumed.mode, len(wire.calls)) == ("complete", "standard", 7)
    assert (await verify_run(failed.run_id)).problems == ()


async def test_the_seats_of_a_model_that_is_down_move(wire):
    wire.script = on("beta-1", DOWN)
    result = await run_council(DECISION, config=wire.config())

    assert (result.status, len(result.opinions), len(result.reviews)) == ("degraded", 3, 2)
    assert "lab/beta-1" not in {seat.model for seat in result.seats}
    assert "member-2 (opinions) went from lab/beta-1" in said(result, "substituted")
    assert "It is down" in said(result, "substituted")


@pytest.mark.parametrize("fault", [lambda call: DOWN, out_of_credit], ids=["down", "credit"])
async def test_the_seats_of_a_provider_that_is_down_move_to_another(wire, tmp_path, fault):
    wire.script = fault
    with Lab("openai", tmp_path) as other:
        config = wire.config(providers={"other": {"base_url": other.url("openai")}}, pool=[*POOL, "other/delta-1"])
        result = await run_council(DECISION, config=config)

    assert {seat.model for seat in result.seats} == {"other/delta-1"}
    assert (result.status, result.mode, "lost_seat" in codes(result)) == ("degraded", "standard", False)


async def test_any_model_left_chairs(wire):
    wire.script = by_role(chair=lambda call: None if call.model == "beta-1" else DOWN)
    result = await run_council(DECISION, config=wire.config(), chair="lab/omega-1")

    assert (result.status, result.seats[-1].model, result.option) == ("degraded", "lab/beta-1", "postgres")


@pytest.mark.parametrize("fault", [DOWN, "No JSON."], ids=["down", "invalid"])
async def test_with_no_chair_the_run_fails_and_a_resume_pays_for_the_chair_alone(wire, fault):
    wire.script = by_role(chair=lambda call: fault)
    failed = await run_council(DECISION, config=wire.config())

    assert (failed.status, failed.option, failed.recommendation) == ("failed", None, None)
    assert (len(failed.opinions), failed.aggregate.valid_ballots) == (3, 2)

    wire.calls.clear()
    wire.script = lambda call: None
    resumed = await resume_run(failed.run_id)
    assert ([role_of(call) for call in wire.calls], resumed.status) == (["chair"], "complete")
    assert (await verify_run(failed.run_id)).problems == ()


async def test_a_resume_can_add_a_model(lab):
    lab.script = by_role(chair=lambda call: None if call.model == "omega-1" else DOWN)
    failed = await run_council(DECISION, config=lab.config(), substitute=False)
    resumed = await resume_run(failed.run_id, models=["lab/omega-1"])

    assert (resumed.status, resumed.seats[-1].model, len(lab.of("member"))) == ("degraded", "lab/omega-1", 3)
    assert (await verify_run(failed.run_id)).problems == ()


async def test_concurrency_adapts_to_a_server_that_takes_one_request_at_a_time(wire):
    busy = threading.Lock()

    def script(call):
        if not busy.acquire(blocking=False):
            return Error(503, "Busy.")
        time.sleep(0.1)
        return busy.release()

    wire.script = script
    result = await run_council(DECISION, config=wire.config(retry={"attempts": 1}))

    assert result.status == "complete"
    assert 6 < len(wire.calls) <= 11


async def test_a_silently_cut_prompt_is_detected_with_its_cure(wire):
    wire.script = on("beta-1", lambda call: Say(json.dumps(good(call, option="keep-csv")), input_tokens=4096))
    result = await run_council(DECISION | {"context": "Many words of context. " * 2000}, config=wire.config())

    assert "it read 4,096 tokens" in said(result, "substituted")
    assert "OLLAMA_CONTEXT_LENGTH" in said(result, "substituted")
    assert {opinion.option for opinion in result.opinions} == {"postgres"}


async def test_two_runs_at_once_on_one_store_share_nothing(wire):
    wire.script = lambda call: out_of_credit(call) if call.model == "broke-1" else time.sleep(0.02)
    results = {}

    async def one(name, **options):
        results[name] = await run_council(DECISION | {"question": f"{name}?"}, config=wire.config(), **options)

    async with anyio.create_task_group() as group:
        group.start_soon(one, "FIRST")
        group.start_soon(one, "SECOND")
        group.start_soon(lambda: one("BROKE", models=["lab/broke-1"]))

    assert [(results[name].status, results[name].usage.calls) for name in ("FIRST", "SECOND")] == [("complete", 6)] * 2
    assert results["BROKE"].status == "failed"
    assert results["FIRST"].seats[0].model != results["SECOND"].seats[0].model
    assert not any("FIRST" in call.text and "SECOND" in call.text for call in wire.calls)


@pytest.mark.slow
async def test_a_reply_over_the_limit_is_invalid(wire):
    wire.script = by_role(chair=first_time("x" * 4_000_001))
    result = await run_council(DECISION, config=wire.config())

    assert result.status == "complete"
    assert "A correction is needed" in wire.calls[-1].text


async def test_a_refusal_that_only_another_prompt_can_cure_is_paid_for_once():
    refusal = Reply("", "refused", detail="reasoning_extraction")
    script = ScriptedProvider(lambda request: refusal if request.role == "chair" else good(request))
    result = await run_council(DECISION, models=["s/a", "s/b"], providers={"s": script})

    assert (result.status, len(script.requests), "Reword" in result.error) == ("failed", 6, True)
