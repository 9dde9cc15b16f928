"""A batch's rows, read from the store, and their closing count. Every front shows these same rows."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any

from ..engine.results import Disclosure, Usage
from ..protocols.poll.rules import Weights
from ..protocols.registry import AnyProtocol
from ..store import rulings
from ..store.batches import Batch
from . import escalation, review
from .lines import lines
from .out_file import OutFile
from .review import Line
from .scoring import Scorer

_NAMED = 5


async def rows(batch: Batch) -> AsyncGenerator[Line, None]:
    """A stored batch's rows, as its latest command asked for them."""
    terms = await terms_of(batch)
    weights, below = terms["weights"] and Weights(**terms["weights"]), terms["escalate_below"]
    listed = lines(batch)
    if weights or terms.get("pooled"):
        given = (batch, weights, terms["samples"])
        listed = escalation.pooled(*given) if below is None else escalation.lines(*given, below)
    ruled = await rulings.latest(batch.store, terms["scope"])
    scorer = await Scorer.of(batch)
    async for line in listed:
        yield review.reviewed(scorer.scored(line), terms, ruled.get(review.row_key(line["decision_id"])))


async def terms_of(batch: Batch) -> Mapping[str, Any]:
    """`scope` says whose rulings it shares. A batch of the first release has its own."""
    return {"scope": batch.id} | await batch.terms()


def columns_of(protocol: AnyProtocol, *, escalates: bool) -> list[str | tuple[str, str]]:
    return [protocol.answer, *(escalation.COLUMNS if escalates else protocol.columns or protocol.own_fields)]


class Count:
    def __init__(self) -> None:
        self._counts, self._failures, self._usage = Counter[str](), Counter[str](), Usage()
        self._disclosed: dict[str, Any] = {}
        self._unread: list[str] = []

    async def shown(self, listed: AsyncIterator[Line], *, with_failed: bool) -> AsyncIterator[Line]:
        """Count the rows, and give those to show. A stopped batch omits its failures, which a resume retries."""
        async for row in listed:
            self._usage += Usage(**row["usage"])
            if row["status"] != "awaiting_consent" and (row["status"] != "failed" or with_failed):
                self._add(row)
                yield row

    @property
    def fields(self) -> dict[str, Any]:
        summed = [
            Disclosure(code=code, message="{example} (Rows with this code: {rows:,}.)".format(**each))
            for code, each in self._disclosed.items()
        ]
        if self._unread:
            message = f"These rulings name no option, so their rows have no final answer: {'; '.join(self._unread)}."
            summed.append(Disclosure(code="unread_ruling", message=message))
        numbers = {name: int(number) for name, number in self._counts.items()}
        return {**numbers, "failures": dict(self._failures.most_common(3)), "usage": self._usage, "disclosures": summed}

    def _add(self, row: Line) -> None:
        self._counts.update({row["status"]: 1, "scored": row["correct"] is not None, "correct": bool(row["correct"])})
        self._counts.update({"needs_review": row["needs_review"], "ruled": bool(row["ruling"])})
        for disclosure in row["disclosures"]:
            self._disclosed.setdefault(disclosure["code"], {"rows": 0, "example": disclosure["message"]})
        for code in {disclosure["code"] for disclosure in row["disclosures"]}:
            self._disclosed[code]["rows"] += 1
        if row["status"] == "failed" and (row["error"] in self._failures or len(self._failures) < 100):
            self._failures[row["error"]] += 1
        if row["review_cause"] == review.UNREAD and len(self._unread) < _NAMED:
            self._unread.append(f"{row['ruling'][:40]!r} on {row['decision_id']}")


async def publish(batch: Batch, out: OutFile | None, *, with_failed: bool) -> dict[str, Any]:
    """Rewrite the output file, and return the counts."""
    while True:
        if out:
            await out.take_in()
        count = Count()
        shown = count.shown(rows(batch), with_failed=with_failed)
        if out is None:
            async for _ in shown:
                pass
        if out is None or await out.write(shown):
            return count.fields
