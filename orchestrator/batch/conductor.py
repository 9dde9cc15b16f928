"""A checked batch from start to end: store its runs, have them run, and publish what comes of them."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import anyio

from ..engine.accounts import charged
from ..engine.budget import Budget, Spend
from ..engine.commons import BATCH_PRICE, Commons
from ..engine.concurrency import at_once
from ..engine.estimates import Estimate
from ..engine.events import Listener
from ..engine.results import CONSENT, Usage
from ..engine.runner import ENDED, Runner
from ..protocols.panel.result import PanelResult
from ..protocols.poll.rules import Weights
from ..settings import Config
from ..store.batches import CHUNK, Batch, Item, Planned
from . import escalation, local, output
from .plan import Order, Panel, Plan
from .result import BatchResult, Progress
from .spool import Spooler, SpoolError

PREVIEWS = 3
REFRESH_SECONDS = 15


@dataclass(frozen=True, kw_only=True)
class Terms:
    """How a batch is run. None of it changes which runs it has."""

    title: str
    caps: Config
    concurrency: int
    out: Path | None = None
    consent: bool = False
    keep_going: bool = False
    provider_batch: bool = False
    detach: bool = False
    weights: Weights | None = None
    escalate: tuple[float, Order] | None = None
    """The probability below which a council is held, and that council."""
    on_event: Listener | None = None
    on_progress: Callable[[Progress], object] | None = None


async def rows(batch: Batch) -> AsyncIterator[output.Line]:
    """A stored batch's rows, as its latest command asked for them."""
    terms = (await batch.info()).terms
    weights, below = terms["weights"] and Weights(**terms["weights"]), terms["escalate_below"]
    lines = output.lines(batch)
    if weights:
        given = (batch, weights, terms["samples"])
        lines = escalation.pooled(*given) if below is None else escalation.lines(*given, below)
    async for line in lines:
        yield line


class Conductor:
    """Runs the batch in this process."""

    def __init__(self, batch: Batch, plan: Plan, order: Order, panels: Sequence[Panel], terms: Terms) -> None:
        self.batch, self.plan, self.order, self.panels, self.terms = batch, plan, order, panels, terms
        self.brake = local.Brake(keep_going=terms.keep_going)
        self.grants = {CONSENT: True} if terms.consent else {}
        self.done = self.total = self.reused = 0
        first = panels[0]
        self._spooler = Spooler(batch.store, first.setup.config.retry, self._redact, self._tell)
        self.commons = Commons(Budget(terms.caps), spool=self._spooler if terms.provider_batch else None)
        self.runners = {p.name: Runner(p.setup, batch.store, p.adapters, terms.on_event, self.commons) for p in panels}
        self.note = ""
        self._is_whole = False
        """Whether all its runs are listed. Before that, rewriting the file could lose rows."""

    async def conduct(self) -> BatchResult:
        began = time.monotonic()
        try:
            await self.open()
            if self.is_gated and (paused := await self._preview()):
                return paused
            await at_once([self._run_all], beside=[self._refresh] if self.terms.out else [])
        except anyio.get_cancelled_exc_class():
            if self._is_whole:
                with anyio.CancelScope(shield=True):
                    await self._publish(with_failed=False)
            raise
        finally:
            with anyio.CancelScope(shield=True):
                await self.batch.release()
        return await self._conclude(time.monotonic() - began)

    async def planned(self) -> BatchResult:
        """The estimate leaves out the runs that have ended."""
        begun = self.batch.begun(self._runs(self.order))
        ended = Counter([(each.spec.decision_id or "", each.panel) async for each, status in begun if status in ENDED])
        estimate = self.estimate(self.order, ended)
        if self.terms.escalate:
            estimate = estimate.model_copy(update={"left_out": ("the councils for unsure votes",)})
        self.reused, first = ended.total(), next(self.plan.rows())
        shown = {"first_packet": first.packet, "disclosures": first.notices}
        return self._result("planned", None, {"estimate": estimate, "out": None, **shown})

    @property
    def is_gated(self) -> bool:
        return self.order.protocol.name == "panel" and not (self.terms.consent or self.order.asked["inline"])

    @property
    def stored(self) -> dict[str, Any]:
        return {
            "panels": {panel.name: panel.setup.digest for panel in self.panels},
            "samples": self.order.samples,
            "weights": self.terms.weights and self.terms.weights.model_dump(),
            "escalate_below": self.terms.escalate and self.terms.escalate[0],
        }

    async def open(self) -> None:
        for runner in self.runners.values():
            await runner.prepare()
        await self.store_runs()

    async def store_runs(self) -> None:
        setups = {panel.setup.digest: panel.setup.body for panel in self.panels}
        await self.batch.open(
            title=self.terms.title, protocol=self.order.protocol.name, terms=self.stored, setups=setups
        )
        await self._add(self.order)

    async def count(self) -> None:
        counts = (await self.batch.info()).runs
        ended = sum(counts.get(status, 0) for status in ENDED)
        self.reused += max(0, ended - self.done)
        self._is_whole = not self.terms.escalate or self.total > 0
        self.total, self.done = sum(counts.values()), ended

    async def spent(self) -> Spend:
        total = await local.spent(self.batch, self.runners, self.order.protocol.name)
        if self.terms.escalate:  # an earlier command's councils count too, before they are items again
            async for each, _ in self.batch.begun(self._runs(self.terms.escalate[1])):
                total += charged(await self.batch.store.entries(each.spec.run_id), self.runners[each.panel].setup)
        return total

    async def start(self) -> None:
        self.commons.budget.spent = await self.spent()
        await self.batch.mark("running")

    async def execute(self) -> None:
        """Run all that is pending, or until the brake has a cause."""
        await self._here(self.batch.items(without=ENDED), min(self.terms.concurrency, self.total - self.done))

    async def conclusion(self) -> tuple[Any, str | None]:
        await self.batch.mark("stopped" if self.brake.cause else "finished", self.brake.cause)
        return await self.batch.state()

    def estimate(self, order: Order, ended: Mapping[tuple[str, str], int] | None = None) -> Estimate:
        price = BATCH_PRICE if self.terms.provider_batch else 1
        return self.plan.estimate(order, self.panels, ended or {}, at_once=self.terms.concurrency, price=price)

    def report(self, cost_usd: float) -> None:
        if self.terms.on_progress:
            self.terms.on_progress(Progress(self.batch.id, self.done, self.total, cost_usd, self.note))

    async def _run_all(self) -> None:
        await self.execute()
        if self.terms.escalate and self.terms.weights:
            below, councils = self.terms.escalate
            polls = escalation.pooled(self.batch, self.terms.weights, self.order.samples)
            unsure = {(poll["decision_id"], poll["panel"]) async for poll in polls if escalation.is_unsure(poll, below)}
            await self._add(councils, unsure)
            if not self.brake.cause:
                await self.execute()

    def _runs(self, order: Order, only: Collection[tuple[str, str]] | None = None) -> Iterator[Planned]:
        return self.plan.runs(order, [(panel, self.runners[panel.name]) for panel in self.panels], only)

    async def _add(self, order: Order, only: Collection[tuple[str, str]] | None = None) -> None:
        planned = self._runs(order, only)
        while chunk := list(islice(planned, CHUNK)):
            await self.batch.add(chunk)
        await self.count()
        await self.start()

    async def _here(self, items: AsyncIterator[Item], lanes: int) -> None:
        def done() -> None:
            self.done += 1
            self.report(self.commons.budget.spent.usd)

        async def run() -> None:
            await local.run_items(
                self.batch, items, self.runners, concurrency=lanes, grants=self.grants, brake=self.brake, done=done
            )

        self.report(self.commons.budget.spent.usd)
        try:
            await at_once([run], beside=[self._spooler.serve] if self.commons.spool else [])
        except SpoolError as error:
            self.brake.cause = str(error)

    async def _preview(self) -> BatchResult | None:
        """Without consent, only the first few decisions' axes are derived."""
        few: list[Item] = []
        async for item in self.batch.items(without=ENDED):
            if len(few := [*few, item]) == PREVIEWS:
                break
        if not few:
            return None

        async def listed() -> AsyncIterator[Item]:
            for item in few:
                yield item

        if not self.terms.provider_batch or all(item.status in ("queued", "awaiting_consent") for item in few):
            self.commons.spool = None  # the axes are wanted now
        await self._here(listed(), len(few))
        shown = [PanelResult.model_validate((await self.batch.store.load(item.run_id)).result or {}) for item in few]
        self.brake.cause = self.brake.cause or next((each.error for each in shown if each.error), None)
        await self.batch.mark("stopped" if self.brake.cause else "awaiting_consent", self.brake.cause)
        counted = await output.publish(rows(self.batch), None, "panel", with_failed=False)
        asked = {"estimate": self.estimate(self.order), "previews": [each for each in shown if each.axes]}
        return self._result(*await self.batch.state(), counted | asked | {"out": None})

    async def _refresh(self) -> None:
        """The file is whole at each moment, and rewriting it takes a small part of the time."""
        took, published = 0.0, self.done
        while True:
            await anyio.sleep(max(REFRESH_SECONDS, 200 * took))
            if self._is_whole and published != (published := self.done):
                began = time.monotonic()
                await self._publish(with_failed=False)
                took = time.monotonic() - began

    def _publish(self, *, with_failed: bool) -> Awaitable[dict[str, Any]]:
        kind = "escalation" if self.terms.escalate else self.order.protocol.name
        return output.publish(rows(self.batch), self.terms.out, kind, with_failed=with_failed)

    async def _conclude(self, seconds: float) -> BatchResult:
        status, cause = await self.conclusion()
        fields = await self._publish(with_failed=status == "finished") | {"seconds": round(seconds, 2)}
        if self.terms.weights:  # a decision's row may still lack what was paid for it
            fields["usage"] = sum((await escalation.usage_by_protocol(self.batch)).values(), Usage())
        if self.terms.escalate and status == "finished":
            below, councils = self.terms.escalate
            decisions = self.plan.decisions * len(self.panels)
            fields["escalation"] = await escalation.savings(self.batch, below, decisions, self.estimate(councils))
        return self._result(status, cause, fields)

    def _result(self, status: Any, cause: str | None, fields: dict[str, Any]) -> BatchResult:
        total = self.plan.decisions * len(self.panels) * (1 if self.terms.weights else self.order.samples)
        result = BatchResult(
            batch_id=self.batch.id,
            protocol=self.order.protocol.name,
            status=status,
            error=cause,
            decisions=self.plan.decisions,
            total=total,
            reused=self.reused,
            **{"out": self.terms.out and str(self.terms.out)} | fields,
        )
        caveats = escalation.caveats(self.terms.weights, self.panels, self.order.samples) if self.terms.weights else ()
        return result.model_copy(
            update={
                "disclosures": (*caveats, *result.disclosures),
                "pending": total - result.complete - result.degraded - result.declined - result.failed,
            }
        )

    def _tell(self, note: str) -> None:
        self.note = note
        self.report(self.commons.budget.spent.usd)

    def _redact(self, text: str) -> str:
        for panel in self.panels:
            text = panel.adapters.redact(text)
        return text
