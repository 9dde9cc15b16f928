"""Sends one request to a provider, with pacing, a budget reservation, journalling and retries."""

import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import anyio
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from ...errors import InputError
from ...settings import Config
from ..money import tokens
from ..money.budget import Budget, BudgetSpentError
from ..replies.parsing import READING, is_blank
from . import faults
from .adapters import Adapters
from .attempts import Attempt, Turn
from .faults import SeatFailure
from .limits import SharedLimits
from .models import Model
from .output_caps import MOST_LOWERINGS, OutputCaps
from .pacing import Pacer
from .patience import PATIENCE
from .provider import MAX_REPLY_BYTES, ProviderError, Reply, Tokens

LONGEST_BACKOFF = 30
_OUTPUT_CAP = "output_cap"


class _FailedError(Exception):
    def __init__(self, fault: str, message: str, *, retry_after: float | None = None, our_load: bool = False) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.our_load = our_load


class Caller:
    """Makes the calls of one setup, and remembers which providers and models must not be called again."""

    def __init__(self, config: Config, adapters: Adapters, limits: SharedLimits | None = None) -> None:
        self.limits = limits or SharedLimits(Budget(config))
        self.bans: dict[str, SeatFailure] = {}
        self._retry = config.retry
        self._caps = OutputCaps()
        self._adapters = adapters

    def ban_on(self, model: Model) -> SeatFailure | None:
        return self.bans.get(model.provider) or self.bans.get(model.name)

    async def call(self, turn: Turn) -> SeatFailure | None:
        """Try until a reply is in the journal, or say why there is none."""
        failures: list[_FailedError] = []
        pacer = self.limits.pacer(turn.model)
        successes = pacer.successes

        def worth_retrying(error: BaseException) -> bool:
            nonlocal successes
            if not isinstance(error, _FailedError) or error.fault not in {*faults.RETRIED, _OUTPUT_CAP}:
                return False
            if successes != (successes := pacer.successes):  # The limit lets calls through, so its turn will come.
                failures[:] = [failure for failure in failures if failure.fault != "rate_limit"]
            failures.append(error)
            # A refusal caused by our own concurrent calls does not count as one of this call's attempts.
            counts = Counter(failure.fault for failure in failures if not failure.our_load)
            limited, lowered = counts.pop("rate_limit", 0), counts.pop(_OUTPUT_CAP, 0)
            # Three times the retries outlast a limit that is counted by the minute.
            patient = limited <= 3 * (self._retry.attempts - 1) and lowered <= MOST_LOWERINGS
            return patient and counts.total() < self._retry.attempts and counts["timeout"] < 2

        def wait(_state: RetryCallState) -> float:
            doublings = min(sum(not failure.our_load for failure in failures[:-1]), 16)
            backoff = min(self._retry.initial_wait * 2.0**doublings, LONGEST_BACKOFF) * random.uniform(0.75, 1.25)
            return max(backoff, failures[-1].retry_after or 0)

        retrying = AsyncRetrying(retry=retry_if_exception(worth_retrying), wait=wait, sleep=anyio.sleep)
        try:
            failure: SeatFailure | None = await retrying(self._attempt, turn)
        except BudgetSpentError as error:
            self.limits.spent_budget = str(error)
            return SeatFailure("budget", str(error))
        except _FailedError as error:
            return faults.explain("too_long" if error.fault == _OUTPUT_CAP else error.fault, turn.model, str(error))
        return failure

    async def _attempt(self, turn: Turn) -> SeatFailure | None:
        if ban := self.ban_on(turn.model):
            return ban
        limits = self.limits
        if (fitted := self._caps.fitted(turn.model.name, turn.request)) is not turn.request:
            turn = replace(turn, request=fitted, cap_lowered="server")
        call, pacer = Attempt(turn, batched=limits.batch_queue is not None), limits.pacer(turn.model)
        if limits.batch_queue:
            limits.budget.spent -= call.charged  # a submitted call was counted at its worst, and is reserved below
            return await self._send(turn, call, pacer)
        async with limits.parallel, pacer.slot(tokens.likely(turn.request)):
            try:
                return await self._send(turn, call, pacer)
            except BudgetSpentError:
                return await self._send_with_what_is_left(turn, pacer)

    async def _send_with_what_is_left(self, turn: Turn, pacer: Pacer) -> SeatFailure | None:
        """Such calls go one at a time, as each may reserve all that is left."""
        budget, whole = self.limits.budget, turn.request
        async with self.limits.last_of_the_budget:
            while True:
                cap = max(budget.affordable_cap(turn.model, whole), min(turn.least_cap, whole.max_output_tokens))
                if cap < whole.max_output_tokens:
                    turn = replace(turn, request=replace(whole, max_output_tokens=cap), cap_lowered="budget")
                try:
                    return await self._send(turn, Attempt(turn, batched=False), pacer)
                except BudgetSpentError:  # Another call may have spent some while this one waited.
                    if not turn.least_cap <= budget.affordable_cap(turn.model, whole) < cap:
                        raise

    async def _send(self, turn: Turn, call: Attempt, pacer: Pacer) -> SeatFailure | None:
        await self.limits.budget.reserve(call.id, call.worst)
        try:
            if ban := self.ban_on(turn.model):  # another call may have caused a ban while this one waited
                return ban
            patience = None if self.limits.batch_queue else PATIENCE.get()
            await anyio.lowlevel.checkpoint_if_cancelled()
            with patience.shielding() if patience else nullcontext():
                await self._exchange(turn, call, pacer)
            return None
        finally:
            await self.limits.budget.settle(call.id, call.charged)

    async def _exchange(self, turn: Turn, call: Attempt, pacer: Pacer) -> None:
        await call.record_request()
        try:
            reply = await self._complete(turn, call)
        except ProviderError as error:
            failure = self._record_error(error, turn, pacer)
            # A broken stream's token count may be too low, so it is not used.
            used = None if error.maybe_billed else error.tokens or Tokens()
            await call.record_outcome({"fault": error.fault, "error": str(failure)}, used)
            raise failure from None
        counted = reply.tokens
        pacer.succeeded(counted.input + counted.output - tokens.likely(turn.request) if counted else 0)
        text = self._adapters.redact(reply.text)
        said = {"text": text, "stop": reply.stop, "detail": self._adapters.redact(reply.detail), "reading": READING}
        unusable = _unusable(turn, reply)
        fault = {"fault": unusable.fault, "error": str(unusable)} if unusable else {}
        await call.record_outcome(said | fault, counted, reply.cost_usd)
        if unusable:
            raise unusable

    async def _complete(self, turn: Turn, call: Attempt) -> Reply:
        provider = turn.model.provider
        if batch_queue := self.limits.batch_queue:
            reply = await batch_queue.call(call.id, self._adapters.get(provider), turn.request)
        else:
            try:
                with anyio.fail_after(self._retry.timeout):
                    reply = await self._adapters.get(provider).complete(turn.request)
            except TimeoutError:
                message = f"no reply within {self._retry.timeout:g} s"
                raise ProviderError("timeout", message, maybe_billed=True) from None
            except ProviderError:
                raise
            except Exception as error:  # a fault in one adapter must not cancel the calls of the others
                billed = not isinstance(error, InputError)
                raise ProviderError("rejected", f"{type(error).__name__}: {error}", maybe_billed=billed) from error
        if len(reply.text.encode(errors="replace")) > MAX_REPLY_BYTES:
            return Reply("", "invalid", reply.tokens, f"the reply is over the limit of {MAX_REPLY_BYTES:,} bytes")
        return reply

    def _record_error(self, error: ProviderError, turn: Turn, pacer: Pacer) -> _FailedError:
        model, message = turn.model, self._adapters.redact(str(error))
        if self._caps.learn(model.name, turn.request, error):
            return _FailedError(_OUTPUT_CAP, message)
        if error.fault in faults.BANS:
            banned = model.provider if error.fault in faults.BANS_PROVIDER else model.name
            self.bans[banned] = faults.explain(error.fault, model, message)
        if (error.retry_after or 0) > self._retry.max_wait:
            return _FailedError("unavailable", f"{message}; it asks for a wait of {error.retry_after:g} s")
        our_load = error.fault in ("busy", "rate_limit") and not self.limits.batch_queue and pacer.slow_down(error)
        return _FailedError(error.fault, message, retry_after=error.retry_after, our_load=our_load)


def _unusable(turn: Turn, reply: Reply) -> _FailedError | None:
    """The failure for a reply that a correction cannot help: its prompt was cut, or it is empty."""
    if reply.tokens and turn.model.via.detect_cut_prompts and tokens.was_cut(turn.request.text, reply.tokens.input):
        sent = tokens.likely(turn.request)
        return _FailedError("cut", f"it read {reply.tokens.input:,} tokens of about {sent:,}")
    if reply.stop == "complete" and is_blank(reply.text):
        return _FailedError("transient", "the reply was empty")
    return None
