"""How many calls one provider is sent at once, and how soon."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from ..settings import ProviderConfig
from .provider import ProviderError

_SUCCESSES_A_STEP = 4


class Pacer:
    """Sends fewer calls at once when the provider says that it is busy, and probes for more as they succeed."""

    def __init__(self, provider: ProviderConfig) -> None:
        self._provider = provider
        self._slots = anyio.CapacityLimiter(provider.max_concurrency)
        self._successes = 0
        self._paused_until = 0.0
        self._next_start = 0.0

    @asynccontextmanager
    async def slot(self, tokens: int) -> AsyncIterator[None]:
        async with self._slots:
            await self._wait_for_turn(tokens)
            yield

    def succeeded(self) -> None:
        self._successes += 1
        if self._successes % _SUCCESSES_A_STEP == 0 and self._slots.total_tokens < self._provider.max_concurrency:
            self._slots.total_tokens += 1

    def pushed_back(self, error: ProviderError) -> bool:
        """Slow down, from inside a slot. True if our own other calls may be the cause."""
        if error.fault == "rate_limit" and error.retry_after:
            self._paused_until = max(self._paused_until, anyio.current_time() + error.retry_after)
        others = self._slots.borrowed_tokens - 1
        if others:
            self._slots.total_tokens = min(self._slots.total_tokens, others)
        return others > 0

    async def _wait_for_turn(self, tokens: int) -> None:
        per_minute = self._provider.requests_per_minute, self._provider.tokens_per_minute
        gap = max(60 * amount / rate if rate else 0 for amount, rate in zip((1, tokens), per_minute, strict=True))
        while (wait := max(self._paused_until, self._next_start) - anyio.current_time()) > 0:  # noqa: ASYNC110
            await anyio.sleep(wait)
        self._next_start = anyio.current_time() + gap
