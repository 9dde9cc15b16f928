"""The budget and the rate limits that calls share within a run, a batch or a cluster."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Protocol

import anyio

from ..money.budget import Budget
from .models import Model
from .pacing import Pacer, SharedSchedule
from .provider import Provider, Reply, Request

BATCH_PRICE = 0.5


class BatchQueue(Protocol):
    """Gathers requests for a provider's batch API."""

    async def call(self, call: str, adapter: Provider, request: Request) -> Reply:
        """A `call` that was submitted before, even by a process that died, is waited for and not sent again."""


class SharedLimits:
    def __init__(
        self,
        budget: Budget,
        *,
        batch_queue: BatchQueue | None = None,
        schedule: Callable[[str], SharedSchedule] | None = None,
        pacers: dict[str, Pacer] | None = None,
    ) -> None:
        self.budget = budget
        self.batch_queue = batch_queue
        self.parallel = anyio.Semaphore(budget.caps.max_parallel) if budget.caps.max_parallel else nullcontext()
        self.last_of_the_budget = anyio.Lock()
        self.spent_budget: str | None = None
        """The budget's error message, once a call has been refused for lack of budget."""
        self._schedule = schedule
        self._pacers = {} if pacers is None else pacers

    def pacer(self, model: Model) -> Pacer:
        account = f"{model.provider} {model.via.base_url or ''}"
        if account not in self._pacers:
            self._pacers[account] = Pacer(model.via, self._schedule(model.provider) if self._schedule else None)
        return self._pacers[account]
