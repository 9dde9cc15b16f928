"""A stored run as a line of its batch."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from ..store.batches import Batch, Item
from .review import Line


def line(item: Item, result: Mapping[str, Any]) -> Line:
    about = {"panel": item.panel, "sample": item.sample, "question": result.get("question", item.title), **item.scoring}
    return {**result, **about}


async def lines(batch: Batch) -> AsyncIterator[Line]:
    async for item in batch.items(results=True):
        if item.result:
            yield line(item, item.result)
