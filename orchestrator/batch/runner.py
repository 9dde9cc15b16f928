"""A checked batch from start to end: store its runs, have them run, and publish what comes of them."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import anyio

from ..engine.calls.limits import BATCH_PRICE, SharedLimits
from ..engine.concurrency import at_once
from ..engine.events import Listener
from ..engine.money.accounts import charged
from ..engine.money.budget import Budget, Spend
from ..engine.money.estimates import Estimate
from ..engine.results import CONSENT, Disclosure, Usage
from ..engine.runner import TOLD_FIRST, Runner
from ..protocols.poll.rules import Weights
from ..protocols.registry import protocol_named
from ..settings import Config
from ..store import Store
from ..store.batches import ACTIVE, CHUNK, Batch, Item, begun
from ..store.records import ENDED
from ..store.runs import QUEUED
from . import escalation, local, output
from .out_file import EditedError, OutFile
from .plan import IDENTICAL, ODD_ROWS, SKIPPED, PanelSetup, Plan, RunRecipe
from .provider_queue import ProviderBatchError, ProviderBatchQueue
from .result import BatchResult, Progress
from .scoring import Method

UNSCORED = "scoring"
_TOLD_FIRST = (*TOLD_FIRST, IDENTICAL, ODD_ROWS, SKIPPED, UNSCORED)
PREVIEWS = 3
REFRESH_SECONDS = 15


@dataclass(frozen=True, kw_only=True)
class BatchSettings:
    """How a batch is run. None of it changes which runs it has."""

    title: str
    caps: Config
    concurrency: int
    out: OutFile | None = None
    scope: str = ""
    """Batches with the same scope share their rulings."""
    audit: str = ""
    pooled: bool = False
    """Whether the samples of a poll make one row."""
    votes_each: int = 1
    score: Method = "exact"
    judge: str = ""
    """The batch that holds a judge's grades. What it spent counts against the caps."""
    grade: Callable[[Batch, Spend], Awaitable[BatchResult | None]] | None = None
    consent: bool = False
    keep_going: bool = False
    provider_batch: bool = False
    detach: bool = False
    weights: Weights | None = None
    escalate: tuple[float, RunRecipe] | None = None
    """The probability below which a council is held, and that council."""
    notices: Sequence[Disclosure] = ()
    on_event: Listener | None = None
    on_progress: Callable[[Progress], object] | None = None


class BatchRunner:
    """Runs the batch in this process."""

    def __init__(
        self, batch: Batch, plan: Plan, recipe: RunRecipe, panels: Sequence[PanelSetup], settings: BatchSettings
    ) -> None:
        self.batch, self.plan, self.recipe, self.panels, self.settings = batch, plan, recipe, panels, settings
        self.stop_rule = local.StopRule(keep_going=settings.keep_going)
        self.grants = {CONSENT: True} if settings.consent else {}
        self.done = self.total = self.reused = 0
        first = panels[0]
        self._queue = ProviderBatchQueue(batch.store, first.setup.config.retry, self._redact, self._tell)
        self.limits = SharedLimits(Budget(settings.caps), batch_queue=self._queue if settings.provider_batch else None)
        self.runners = {
            p.name: Runner(p.setup, batch.store, p.adapters, settings.on_event, self.limits) for p in panels
        }
        self.note = " ".join(each.message for each in settings.notices if each.code in _TOLD_FIRST)
        self._all_runs_listed = False
        """Until all the batch's runs are listed, rewriting the output file could lose rows."""

    async def run(self) -> BatchResult:
        began = time.monotonic()
        try:
            if self.settings.out:
                await self.settings.out.take_in()
            await self.open()
            if self.awaits_consent and (paused := await self._preview()):
                return paused
            await at_once([self._run_all], beside=[self._refresh] if self.settings.out else [])
        except anyio.get_cancelled_exc_class():
            if self._all_runs_listed:
                with anyio.CancelScope(shield=True), suppress(EditedError):
                    await self._publish(with_failed=False)
            raise
        finally:
            with anyio.CancelScope(shield=True):
                await self.batch.release()
        return await self._conclude(time.monotonic() - began)

    async def planned(self) -> BatchResult:
        """The result of a dry run. Its estimate leaves out the runs that have ended."""
        earlier = begun(self.batch.store, self.plan.runs(self.recipe, self.panels))
        ended = Counter(
            [(each.spec.decision_id or "", each.panel) async for each, status in earlier if status in ENDED]
        )
        estimate = self.estimate(self.recipe, ended)
        if self.settings.escalate:
            estimate = estimate.model_copy(update={"left_out": ("the councils for unsure votes",)})
        self.reused, first = ended.total(), next(self.plan.rows())
        shown: dict[str, Any] = {"first_packet": first.packet, "disclosures": first.notices}
        shown["charged_usd"] = (await self.spent_with_judge()).usd
        return self._result("planned", None, {"estimate": estimate, "out": None, **shown})

    @cached_property
    def awaits_consent(self) -> bool:
        """Whether its runs would pause for consent."""
        protocol = self.recipe.protocol
        if self.settings.consent or not protocol.needs_consent:
            return False
        calls = self.plan.preview(next(self.plan.rows()), self.recipe, self.panels[0], 0).seats
        return not calls or any(protocol.asks_before(call.round) for call in calls)

    @property
    def stored(self) -> dict[str, Any]:
        return {
            "panels": {panel.name: panel.setup.digest for panel in self.panels},
            "samples": self.recipe.samples,
            "models": list(dict.fromkeys(model for panel in self.panels for model in panel.setup.config.pool)),
            "question": self.plan.shared and self.plan.shared.question[:300],
            "rows": self.plan.places.count() if self.plan.shared else None,
            "answer": self.recipe.protocol.answer,
            "weights": self.settings.weights and self.settings.weights.model_dump(),
            "escalate_below": self.settings.escalate and self.settings.escalate[0],
            **{name: getattr(self.settings, name) for name in ("scope", "audit", "pooled", "score", "judge")},
        }

    async def open(self) -> None:
        for runner in self.runners.values():
            await runner.prepare()
        await self.store_runs()

    async def store_runs(self) -> None:
        setups = {panel.setup.digest: panel.setup.body for panel in self.panels}
        await self.batch.open(
            title=self.settings.title, protocol=self.recipe.protocol.name, terms=self.stored, bodies=setups
        )
        await self._add(self.recipe)

    async def count(self) -> None:
        counts = (await self.batch.info()).runs
        ended = sum(counts.get(status, 0) for status in ENDED)
        self.reused += max(0, ended - self.done)
        self._all_runs_listed = not self.settings.escalate or self.total > 0
        self.total, self.done = sum(counts.values()), ended

    async def spent(self) -> Spend:
        """What earlier commands were charged for this batch's runs, also for those that an edit has replaced."""
        total = Spend()
        async for item in self.batch.items(without=[QUEUED], results=True):
            usage = item.result and item.result["usage"]
            if usage and usage["cost_usd"] is not None and not usage["unsettled_calls"]:
                total += Spend(usage["cost_usd"], usage["input_tokens"] + usage["output_tokens"])
            else:
                total += charged(await self.batch.store.entries(item.run_id), self.runners[item.panel].setup)
        async for run_id in self.batch.replaced():
            total += charged(await self.batch.store.entries(run_id), self.panels[0].setup)
        return total

    async def spent_with_judge(self) -> Spend:
        usage = Usage()
        async for item in Batch(self.batch.store, self.settings.judge).items(results=True):
            usage += Usage(**item.result["usage"]) if item.result else Usage()
        judged = Spend(usage.known_cost_usd + usage.unsettled_usd, usage.input_tokens + usage.output_tokens)
        return await self.spent() + judged

    async def start(self) -> None:
        self.limits.budget.spent = await self.spent_with_judge()
        await self.batch.mark("running")

    async def execute(self) -> None:
        """Run all that is pending, or until the stop rule has a cause."""
        await self._run_locally(self.batch.items(without=ENDED), min(self.settings.concurrency, self.total - self.done))

    async def conclusion(self) -> tuple[Any, str | None]:
        await self.batch.mark("stopped" if self.stop_rule.cause else "finished", self.stop_rule.cause)
        return await self.batch.state()

    def estimate(self, recipe: RunRecipe, ended: Mapping[tuple[str, str], int] | None = None) -> Estimate:
        price = BATCH_PRICE if self.settings.provider_batch else 1
        return self.plan.estimate(recipe, self.panels, ended or {}, at_once=self.settings.concurrency, price=price)

    def report(self, cost_usd: float) -> None:
        if self.settings.on_progress:
            self.settings.on_progress(Progress(self.batch.id, self.done, self.total, cost_usd, self.note))

    async def _run_all(self) -> None:
        await self.execute()
        if self.settings.escalate:
            below, councils = self.settings.escalate
            polls = escalation.pooled(self.batch, self.settings.weights, self.recipe.samples)
            unsure = {(poll["decision_id"], poll["panel"]) async for poll in polls if escalation.is_unsure(poll, below)}
            await self._add(councils, unsure)
            if not self.stop_rule.cause:
                await self.execute()

    async def _add(self, recipe: RunRecipe, only: Collection[tuple[str, str]] | None = None) -> None:
        planned = self.plan.runs(recipe, self.panels, only)
        while chunk := list(islice(planned, CHUNK)):
            await self.batch.add(chunk)
        await self.count()
        await self.start()

    async def _run_locally(self, items: AsyncIterator[Item], concurrency: int) -> None:
        taking = anyio.Lock(fast_acquire=True)

        async def work() -> None:
            while True:
                async with taking:
                    item = None if self.stop_rule.cause else await anext(items, None)
                if item is None:
                    return
                runner, protocol = self.runners[item.panel], protocol_named(item.protocol, self.recipe.protocol)
                if result := await local.settle(runner, protocol, item.run_id, self.grants):
                    self.stop_rule.record_result(runner, result, is_retry=item.status == "failed")
                self.done += 1
                self.report(self.limits.budget.spent.usd)

        async def watch_for_cancel() -> None:
            while (state := await self.batch.state())[0] in ACTIVE:  # noqa: ASYNC110
                await anyio.sleep(local.POLL_SECONDS)
            self.stop_rule.cause = state[1] or "It was cancelled."

        self.report(self.limits.budget.spent.usd)
        serving = [self._queue.serve] if self.limits.batch_queue else []
        try:
            await at_once([work] * concurrency, beside=[*serving, watch_for_cancel])
        except ProviderBatchError as error:
            self.stop_rule.cause = str(error)

    async def _preview(self) -> BatchResult | None:
        """Without consent, only the first few decisions are run, as far as they go."""
        few: list[Item] = []
        async for item in self.batch.items(without=ENDED):
            if len(few := [*few, item]) == PREVIEWS:
                break
        if not few:
            return None

        async def listed() -> AsyncIterator[Item]:
            for item in few:
                yield item

        if not self.settings.provider_batch or all(item.status in ("queued", "awaiting_consent") for item in few):
            self.limits.batch_queue = None  # the user is waiting, so skip the slow batch API
        await self._run_locally(listed(), len(few))
        stored = [await self.batch.store.load(item.run_id) for item in few]
        shown = [self.recipe.protocol.result.model_validate(each.result or {}) for each in stored]
        self.stop_rule.cause = self.stop_rule.cause or next((each.error for each in shown if each.error), None)
        await self.batch.mark("stopped" if self.stop_rule.cause else "awaiting_consent", self.stop_rule.cause)
        counted = await output.publish(self.batch, None, with_failed=False)
        asked = {"estimate": self.estimate(self.recipe), "previews": [each for each in shown if not each.error]}
        return self._result(*await self.batch.state(), counted | asked | {"out": None})

    async def _refresh(self) -> None:
        """Rewrite the output file as runs end, rarely enough that it takes about 0.5% of the time at most."""
        took, published = 0.0, self.done
        while True:
            await anyio.sleep(max(REFRESH_SECONDS, 200 * took))
            if self._all_runs_listed and published != (published := self.done):
                began = time.monotonic()
                with suppress(EditedError):  # It is raised again at the end, when all that was begun is stored.
                    await self._publish(with_failed=False)
                took = time.monotonic() - began

    def _publish(self, *, with_failed: bool) -> Awaitable[dict[str, Any]]:
        return output.publish(self.batch, self.settings.out, with_failed=with_failed)

    async def _conclude(self, seconds: float) -> BatchResult:
        status, cause = await self.conclusion()
        spent, graded = await self.spent() if self.settings.grade else self.limits.budget.spent, None
        if status == "finished" and self.settings.grade and (graded := await self.settings.grade(self.batch, spent)):
            await self.batch.amend(judge=graded.batch_id)
            if graded.status != "finished":
                status, cause = "stopped", f"The judge stopped: {graded.error}"
        fields = await self._publish(with_failed=status == "finished") | {"seconds": round(seconds, 2)}
        fields |= {
            "judge_usage": graded and graded.usage,
            "charged_usd": spent.usd + (graded.charged_usd if graded else 0),
        }
        if self.settings.pooled:  # the rows leave out unfinished decisions, whose cost still counts
            fields["usage"] = sum((await escalation.usage_by_protocol(self.batch)).values(), Usage())
        if self.settings.escalate and status == "finished":
            below, councils = self.settings.escalate
            decisions = self.plan.decisions * len(self.panels)
            fields["escalation"] = await escalation.savings(self.batch, below, decisions, self.estimate(councils))
        return self._result(status, cause, fields)

    def _result(self, status: Any, cause: str | None, fields: dict[str, Any]) -> BatchResult:
        total = self.plan.decisions * len(self.panels) * (1 if self.settings.pooled else self.recipe.samples)
        result = BatchResult(
            batch_id=self.batch.id,
            protocol=self.recipe.protocol.name,
            status=status,
            error=cause,
            decisions=self.plan.decisions,
            total=total,
            reused=self.reused,
            **{"out": self.settings.out and str(self.settings.out.path)} | fields,
        )
        caveats = (
            escalation.caveats(self.settings.weights, self.panels, self.settings.votes_each)
            if self.settings.weights
            else ()
        )
        out = self.settings.out
        result._rows = partial(_all_rows, self.batch.store.database.location, self.batch.id)
        return result.model_copy(
            update={
                "disclosures": (*self.settings.notices, *caveats, *result.disclosures, *(out.notices if out else ())),
                "pending": total - result.complete - result.degraded - result.declined - result.failed,
            }
        )

    def _tell(self, note: str) -> None:
        self.note = note
        self.report(self.limits.budget.spent.usd)

    def _redact(self, text: str) -> str:
        for panel in self.panels:
            text = panel.adapters.redact(text)
        return text


async def _all_rows(location: str, batch_id: str) -> list[dict[str, Any]]:
    async with Store.open(location) as store:
        return [row async for row in output.rows(Batch(store, batch_id))]
