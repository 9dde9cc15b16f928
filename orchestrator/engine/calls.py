"""One turn on the wire: paced, reserved, journalled, and retried."""

import random
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from ..errors import InputError
from ..settings import Config
from ..store import Journal, Key
from . import faults, tokens
from .adapters import Adapters
from .budget import Budget, BudgetSpentError, Spend, worst_case
from .events import Events
from .faults import Trouble
from .models import Model
from .pacing import Pacer
from .provider import MAX_REPLY_BYTES, ProviderError, Reply, Request, Tokens
from .replies import is_blank
from .requests import prompt_parts

LONGEST_BACKOFF = 30


@dataclass(frozen=True, slots=True)
class Turn:
    """A request, and its place in a run's journal."""

    key: Key
    model: Model
    request: Request
    packet_digest: str | None
    journal: Journal
    events: Events

    def at(self, kind: Any, attempt: int) -> Key:
        return self.key._replace(kind=kind, attempt=attempt)

    def emit(self, name: str, attempt: int, detail: str = "") -> None:
        place = {"round": self.key.round, "seat": self.key.seat, "model": self.model.name}
        self.events.emit(name, **place, attempt=attempt, detail=detail)


class _FailedError(Exception):
    def __init__(self, fault: str, words: str, *, retry_after: float | None = None, crowded: bool = False) -> None:
        super().__init__(words)
        self.fault = fault
        self.retry_after = retry_after
        self.crowded = crowded


class Caller:
    """What calls share, within a run or across a batch: adapters, pacing, the budget and bans."""

    def __init__(self, config: Config, adapters: Adapters) -> None:
        self.budget = Budget(config)
        self._retry = config.retry
        self._adapters = adapters
        self._parallel = anyio.Semaphore(config.max_parallel) if config.max_parallel else nullcontext()
        self._pacers: dict[str, Pacer] = {}
        self._bans: dict[str, Trouble] = {}

    def ban_on(self, model: Model) -> Trouble | None:
        return self._bans.get(model.provider) or self._bans.get(model.name)

    async def call(self, turn: Turn) -> Trouble | None:
        """Try until a reply is in the journal, or say why there is none."""
        failures: list[_FailedError] = []

        def worth_retrying(error: BaseException) -> bool:
            if not isinstance(error, _FailedError) or error.fault not in faults.RETRIED:
                return False
            failures.append(error)
            # A refusal that our own other calls caused says nothing of this one, and uses up no attempt.
            counted = sum(not failure.crowded for failure in failures)
            timeouts = sum(failure.fault == "timeout" for failure in failures)
            return counted < self._retry.attempts and timeouts < 2

        def wait(_state: RetryCallState) -> float:
            doublings = min(len(failures) - 1, 16)
            backoff = min(self._retry.initial_wait * 2.0**doublings, LONGEST_BACKOFF) * random.uniform(0.75, 1.25)
            return max(backoff, failures[-1].retry_after or 0)

        retrying = AsyncRetrying(retry=retry_if_exception(worth_retrying), wait=wait, sleep=anyio.sleep)
        try:
            trouble: Trouble | None = await retrying(self._attempt, turn)
        except BudgetSpentError as error:
            return Trouble("budget", str(error))
        except _FailedError as error:
            return faults.explain(error.fault, turn.model, str(error))
        return trouble

    async def _attempt(self, turn: Turn) -> Trouble | None:
        model = turn.model
        if ban := self.ban_on(model):
            return ban
        if model.provider not in self._pacers:
            self._pacers[model.provider] = Pacer(model.via)
        pacer = self._pacers[model.provider]
        async with self._parallel, pacer.slot(tokens.likely(turn.request.text)), self._reserved(turn) as call:
            if ban := self.ban_on(model):  # it came while this call waited
                return ban
            await call.announce()
            try:
                reply = await self._complete(turn)
            except ProviderError as error:
                failure = self._heed(error, model, pacer)
                # What a broken stream had counted so far is only a floor.
                used = None if error.maybe_billed else error.tokens or Tokens()
                await call.conclude({"fault": error.fault, "error": str(failure)}, used)
                raise failure from None
            pacer.succeeded()
            text = self._adapters.redact(reply.text)
            said = {"text": text, "stop": reply.stop, "detail": self._adapters.redact(reply.detail)}
            unusable = _unusable(turn, reply)
            fault = {"fault": unusable.fault, "error": str(unusable)} if unusable else {}
            await call.conclude(said | fault, reply.tokens)
            if unusable:
                raise unusable
        return None

    async def _complete(self, turn: Turn) -> Reply:
        try:
            with anyio.fail_after(self._retry.timeout):
                reply = await self._adapters.get(turn.model.provider).complete(turn.request)
        except TimeoutError:
            raise ProviderError("timeout", f"no reply within {self._retry.timeout:g} s", maybe_billed=True) from None
        except ProviderError:
            raise
        except Exception as error:  # a fault in one adapter must not cancel the calls of the others
            billed = not isinstance(error, InputError)
            raise ProviderError("rejected", f"{type(error).__name__}: {error}", maybe_billed=billed) from error
        if len(reply.text.encode(errors="replace")) > MAX_REPLY_BYTES:
            return Reply("", "invalid", reply.tokens, f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
        return reply

    def _heed(self, error: ProviderError, model: Model, pacer: Pacer) -> _FailedError:
        words = self._adapters.redact(str(error))
        if error.fault in faults.BANS:
            banned = model.provider if error.fault in faults.BANS_PROVIDER else model.name
            self._bans[banned] = faults.explain(error.fault, model, words)
        if (error.retry_after or 0) > self._retry.max_wait:
            return _FailedError("unavailable", f"{words}; it asks for a wait of {error.retry_after:g} s")
        crowded = error.fault in ("busy", "rate_limit") and pacer.pushed_back(error)
        return _FailedError(error.fault, words, retry_after=error.retry_after, crowded=crowded)

    @asynccontextmanager
    async def _reserved(self, turn: Turn) -> AsyncIterator["_Call"]:
        call = _Call(turn)
        await self.budget.reserve(call.worst)
        try:
            yield call
        finally:
            self.budget.settle(call.worst, call.charged)


class _Call:
    """One attempt's two journal entries, and what it is charged at each moment."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._attempt = next(n for n in count(1) if turn.at("request", n) not in turn.journal)
        self._most = worst_case(turn.model, turn.request)
        self._most_usd = turn.model.cost(self._most)
        self.worst = Spend(self._most_usd or 0, self._most.input + self._most.output)
        self.charged = Spend()

    async def announce(self) -> None:
        turn = self._turn
        parts, texts = prompt_parts(turn.request)
        body = {
            "model": turn.model.name,
            "role": turn.request.role,
            "prompt": parts,
            "packet": turn.packet_digest,
            "reserved": {"input": self._most.input, "output": self._most.output, "usd": self._most_usd},
            "at": time.time(),
        }
        new = {key: text for key, text in texts.items() if key not in turn.journal}
        await turn.journal.write(new | {turn.at("request", self._attempt): body})
        self.charged = self.worst
        turn.emit("call.sent", self._attempt)

    async def conclude(self, body: Mapping[str, Any], used: Tokens | None) -> None:
        """With no count of what was `used`, the call stays charged at its worst case."""
        turn = self._turn
        cost = None if used is None else turn.model.cost(used) if used != Tokens() else 0.0
        if used is not None:
            self.charged = Spend(cost or 0, used.input + used.output)
        bill = {"tokens": used and asdict(used), "usd": cost, "at": time.time()}
        await turn.journal.write({turn.at("outcome", self._attempt): {**body, **bill}})
        turn.emit("call.failed" if "fault" in body else "call.replied", self._attempt, body.get("error", ""))


def _unusable(turn: Turn, reply: Reply) -> _FailedError | None:
    """A reply that is paid for and kept, but that the model cannot be asked to correct."""
    if reply.tokens and turn.model.via.detect_cut_prompts and tokens.was_cut(turn.request.text, reply.tokens.input):
        sent = tokens.likely(turn.request.text)
        return _FailedError("cut", f"it read {reply.tokens.input:,} tokens of about {sent:,}")
    if reply.stop == "complete" and is_blank(reply.text):
        return _FailedError("transient", "the reply was empty")
    return None
