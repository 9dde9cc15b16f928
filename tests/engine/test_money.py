"""Costs, hard caps, estimates and prompt caching."""

import json
import time

import pytest

from orchestrator import InputError, estimate_council, resume_run, run_council, verify_run
from tests.lab import POOL, priced, said
from tests.loopback import Drop, Raw, Say, render
from tests.replies import DECISION, by_role, good, role_of


def long_winded(call):
    time.sleep(0.03)
    return Say(json.dumps(good(call)), output_tokens=call.max_tokens)


def billed(lab):
    return sum(len(call.text) // 4 + 10 * call.max_tokens for call in lab.calls) / 1e6


async def test_cost_by_seat_adds_up_to_what_the_server_counted(wire):
    wire.script = long_winded
    result = await run_council(DECISION, config=wire.config(models=priced()))

    assert result.usage.cost_usd == pytest.approx(billed(wire))
    assert sum(seat.usage.cost_usd for seat in result.seats) == pytest.approx(billed(wire))


@pytest.mark.parametrize("usage", [True, False])
async def test_an_unknown_cost_is_null_with_its_known_part(lab, usage):
    lab.script = lambda call: Say(json.dumps(good(call)), usage=usage or call.model != "gamma-1")
    result = await run_council(DECISION, config=lab.config(models=priced(POOL[:2] if usage else POOL)))

    assert result.usage.cost_usd is None
    assert result.usage.known_cost_usd > 0


async def test_a_cap_holds_at_the_worst_case_and_a_higher_one_completes_the_run(lab):
    lab.script = long_winded
    stopped = await run_council(DECISION, config=lab.config(models=priced()), max_cost=0.35)

    assert (stopped.status, lab.peak, len(lab.calls)) == ("failed", 2, 3)
    assert billed(lab) <= 0.35
    assert "--max-cost" in stopped.error
    assert (await resume_run(stopped.run_id)).status == "failed"
    assert len(lab.calls) == 3

    resumed = await resume_run(stopped.run_id, max_cost=2)
    assert (resumed.status, resumed.mode, len(lab.calls)) == ("complete", "standard", 6)
    assert (await verify_run(stopped.run_id)).problems == ()


async def test_a_call_waits_while_others_reservations_are_in_the_way(lab):
    lab.script = lambda call: time.sleep(0.03)
    result = await run_council(DECISION, config=lab.config(models=priced()), max_cost=0.33)

    assert (result.status, result.mode) == ("complete", "standard")
    assert lab.peak == 1


async def test_a_token_cap_needs_no_price(lab):
    lab.script = long_winded
    stopped = await run_council(DECISION, config=lab.config(), max_tokens=60_000)

    assert (stopped.status, "--max-tokens" in stopped.error) == ("failed", True)
    assert 30_000 < stopped.usage.input_tokens + stopped.usage.output_tokens <= 60_000


async def test_a_call_whose_outcome_is_unknown_stays_charged_across_a_resume(lab):
    lab.script = lambda call: Drop()
    stopped = await run_council(DECISION, config=lab.config(models=priced()), max_cost=0.4)
    lab.script = lambda call: None

    assert (await resume_run(stopped.run_id)).usage.unsettled_calls == len(lab.calls) == 3


async def test_a_cap_that_fits_only_lightweight_mode_chooses_it(lab):
    config = lab.config(models=priced(max_output_tokens=1000))
    result = await run_council(DECISION, config=config, max_cost=0.07)

    assert (result.status, result.mode, len(lab.calls)) == ("degraded", "lightweight", 4)
    assert "cap fits only" in said(result, "lightweight")


async def test_a_cost_cap_with_an_unpriced_model_is_refused_with_the_lines_to_add(lab):
    with pytest.raises(InputError, match=r'\[models."lab/gamma-1"\]\ninput_price'):
        await run_council(DECISION, config=lab.config(models=priced(POOL[:2])), max_cost=5)

    assert lab.calls == []


async def test_a_dry_run_calls_nothing_and_names_the_seats_that_the_run_then_takes(lab):
    config = lab.config(models=priced())
    await run_council(DECISION, config=config)
    plan = await estimate_council(DECISION, config=config)
    assert len(lab.calls) == 6

    lab.script = long_winded
    result = await run_council(DECISION, config=config)
    assert [(call.seat, call.model) for call in plan.estimate.seats] == [(s.seat, s.model) for s in result.seats]
    assert plan.estimate.cost_usd < result.usage.cost_usd <= plan.estimate.max_cost_usd


LONG = DECISION | {"context": "Words of context. " * 400}


def marked(call):
    return any(sign in json.dumps(call.body["messages"]) for sign in ('"cache_control"', '"prompt_cache_breakpoint"'))


@pytest.mark.parametrize(
    ("decision", "pool", "prices", "cached"),
    [
        (LONG, ["lab/gpt-6-luna"], {}, ["member"] * 3 + ["reviewer"] * 2),
        (LONG, ["lab/gpt-6-luna"], {"cache_write_price": 2}, ["member"] * 3),
        (LONG, ["lab/gpt-6-luna", "lab/gpt-6-sol", "lab/gpt-6-astra"], {}, []),
        (DECISION, ["lab/gpt-6-luna"], {}, []),
    ],
    ids=["shared", "dear-write", "one-seat-a-model", "short"],
)
async def test_the_packet_is_cached_only_where_that_pays(wire, decision, pool, prices, cached):
    await run_council(
        decision, config=wire.config(pool=pool, models=priced(pool, **prices), provider={"prompt_cache": True})
    )

    assert [role_of(call) for call in wire.calls if marked(call)] == cached


async def test_seats_that_share_a_cache_wait_for_the_first_reply_to_begin_not_to_end(lab_on):
    lab = lab_on("anthropic")
    seen = []

    def slowly(call):
        if len(lab.calls) > 1:
            return None

        def events():
            first, *rest = render(call, Say(json.dumps(good(call)))).body
            time.sleep(0.1)
            seen.append(len(lab.calls))
            yield first
            deadline = time.monotonic() + 10
            while len(lab.calls) < 3 and time.monotonic() < deadline:
                time.sleep(0.01)
            seen.append(len(lab.calls))
            yield from rest

        return Raw(events(), "text/event-stream")

    lab.script = by_role(member=slowly)
    await run_council(LONG, config=lab.config(pool=POOL[:1]))

    assert seen == [1, 3]
