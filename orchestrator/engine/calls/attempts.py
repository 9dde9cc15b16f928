"""One attempt at a call: its request and outcome entries in the journal, and what it is charged."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from ...errors import InputError
from ...store import Journal, Key
from ...values import sha256
from .. import traces
from ..events import Events
from ..money.budget import Spend, worst_case
from ..money.tokens import likely
from .limits import BATCH_PRICE
from .models import Model
from .provider import Request, Tokens
from .requests import prompt_parts

_COUNTS = tuple(Tokens.__dataclass_fields__)


@dataclass(frozen=True, slots=True)
class Turn:
    """A request, and its place in a run's journal."""

    key: Key
    model: Model
    request: Request
    packet_digest: str | None
    journal: Journal
    events: Events
    least_cap: int = 0
    """The lowest output cap worth calling with."""
    cap_lowered: Literal["", "server", "budget"] = ""

    def at(self, kind: Any, attempt: int) -> Key:
        return Key(kind, self.key.round, self.key.seat, self.key.turn, attempt)

    def emit(self, name: str, attempt: int, detail: str = "", **more: Any) -> None:
        place = {"round": self.key.round, "seat": self.key.seat, "model": self.model.name}
        self.events.emit(name, **place, attempt=attempt, detail=detail, **more)


class Attempt:
    def __init__(self, turn: Turn, *, batched: bool) -> None:
        self._turn = turn
        self._batched = batched
        self._max_tokens = worst_case(turn.model, turn.request)
        self._max_usd = self._cost(self._max_tokens)
        self.worst = Spend(self._max_usd or 0, self._max_tokens.input + self._max_tokens.output)
        self._number = next(n for n in count(1) if turn.at("request", n) not in turn.journal)
        last = turn.journal.get(turn.at("request", self._number - 1)) or {}
        # A call in a provider's batch outlives our process, so a resume waits for it and does not send it again.
        self._is_resumed = bool(last.get("spooled")) and turn.at("outcome", self._number - 1) not in turn.journal
        if self._is_resumed and not batched:
            raise InputError(
                f"Run {turn.events.run} has calls in a provider's batch, which would be paid for twice. "
                "Run the batch command again with --provider-batch."
            )
        self._number -= self._is_resumed
        self.id = sha256(turn.events.run, str(turn.at("request", self._number)))[:40]
        self.charged = self.worst if self._is_resumed else Spend()

    async def record_request(self) -> None:
        turn = self._turn
        if not self._is_resumed:
            parts, texts = prompt_parts(turn.request)
            body = {
                "model": turn.model.name,
                "role": turn.request.role,
                "prompt": parts,
                "packet": turn.packet_digest,
                "reserved": {"input": self._max_tokens.input, "output": self._max_tokens.output, "usd": self._max_usd},
                "at": time.time(),
                "size": likely(turn.request),
                "packet_size": likely(turn.request.shared),
                **({"spooled": True} if self._batched else {}),
                **({"cap_lowered": turn.cap_lowered} if turn.cap_lowered else {}),
            }
            new = {key: text for key, text in texts.items() if key not in turn.journal}
            await turn.journal.write(new | {turn.at("request", self._number): body})
        self.charged = self.worst
        turn.emit("call.sent", self._number)

    async def record_outcome(
        self, body: Mapping[str, Any], used: Tokens | None, reported_usd: float | None = None
    ) -> None:
        """Journal the outcome. If `used` is unknown, the call stays charged at its worst case."""
        turn = self._turn
        cost = None if used is None else self._cost(used) if used != Tokens() else 0.0
        cost = reported_usd if cost is None else cost
        if used is not None:
            self.charged = Spend(cost or 0, used.input + used.output)
        bill = {"tokens": used and {name: getattr(used, name) for name in _COUNTS}, "usd": cost, "at": time.time()}
        await turn.journal.write({turn.at("outcome", self._number): {**body, **bill}})
        sent: Any = turn.journal.get(turn.at("request", self._number))
        figures = {"input_tokens": used and used.input, "output_tokens": used and used.output, "cost_usd": cost}
        figures["seconds"] = round(time.time() - sent["at"], 3)
        traces.describe_call(turn.events.run, turn.key, turn.request, body)
        turn.emit("call.failed" if "fault" in body else "call.replied", self._number, body.get("error", ""), **figures)

    def _cost(self, tokens: Tokens) -> float | None:
        usd = self._turn.model.cost(tokens)
        return usd * BATCH_PRICE if usd and self._batched else usd
