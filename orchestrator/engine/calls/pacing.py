"""How many calls one provider is sent at once, and how soon."""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio

from ...settings import ProviderConfig
from .provider import ProviderError

SharedSchedule = Callable[[float], Awaitable[float]]
"""Books a number of seconds in a schedule that processes share, and returns the wait until they begin."""

# A little under the limit, since calls do not arrive as evenly as they leave.
SHARE_OF_LIMIT = 0.99
CATCH_UP = 0.03
"""A call that starts up to this many seconds late does not delay the calls after it."""

_SUCCESSES_A_STEP = 4
_SHORT_WAIT = 2
_FEWEST_CALLS = 20
_LONGEST_PERIOD = 60
_PERIODS_KEPT = 5
_PROBE = 1.25
_HIGH_REFUSAL_SHARE = 0.3


class Discovery:
    """Estimates a provider's unstated rate limit as the highest rate that it accepted in a recent period.

    After a period with no refusal, and in every fifth, a quarter more is tried. A real limit refuses that quarter.
    Refusals that come at random let most of it through, so they do not drive the rate down.
    """

    def __init__(self, rate: float, now: float) -> None:
        self.rate = rate
        self._taken = deque([rate], maxlen=_PERIODS_KEPT)
        self._began = now
        self._sent = self._refused = self._periods = self._periods_without_refusal = 0
        self.is_accepting = True

    def sent(self, now: float) -> None:
        if now - self._began >= min(max(1, _FEWEST_CALLS / self.rate), _LONGEST_PERIOD) and self._sent:
            self._review(now)
        self._sent += 1

    def refused(self) -> None:
        self._refused += 1

    def _review(self, now: float) -> None:
        taken = max(self._sent - self._refused, 0) / (now - self._began)
        if self._refused > _HIGH_REFUSAL_SHARE * self._sent:
            self._taken.clear()
            self._taken.append(max(taken, self.rate / 4, 1 / _LONGEST_PERIOD))
        elif self._refused or taken > max(self._taken):  # a quiet period says nothing of the limit
            self._taken.append(taken)
        self._periods += 1
        self._periods_without_refusal = 0 if self._refused else self._periods_without_refusal + 1
        probing = self._periods_without_refusal >= 2 or self._periods % _PERIODS_KEPT == 0
        self.rate = max(self._taken) * (_PROBE if probing else SHARE_OF_LIMIT)
        self.is_accepting = taken > 0
        self._began, self._sent, self._refused = now, 0, 0


class Pacer:
    """Keeps to the configured limits, and finds the others from the provider's refusals."""

    def __init__(self, provider: ProviderConfig, schedule: SharedSchedule | None = None) -> None:
        self._provider = provider
        self._schedule = schedule
        self._slots = anyio.CapacityLimiter(provider.max_concurrency)
        self._queue = anyio.Lock(fast_acquire=True)
        self.successes = 0
        self._paused_until = self._next_start = 0.0
        self._tokens_owed = 0
        self._starts: deque[float] = deque(maxlen=2000)
        self._discovery: Discovery | None = None

    @asynccontextmanager
    async def slot(self, tokens: int) -> AsyncIterator[None]:
        try:
            self._slots.acquire_nowait()
        except anyio.WouldBlock:
            await self._slots.acquire()
        try:
            async with self._queue:
                await self._wait_for_turn(tokens)
            yield
        finally:
            self._slots.release()

    def succeeded(self, unplanned_tokens: int = 0) -> None:
        """Note a success. `unplanned_tokens` are the tokens used beyond those that `slot` was told of."""
        self._tokens_owed += unplanned_tokens
        self.successes += 1
        if self.successes % _SUCCESSES_A_STEP == 0 and self._slots.total_tokens < self._provider.max_concurrency:
            self._slots.total_tokens += 1

    def slow_down(self, error: ProviderError) -> bool:
        """Slow down after a refusal, while holding a slot. Returns whether our other calls may be its cause."""
        now, wait = anyio.current_time(), error.retry_after or 0
        if error.fault == "rate_limit" and self._discovery is None:
            self._discovery = self._first_guess(now)
        discovery = self._discovery if error.fault == "rate_limit" else None
        if error.fault == "rate_limit" and (discovery is None or wait > _SHORT_WAIT):
            self._paused_until = max(self._paused_until, now + wait)
        if discovery:
            discovery.refused()
            return discovery.is_accepting
        if self._starts:
            self._starts.pop()
        others = self._slots.borrowed_tokens - 1
        if others:
            self._slots.total_tokens = min(self._slots.total_tokens, others)
        return others > 0

    def _first_guess(self, now: float) -> Discovery | None:
        """Estimate the rate from recent calls. Returns None while there are too few to tell."""
        recent = [start for start in self._starts if now - start < _LONGEST_PERIOD]
        if len(recent) < _FEWEST_CALLS:
            return None
        span = max(1, now - recent[-_FEWEST_CALLS])
        return Discovery(sum(now - start <= span for start in recent) / span, now)

    async def _wait_for_turn(self, tokens: int) -> None:
        per_minute = self._provider.requests_per_minute, self._provider.tokens_per_minute
        amounts, self._tokens_owed = (1, max(0, tokens + self._tokens_owed)), 0
        gaps = (60 * amount / rate for amount, rate in zip(amounts, per_minute, strict=True) if rate)
        gap = max(gaps, default=0) / SHARE_OF_LIMIT
        while (wait := max(self._paused_until, self._next_start) - anyio.current_time()) > 0:  # noqa: ASYNC110
            await anyio.sleep(wait)
        if gap and self._schedule:
            await anyio.sleep(await self._schedule(gap))
            gap = 0
        now = anyio.current_time()
        self._starts.append(now)
        if self._discovery:
            self._discovery.sent(now)
            gap = max(gap, 1 / self._discovery.rate)
        self._next_start = (self._next_start if now - self._next_start < CATCH_UP else now) + gap
