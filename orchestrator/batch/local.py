"""Running a batch's pending runs in this process, so many at a time."""

from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import anyio

from ..engine.concurrency import at_once
from ..engine.money import accounts
from ..engine.money.budget import Spend
from ..engine.results import Result
from ..engine.runner import ENDED, Runner
from ..errors import RunBusyError
from ..protocols.registry import AnyProtocol, protocol_named
from ..store.batches import ACTIVE, Batch, Item
from ..store.runs import QUEUED

FAILURES_IN_A_ROW = 25
POLL_SECONDS = 1.0


class StopRule:
    """Tells when going on would only add failures, or results that are degraded for good."""

    def __init__(self, *, keep_going: bool) -> None:
        self.cause: str | None = None
        self._keep_going = keep_going
        self._failures = 0

    def record_result(self, runner: Runner, result: Result, *, is_retry: bool) -> None:
        failed, caller = result.status == "failed", runner.caller
        # Runs that failed before come first in a resume, and may well fail again.
        self._failures = self._failures + (not is_retry) if failed else 0
        dead = [ban for model in runner.setup.models.values() if (ban := caller.ban_on(model))]
        if caller.limits.spent_budget:
            self.cause = self.cause or caller.limits.spent_budget
        elif len(dead) == len(runner.setup.models):
            self.cause = self.cause or dead[0].message
        elif dead and not self._keep_going:
            self.cause = self.cause or f"{dead[0].message} With --keep-going, the other models take its seats."
        elif self._failures >= FAILURES_IN_A_ROW and not self._keep_going:
            self.cause = self.cause or f"{self._failures} decisions failed in a row. The last: {result.error}"


async def spent(batch: Batch, runners: Mapping[str, Runner], protocol: str) -> Spend:
    """What the batch's runs were charged by earlier commands."""
    total = Spend()
    async for item in batch.items(without=[QUEUED], results=True, protocol=protocol):
        usage = item.result and item.result["usage"]
        if usage and usage["cost_usd"] is not None and not usage["unsettled_calls"]:
            total += Spend(usage["cost_usd"], usage["input_tokens"] + usage["output_tokens"])
        else:
            total += accounts.charged(await batch.store.entries(item.run_id), runners[item.panel].setup)
    return total


async def run_items(
    batch: Batch,
    items: AsyncIterator[Item],
    runners: Mapping[str, Runner],
    *,
    protocol: AnyProtocol,
    concurrency: int,
    grants: Mapping[str, Any],
    stop_rule: StopRule,
    done: Callable[[], object],
) -> None:
    taking = anyio.Lock(fast_acquire=True)

    async def lane() -> None:
        while True:
            async with taking:
                item = None if stop_rule.cause else await anext(items, None)
            if item is None:
                return
            runner = runners[item.panel]
            if result := await settle(runner, protocol_named(item.protocol, protocol), item.run_id, grants):
                stop_rule.record_result(runner, result, is_retry=item.status == "failed")
            done()

    async def heed_a_cancel() -> None:
        while (state := await batch.state())[0] in ACTIVE:  # noqa: ASYNC110
            await anyio.sleep(POLL_SECONDS)
        stop_rule.cause = state[1] or "It was cancelled."

    await at_once([lane] * concurrency, beside=[heed_a_cancel])


async def settle(runner: Runner, protocol: AnyProtocol, run_id: str, grants: Mapping[str, Any]) -> Result | None:
    """Take a run as far as it goes. One that another batch is running is waited for, and is then not run again."""
    unless = ENDED if grants else (*ENDED, "awaiting_consent")
    while True:
        try:
            result: Result | None = await runner.resume(protocol, run_id, grants, unless=unless, count_spent=False)
        except RunBusyError:
            await anyio.sleep(POLL_SECONDS)
        else:
            return result
