"""One seat's way to an answer: ask, have it corrected once, then give the seat to another model.

The same code serves a new run and a replay. At each turn it takes what the journal holds, and calls
a model only where the journal ends.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Generic

import anyio

from ..errors import ReplayError
from ..store import Journal, Key
from ..values import canon, sha256
from . import faults
from .attempts import Turn
from .calls import Caller
from .events import Events
from .faults import Trouble
from .provider import Request
from .replies import InvalidReplyError, R, parse_reply, read_object
from .requests import capped, first_request, prompt_parts, with_note, with_turn
from .seats import Answer, Seat
from .table import Table

UNFINISHED = Trouble("unfinished", "The journal ends here.")
LOOKUP_TURNS = 4


class _UnfinishedError(Exception):
    pass


@dataclass(frozen=True)
class Floor:
    """What the seats of one round share."""

    round: str
    table: Table
    journal: Journal
    events: Events
    caller: Caller | None
    """None in an offline replay."""
    freeze: Mapping[str, Any] | None
    substitute: Callable[[Seat[Any], Collection[str]], str | None]
    replayed: set[Key] = field(default_factory=set)

    def get(self, key: Key) -> Mapping[str, Any] | None:
        """An entry that came after the freeze changes nothing."""
        return self.journal.get(key) if self.freeze is None or str(key) in self.freeze["entries"] else None


class Sitting(Generic[R]):
    def __init__(self, floor: Floor, seat: Seat[R]) -> None:
        self.seat = seat
        self.model = seat.model
        self.answer: Answer[R] | None = None
        self.troubles: list[tuple[str, Trouble]] = []
        """Each model that failed the seat, in order."""
        self.replied = False
        self.cache = False
        self.started = anyio.Event()
        self._floor = floor
        self._turn = 0

    @property
    def halt(self) -> Trouble | None:
        """Running out of budget or credit loses no seat: it stops the run."""
        stopping = (trouble for _, trouble in self.troubles if trouble.fault in ("budget", "credit", "unfinished"))
        return None if self.answer else next(stopping, None)

    async def sit(self, after: anyio.Event | None = None) -> None:
        if after:
            await after.wait()
        try:
            while not self.answer and await self._move_on(await self._converse()):
                self._turn += 1
        finally:
            self.started.set()
        ending = "seat.answered" if self.answer else "seat.stopped" if self.halt else "seat.lost"
        self._emit(ending, "" if self.answer else self.troubles[-1][1].message)

    def fresh_start(self) -> dict[Key, Mapping[str, Any]]:
        """For a round that stops the run: the entry that makes a resume begin this seat anew.

        None is needed where trying the last turn again is as good.
        """
        if self.answer or (last := self.troubles[-1][1]).fault == "budget":
            return {}
        if self.model == self.seat.model and last.fault not in ("invalid", "prompt"):
            return {}
        return {self._key("move"): {"to": self.seat.model, "fault": "resumed", "cause": ""}}

    async def _converse(self) -> Trouble | None:
        table = self._floor.table
        model = table.setup.models[self.model]
        prompt = table.prompt(self.seat, self.model)
        request = first_request(model, self.seat.role, prompt)
        corrected, looks = False, LOOKUP_TURNS
        while True:
            heard = await self._hear(request, prompt.packet_digest)
            if isinstance(heard, Trouble):
                return heard
            sent, outcome = heard
            self.replied = True
            try:
                reply = self._read(outcome, prompt.skipped)
                if not (self.seat.serve and getattr(reply, "lookups", None)):
                    self.answer = Answer(self.seat, self.model, reply, sent["packet"], await self._checked(reply))
                    return None
                if not looks:
                    raise InvalidReplyError("no lookups are left, so lookups must be empty and the answer given")
                looks -= 1
                served = table.render("lookups", answers=await self._noted(self.seat.serve, reply), left=looks)
                asked = canon(reply.model_dump(include={"lookups"}))
                request = capped(with_turn(request, asked, served), model, request.max_output_tokens)
            except _UnfinishedError:
                return UNFINISHED
            except InvalidReplyError as error:
                if outcome["stop"] == "refused" and "reasoning_extraction" in outcome["detail"]:
                    return faults.explain("prompt", model, outcome["detail"])
                if corrected:
                    return faults.explain("invalid", model, str(error))
                self._emit("seat.correcting", str(error))
                request = with_note(request, self._correction(outcome, str(error), small=model.small))
                growth = 2 if outcome["stop"] == "truncated" else 1
                request = capped(request, model, growth * request.max_output_tokens)
                corrected = True
            self._turn += 1

    async def _hear(
        self, request: Request, packet_digest: str | None
    ) -> tuple[Mapping[str, Any], Mapping[str, Any]] | Trouble:
        """This turn's request and reply, as journalled."""
        floor = self._floor
        if heard := self._journalled(request):
            return heard
        if move := floor.get(self._key("move")):
            return Trouble(move["fault"], move["cause"])
        if floor.freeze is not None:
            return Trouble("lost", floor.freeze["lost"].get(self.seat.id, ""))
        if floor.caller is None:
            return UNFINISHED
        seed = int(sha256(floor.table.seed, str(self._key("request")))[:8], 16)
        cache = self.cache and self.model == self.seat.model
        live = replace(request, seed=seed, cache=cache, started=self.started.set)
        model = floor.table.setup.models[self.model]
        trouble = await floor.caller.call(
            Turn(self._key("request"), model, live, packet_digest, floor.journal, floor.events)
        )
        return trouble or self._journalled(None) or UNFINISHED

    def _journalled(self, expected: Request | None) -> tuple[Mapping[str, Any], Mapping[str, Any]] | None:
        for attempt in count(1):
            key = self._key("request", attempt)
            if not (sent := self._floor.get(key)):
                break
            if expected and (sent["prompt"], sent["model"]) != (prompt_parts(expected)[0], self.model):
                raise ReplayError(f"{describe_place(key)}: the stored prompt is not the one that the rules give.")
            self._floor.replayed.add(key)
            outcome = self._floor.get(key._replace(kind="outcome"))
            if outcome and "fault" not in outcome:
                return sent, outcome
        return None

    def _read(self, outcome: Mapping[str, Any], skipped: Collection[str]) -> R:
        if outcome["stop"] != "complete":
            ends = {"truncated": "it was cut off at the output cap", "refused": "it was a refusal"}
            detail = f": {outcome['detail']}" if outcome["detail"] else ""
            raise InvalidReplyError(ends.get(outcome["stop"], "it did not end normally") + detail)
        return parse_reply(outcome["text"], self.seat.reply, self.seat.choices, skipped)

    async def _checked(self, reply: R) -> Any:
        if self.seat.check:
            self.seat.check(reply)
        return await self._noted(self.seat.inspect, reply) if self.seat.inspect else None

    async def _noted(self, work: Callable[[R], Any], reply: R) -> Any:
        """Do blocking work on a reply once. A replay reads the journal, and needs none of what the work read."""
        floor, key = self._floor, self._key("note")
        if (note := floor.get(key)) is None:
            if floor.caller is None or floor.freeze is not None:
                raise _UnfinishedError
            try:
                note = {"value": await anyio.to_thread.run_sync(work, reply)}
            except InvalidReplyError as error:
                note = {"fault": str(error)}
            await floor.journal.write({key: note})
        if "fault" in note:
            raise InvalidReplyError(note["fault"])
        return note["value"]

    def _correction(self, outcome: Mapping[str, Any], fault: str, *, small: bool) -> str:
        try:
            earlier = read_object(outcome["text"]) if outcome["stop"] == "complete" else None
        except InvalidReplyError:
            earlier = None
        return self._floor.table.render("correction", fault=fault, earlier=earlier, stop=outcome["stop"], small=small)

    async def _move_on(self, trouble: Trouble | None) -> bool:
        """Give the seat to another model, if the journal says so or one can be had."""
        if trouble is None:
            return False
        floor = self._floor
        move = floor.get(self._key("move"))
        self.troubles.append((self.model, trouble))
        if move is None and floor.freeze is None and floor.caller and (other := self._substitute(trouble)):
            move = {"to": other, "fault": trouble.fault, "cause": trouble.message}
            await floor.journal.write({self._key("move"): move})
        if move is None:
            return False
        if move["fault"] == "resumed":
            self.troubles.clear()
        self.model = move["to"]
        self._emit("seat.moved", move["cause"])
        return True

    def _substitute(self, trouble: Trouble) -> str | None:
        # A substitute that turns out to be banned never sat, and does not count.
        sat = sum(earlier.fault not in faults.BANS for _, earlier in self.troubles[1:])
        if (
            trouble.fault in ("budget", "prompt")
            or sat >= self.seat.substitutes
            or not self._floor.table.config.substitute
        ):
            return None
        return self._floor.substitute(self.seat, [model for model, _ in self.troubles])

    def _key(self, kind: Any, attempt: int = 0) -> Key:
        return Key(kind, self._floor.round, self.seat.id, self._turn, attempt)

    def _emit(self, name: str, detail: str) -> None:
        self._floor.events.emit(name, round=self._floor.round, seat=self.seat.id, model=self.model, detail=detail)


def describe_place(key: Key) -> str:
    return f"round {key.round}, seat {key.seat}, turn {key.turn}" + (f", attempt {key.attempt}" if key.attempt else "")
