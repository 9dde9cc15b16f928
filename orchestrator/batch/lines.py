"""A stored run as a line of its batch."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from ..store.batches import Batch, Item
from .review import Line


def line(item: Item, result: Mapping[str, Any], answer: str = "option") -> Line:
    expected = item.scoring["expected"]
    is_scored = expected is not None and result["status"] in ("complete", "degraded")
    about = {"panel": item.panel, "sample": item.sample, "question": result.get("question", item.title), **item.scoring}
    return {**result, **about, "correct": result.get(answer) == expected if is_scored else None}


async def lines(batch: Batch, answer: str) -> AsyncIterator[Line]:
    async for item in batch.items(results=True):
        if item.result:
            yield line(item, item.result, answer)
