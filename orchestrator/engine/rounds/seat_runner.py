"""Gets one seat's answer: asks its model, asks once for a correction, then tries another model.

The same code serves a new run and a replay. At each turn it takes what the journal holds, and calls
a model only where the journal ends.
"""

from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Generic

import anyio

from ...errors import ReplayError
from ...store import Journal, Key
from ...values import canon, sha256
from ...workspace.lookups import MOST_LOOKUPS, TOO_MANY, Found, Lookup, describe_lookup
from ..calls import faults
from ..calls.attempts import Turn
from ..calls.caller import Caller
from ..calls.faults import SeatFailure
from ..calls.provider import Request
from ..calls.requests import capped, first_request, prompt_parts, with_note, with_turn
from ..events import Events
from ..lookups.toolbox import TURNS, Looked
from ..money.budget import least_cap
from ..prompts.builder import Prompt
from ..prompts.quoting import first_quoted
from ..replies.parsing import InvalidReplyError, R, parse_reply, read_object
from .seats import Answer, Seat
from .table import Table

UNFINISHED = SeatFailure("unfinished", "The journal ends here.")
_STOP_THE_RUN = ("budget", "credit", "setup", "unfinished")


class _UnfinishedError(Exception):
    """A replay needs an entry that the journal does not hold."""


@dataclass(frozen=True)
class RoundContext:
    """What the seats of one round share."""

    round: str
    table: Table
    journal: Journal
    events: Events
    caller: Caller | None
    """None in an offline replay."""
    freeze: Mapping[str, Any] | None
    substitute: Callable[[Seat[Any], Collection[str]], str | None]
    replayed: set[Key]

    def get(self, key: Key) -> Mapping[str, Any] | None:
        """A journal entry, unless it was written after the round was frozen."""
        return self.journal.get(key) if self.freeze is None or str(key) in self.freeze["entries"] else None


class SeatRunner(Generic[R]):
    def __init__(self, context: RoundContext, seat: Seat[R]) -> None:
        self.seat = seat
        self.model = seat.model
        self.answer: Answer[R] | None = None
        self.failures: list[tuple[str, SeatFailure]] = []
        """Each model that failed the seat, in order."""
        self.looked: list[Looked] = []
        self.replied = False
        self.cache = False
        self.started = anyio.Event()
        self._context = context
        self._turn = 0

    @property
    def halt(self) -> SeatFailure | None:
        """The failure that stops the whole run, if any. Running out of budget or credit does not lose the seat."""
        stopping = (failure for _, failure in self.failures if failure.fault in _STOP_THE_RUN)
        return None if self.answer else next(stopping, None)

    async def replan(self, model: str) -> None:
        """Plan the seat for another model, if it has not begun. That is no substitution, since nothing was asked."""
        journal = self._context.journal
        if self._key("request", 1) not in journal and self._key("move") not in journal:
            await journal.write({self._key("move"): {"to": model, "fault": "replanned", "cause": ""}})

    async def run(self, after: anyio.Event | None = None) -> None:
        if after:
            await after.wait()
        try:
            while not self.answer and await self._change_model(await self._ask_model()):
                self._turn += 1
        finally:
            self.started.set()
        ending = "seat.answered" if self.answer else "seat.stopped" if self.halt else "seat.lost"
        self._emit(ending, "" if self.answer else self.failures[-1][1].message)

    def fresh_start(self) -> dict[Key, Mapping[str, Any]]:
        """For a round that stops the run: the entry that makes a resume begin this seat anew.

        None is needed where trying the last turn again is as good.
        """
        if self.answer or (last := self.failures[-1][1]).fault == "budget":
            return {}
        if self.model == self.seat.model and last.fault not in ("invalid", "prompt"):
            return {}
        return {self._key("move"): {"to": self.seat.model, "fault": "resumed", "cause": ""}}

    async def _ask_model(self) -> SeatFailure | None:
        table = self._context.table
        model = table.setup.models[self.model]
        prompt = table.prompt(self.seat, self.model)
        request = first_request(model, self.seat.role, prompt)
        corrected, turns_left, earlier = False, self.seat.tools.turns if self.seat.tools else TURNS, len(self.looked)
        while True:
            exchange = await self._exchange(request, prompt.packet_digest)
            if isinstance(exchange, SeatFailure):
                return exchange
            sent, outcome = exchange
            self.replied = True
            try:
                reply = self._read(outcome, prompt)
                if not ((self.seat.tools or self.seat.serve) and getattr(reply, "lookups", None)):
                    facts, looked = await self._checked(reply), tuple(self.looked[earlier:])
                    self.answer = Answer(self.seat, self.model, reply, sent["packet"], facts, looked)
                    return None
                if not turns_left:
                    raise InvalidReplyError("no lookups are left, so lookups must be empty and the answer given")
                turns_left -= 1
                served = table.render("lookups", answers=await self._look(reply), left=turns_left)
                asked = canon(table.as_asked(self.seat.role, self.seat.reply, reply.model_dump(include={"lookups"})))
                request = capped(with_turn(request, asked, served), model, request.max_output_tokens)
            except _UnfinishedError:
                return UNFINISHED
            except InvalidReplyError as error:
                if outcome["stop"] == "refused" and "reasoning_extraction" in outcome["detail"]:
                    return faults.explain("prompt", model, outcome["detail"])
                if corrected:
                    return faults.explain("invalid", model, str(error))
                self._emit("seat.correcting", str(error))
                request = with_note(request, self._correction(request, outcome, str(error), small=model.small))
                growth = 2 if outcome["stop"] == "truncated" else 1
                request = capped(request, model, growth * request.max_output_tokens)
                corrected = True
            self._turn += 1

    async def _exchange(
        self, request: Request, packet_digest: str | None
    ) -> tuple[Mapping[str, Any], Mapping[str, Any]] | SeatFailure:
        """This turn's request and outcome from the journal. The model is called if they are not there yet."""
        context = self._context
        if exchange := self._journalled(request):
            return exchange
        if move := context.get(self._key("move")):
            return SeatFailure(move["fault"], move["cause"])
        if context.freeze is not None:
            return SeatFailure("lost", context.freeze["lost"].get(self.seat.id, ""))
        if context.caller is None:
            return UNFINISHED
        seed = int(sha256(context.table.seed, str(self._key("request")))[:8], 16)
        cache = request.cache if request.reused else self.cache and self.model == self.seat.model
        live = replace(request, seed=seed, cache=cache, started=self.started.set)
        model = context.table.setup.models[self.model]
        least = least_cap(context.table.setup.history.habit(model, self.seat.role))
        failure = await context.caller.call(
            Turn(self._key("request"), model, live, packet_digest, context.journal, context.events, least)
        )
        return failure or self._journalled(None) or UNFINISHED

    def _journalled(self, expected: Request | None) -> tuple[Mapping[str, Any], Mapping[str, Any]] | None:
        for attempt in count(1):
            key = self._key("request", attempt)
            if not (sent := self._context.get(key)):
                break
            if expected and (sent["prompt"], sent["model"]) != (prompt_parts(expected)[0], self.model):
                raise ReplayError(f"{describe_place(key)}: the stored prompt is not the one that the rules give.")
            self._context.replayed.add(key)
            outcome = self._context.get(key._replace(kind="outcome"))
            if outcome and "fault" not in outcome:
                return sent, outcome
        return None

    def _read(self, outcome: Mapping[str, Any], prompt: Prompt) -> R:
        if outcome["stop"] != "complete":
            ends = {"truncated": "it was cut off at the output cap", "refused": "it was a refusal"}
            detail = f": {outcome['detail']}" if outcome["detail"] else ""
            raise InvalidReplyError(ends.get(outcome["stop"], "it did not end normally") + detail)
        seat, reading = self.seat, outcome.get("reading", 1)
        return parse_reply(outcome["text"], seat.reply, prompt.expected, seat.choices, prompt.skipped, reading)

    async def _checked(self, reply: R) -> Any:
        if self.seat.check:
            self.seat.check(reply)
        return await self._run_once(self.seat.inspect, reply) if self.seat.inspect else None

    async def _look(self, reply: Any) -> list[str]:
        # The first release journalled a turn's answers in one note, as `serve` still does.
        if not (tools := self.seat.tools) or self._context.get(self._key("note")):
            texts: list[str] = await self._run_once(self.seat.serve or list, reply)
            return texts
        lookups, texts = reply.lookups[:MOST_LOOKUPS], []

        async def answer(lookup: Lookup) -> dict[str, Any]:
            self._emit("seat.looking", describe_lookup(lookup))
            return (await tools.answer(lookup, tools.share(len(lookups)))).model_dump(
                mode="json", exclude_defaults=True
            )

        for number, lookup in enumerate(lookups, 1):
            found = Found(**await self._noted(self._key("note", number), partial(answer, lookup)))
            self.looked.append(Looked(seat=self.seat.id, lookup=lookup, found=found))
            texts.append(found.text)
        return texts + [TOO_MANY] * (len(reply.lookups) > MOST_LOOKUPS)

    async def _run_once(self, work: Callable[[Any], Any], reply: R) -> Any:
        return await self._noted(self._key("note"), partial(anyio.to_thread.run_sync, work, reply))

    async def _noted(self, key: Key, work: Callable[[], Awaitable[Any]]) -> Any:
        """Do the work once and journal its result, so that a replay needs no files and calls no tool."""
        context = self._context
        if (note := context.get(key)) is None:
            if context.caller is None or context.freeze is not None:
                raise _UnfinishedError
            try:
                note = {"value": await work()}
            except InvalidReplyError as error:
                note = {"fault": str(error)}
            await context.journal.write({key: note})
        if "fault" in note:
            raise InvalidReplyError(note["fault"])
        return note["value"]

    def _correction(self, request: Request, outcome: Mapping[str, Any], fault: str, *, small: bool) -> str:
        # A later version may word the fault otherwise, so a replay takes the words that were sent.
        if sent := self._context.get(self._key("request", 1)._replace(turn=self._turn + 1)):
            text = self._context.journal.get(Key("text", sent["prompt"][-1][1])) or {"text": ""}
            fault = first_quoted(text["text"][len(request.messages[-1].text) :]) or fault
        try:
            earlier = read_object(outcome["text"], outcome.get("reading", 1)) if outcome["stop"] == "complete" else None
        except InvalidReplyError:
            earlier = None
        return self._context.table.render("correction", fault=fault, earlier=earlier, stop=outcome["stop"], small=small)

    async def _change_model(self, failure: SeatFailure | None) -> bool:
        """Give the seat to another model, if the journal says so or one can be had."""
        if failure is None:
            return False
        context = self._context
        move = context.get(self._key("move"))
        self.failures.append((self.model, failure))
        if move is None and context.freeze is None and context.caller and (other := self._substitute(failure)):
            move = {"to": other, "fault": failure.fault, "cause": failure.message}
            await context.journal.write({self._key("move"): move})
        if move is None:
            return False
        if move["fault"] == "replanned":
            self.seat, self.cache = replace(self.seat, model=move["to"]), False
        if move["fault"] in ("resumed", "replanned"):
            self.failures.clear()
        self.model = move["to"]
        self._emit("seat.moved", move["cause"])
        return True

    def _substitute(self, failure: SeatFailure) -> str | None:
        # A substitute that turns out to be banned does not count towards the seat's limit.
        tried = sum(earlier.fault not in faults.BANS for _, earlier in self.failures[1:])
        if (
            failure.fault in ("budget", "prompt", "setup")
            or tried >= self.seat.substitutes
            or not self._context.table.config.substitute
        ):
            return None
        return self._context.substitute(self.seat, [model for model, _ in self.failures])

    def _key(self, kind: Any, attempt: int = 0) -> Key:
        return Key(kind, self._context.round, self.seat.id, self._turn, attempt)

    def _emit(self, name: str, detail: str) -> None:
        self._context.events.emit(name, round=self._context.round, seat=self.seat.id, model=self.model, detail=detail)


def describe_place(key: Key) -> str:
    return f"round {key.round}, seat {key.seat}, turn {key.turn}" + (f", attempt {key.attempt}" if key.attempt else "")
