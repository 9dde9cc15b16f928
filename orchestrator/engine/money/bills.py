"""What calls cost, read from a journal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ...store import Journal
from ..results import Usage

Bill = tuple[Mapping[str, Any], Mapping[str, Any]]
"""A request, and its outcome: empty if the process died first."""


def bills(journal: Journal) -> dict[tuple[str, str], list[Bill]]:
    by_seat = defaultdict(list)
    for entry in journal.of_kind("request"):
        outcome = journal.get(entry.key._replace(kind="outcome")) or {}
        by_seat[entry.key.round, entry.key.seat].append((entry.body, outcome))
    return by_seat


def usage(calls: Sequence[Bill]) -> Usage:
    settled = [outcome for _, outcome in calls if outcome.get("tokens")]
    unsettled = [(request, outcome) for request, outcome in calls if not outcome.get("tokens")]
    unpriced = any(outcome["usd"] is None for outcome in settled)
    uncounted = any("text" in outcome and request["reserved"]["usd"] != 0 for request, outcome in unsettled)
    known = round(sum(outcome["usd"] or 0 for outcome in settled), 9)
    return Usage(
        calls=len(calls),
        input_tokens=sum(outcome["tokens"]["input"] for outcome in settled),
        output_tokens=sum(outcome["tokens"]["output"] for outcome in settled),
        cached_tokens=sum(outcome["tokens"]["cached"] for outcome in settled),
        cost_usd=None if unpriced or uncounted else known,
        known_cost_usd=known,
        unsettled_calls=len(unsettled),
        unsettled_usd=round(sum(request["reserved"]["usd"] or 0 for request, _ in unsettled), 9),
    )
