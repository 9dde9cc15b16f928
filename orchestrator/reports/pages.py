"""A run's page: the answer, who argued what, the evidence, and every call. It is served, or written as one file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..engine.results import Result
from ..protocols import reporting as common
from ..protocols.council import report as council
from ..protocols.refutation import report as refutation
from ..protocols.refutation.result import RefutationResult
from ..protocols.registry import installed, packet_of
from ..store import StoredRun
from . import activity
from .html import page
from .results import blocks_of
from .transcript import Exchange, exchanges


def run_page(stored: StoredRun, result: Result | None, **served: Any) -> str:
    """Render a run's page. `served` holds the variables that only the web app passes."""
    packet = packet_of(stored)
    items = list(packet.parts.values()) if packet else []
    calls = exchanges(stored)
    protocol = installed().get(stored.spec.protocol)
    if protocol and isinstance(result, RefutationResult):  # a page has room for every finding
        protocol = replace(protocol, report=partial(refutation.report, whole=True))
    return page(
        "run",
        title=stored.info.title,
        info=stored.info,
        result=result,
        blocks=blocks_of(result, protocol) if result else [],
        packet=packet,
        items=items,
        anchors={item.id.casefold(): f"item-{number}" for number, item in enumerate(items, 1)},
        seats=activity.seats(stored) if not result or result.status == "failed" else [],
        shown_at={},
        calls=list(zip(calls, _bars(calls), strict=True)),
        common=common,
        council=council,
        **served,
    )


def _bars(calls: Sequence[Exchange]) -> list[dict[str, float]]:
    """Each call's start and length, in seconds and in hundredths of the run. A pause is cut to a second."""
    spans, shift, reached = [], 0.0, None
    for call in calls:
        start = call.request["at"]
        end = call.outcome["at"] if call.outcome else start
        shift += start if reached is None else max(0, start - reached - 1)
        reached = max(reached or end, end)
        spans.append((start - shift, end - start))
    whole = max((start + length for start, length in spans), default=0) or 1
    return [
        {"seconds": length, "x": min(99.5, 100 * start / whole), "width": max(0.5, 100 * length / whole)}
        for start, length in spans
    ]
