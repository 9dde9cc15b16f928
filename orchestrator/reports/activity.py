"""What a run's seats are doing. It is read from the journal, so any process sees the same, even after a restart."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from ..engine.replies.parsing import InvalidReplyError, read_object
from ..store import StoredRun
from ..store.records import Activity
from ..values import Value
from .transcript import Exchange, exchanges


class SeatState(Value):
    seat: str
    round: str
    model: str
    state: Literal["thinking", "replied", "failed", "interrupted"]
    option: str | None = None
    gist: str | None = None
    """A short text from its latest reply, which may yet prove invalid."""


class CallEvent(Value):
    name: Literal["call.sent", "call.replied", "call.failed"]
    at: float
    round: str
    seat: str
    model: str


def seats(stored: StoredRun | Activity) -> list[SeatState]:
    latest = {(each.key.round, each.key.seat): each for each in exchanges(stored)}
    return [_state(each, is_live=stored.info.status == "running") for each in latest.values()]


def call_events(calls: Sequence[Exchange]) -> list[CallEvent]:
    found = []
    for call in calls:
        place = {"round": call.key.round, "seat": call.key.seat, "model": call.request["model"]}
        found.append(CallEvent(name="call.sent", at=call.request["at"], **place))
        if call.outcome:
            found.append(
                CallEvent(
                    name="call.failed" if "fault" in call.outcome else "call.replied", at=call.outcome["at"], **place
                )
            )
    return sorted(found, key=lambda each: each.at)


def _state(call: Exchange, *, is_live: bool) -> SeatState:
    outcome, said = call.outcome or {}, {}
    with suppress(InvalidReplyError):
        said = read_object(outcome.get("text", ""))
    texts = {name: value for name, value in said.items() if isinstance(value, str)}
    return SeatState(
        seat=call.key.seat,
        round=call.key.round,
        model=call.request["model"],
        state="failed" if "fault" in outcome else "replied" if outcome else "thinking" if is_live else "interrupted",
        option=texts.get("option") or texts.get("verdict") or texts.get("answer"),
        gist=outcome.get("error")
        or texts.get("recommendation")
        or next((texts[name] for name in ("reason", "reasoning", "response") if name in texts), None),
    )
