"""Requests gathered into waves for the providers' half-price batch APIs. Each round of all runs is one wave."""

import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any, TypeVar

import anyio
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from ..engine.calls import faults
from ..engine.calls.provider import Provider, ProviderError, Reply, Request, TakesBatches
from ..engine.concurrency import at_once
from ..engine.money import tokens
from ..errors import CouncilError
from ..settings import ProviderConfig, Retry
from ..store import Store, submissions
from ..store.submissions import Submission

T = TypeVar("T")

MOST_REQUESTS = 50_000
MOST_BYTES = 100_000_000
QUIET_SECONDS = 0.3
LONGEST_POLL = 60
SETTLE_SECONDS = 5.0
"""How long a submission whose answer was lost is given to show in the provider's list."""


class ProviderBatchError(CouncilError):
    """The batch API cannot be used now. What it holds stays there, for a resume."""


@dataclass
class _Waiting:
    adapter: Any
    request: Request
    done: anyio.Event = field(default_factory=anyio.Event)
    outcome: Reply | ProviderError | None = None

    @property
    def queue(self) -> tuple[int, str]:
        return id(self.adapter), self.request.model


async def has_batch_api(via: ProviderConfig, adapter: Provider) -> bool:
    """Where the config does not say, a server in a known format is asked for its list of batches, which is free."""
    if via.batch_api is False or not isinstance(adapter, TakesBatches):
        return False
    try:
        if via.batch_api is None and via.api in ("openai", "anthropic"):
            await adapter.candidates("", -1, time.time())
    except ProviderError as error:
        return error.fault != "rejected"
    return True


class ProviderBatchQueue:
    def __init__(self, store: Store, retry: Retry, redact: Callable[[str], str], tell: Callable[[str], object]) -> None:
        self._database = store.database
        self._writer = store.writer
        self._retry = retry
        self._redact = redact
        self._tell = tell
        self._waiting: dict[str, _Waiting] = {}
        self._failed_submits = 0
        self._most_queued: dict[tuple[int, str], int] = {}
        """By adapter and model, the tokens that one wave may queue, once a larger batch was refused."""

    async def call(self, call: str, adapter: Provider, request: Request) -> Reply:
        waiting = self._waiting[call] = _Waiting(adapter, request)
        await waiting.done.wait()
        if isinstance(waiting.outcome, Reply):
            return waiting.outcome
        raise waiting.outcome or ProviderError("transient", "the provider's batch ended without this request")

    async def serve(self) -> None:
        wave = 0
        while True:
            await self._wait_until_quiet()
            held = await self._database.read(partial(submissions.by_call, calls=list(self._waiting)))
            earlier: defaultdict[Submission, list[str]] = defaultdict(list)
            for call, submission in held.items():
                earlier[submission].append(call)
            jobs = [partial(self._collect, *pair) for pair in earlier.items()]
            jobs += [partial(self._submit, calls) for calls in self._chunks(self._admitted(held))]
            self._tell(f"wave {(wave := wave + 1)}: {len(self._waiting):,} requests are with the providers")
            await at_once([partial(self._explain_errors, job) for job in jobs])

    async def _wait_until_quiet(self) -> None:
        """Wait until no more requests arrive, so that a wave holds all that the runs can ask for now."""
        seen = None
        while not self._waiting or seen != (len(self._waiting), self._writer.commits) or self._writer.is_busy:
            seen = len(self._waiting), self._writer.commits
            await anyio.sleep(QUIET_SECONDS)

    def _admitted(self, held: Collection[str]) -> list[str]:
        """The new calls that fit their queues beside those that are there. The others wait for the next wave."""
        queued: Counter[tuple[int, str]] = Counter()
        admitted = []
        for call in sorted(self._waiting, key=lambda call: call not in held):
            waiting = self._waiting[call]
            is_first = not queued[waiting.queue]
            queued[waiting.queue] += tokens.likely(waiting.request) + 1
            if call not in held and (is_first or queued[waiting.queue] <= self._most_queued.get(waiting.queue, inf)):
                admitted.append(call)
        return admitted

    def _chunks(self, calls: Sequence[str]) -> Iterator[list[str]]:
        by_model: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        for call in calls:
            by_model[self._waiting[call].queue].append(call)
        for group in by_model.values():
            chunk: list[str] = []
            size = 0
            for call in group:
                weight = tokens.most(self._waiting[call].request) * 2  # as JSON, with its escapes
                if chunk and (len(chunk) == MOST_REQUESTS or size + weight > MOST_BYTES):
                    yield chunk
                    chunk, size = [], 0
                chunk.append(call)
                size += weight
            yield chunk

    async def _submit(self, calls: Sequence[str]) -> None:
        adapter: TakesBatches = self._waiting[calls[0]].adapter
        intent = await self._database.write(partial(submissions.record_intent, calls=calls))
        try:
            remote = await adapter.submit(intent.id, {call: self._waiting[call].request for call in calls})
        except ProviderError as error:
            self._failed_submits += 1
            if error.fault not in ("transient", "timeout"):  # it was refused, so it is not there
                await self._database.write(partial(submissions.forget, submission=intent.id))
            if error.fault not in faults.RETRIED or self._failed_submits >= self._retry.attempts * 2:
                raise
            await anyio.sleep(min(max(error.retry_after or 0, self._retry.initial_wait), self._retry.max_wait))
            return  # the next wave finds out whether it arrived
        self._failed_submits = 0
        await self._database.write(partial(submissions.confirm, submission=intent.id, remote_id=remote))
        await self._collect(Submission(intent.id, remote, intent.created_at, intent.size), calls)

    async def _collect(self, submission: Submission, calls: Sequence[str]) -> None:
        adapter: TakesBatches = self._waiting[calls[0]].adapter
        remotes = [submission.remote_id] if submission.remote_id else await self._candidates(adapter, submission)
        for remote in remotes:
            pause = self._retry.initial_wait or 0.05
            while not await self._with_retries(partial(adapter.has_ended, remote)):  # noqa: ASYNC110
                await anyio.sleep(pause := min(pause * 1.5, LONGEST_POLL))
            try:
                found = await self._with_retries(partial(self._download, adapter, submission, remote, set(calls)))
            except ProviderError as error:
                if error.fault != "queue_full" or len(calls) == 1:
                    raise
                size = sum(tokens.likely(self._waiting[call].request) for call in calls)
                self._most_queued[self._waiting[calls[0]].queue] = size // 2
                return
            if found or submission.remote_id:
                await self._database.write(partial(submissions.confirm, submission=submission.id, remote_id=remote))
                for call in calls:
                    waiting = self._waiting.pop(call)
                    waiting.outcome = found.get(call)
                    waiting.done.set()
                return
        await self._database.write(partial(submissions.forget, submission=submission.id))  # it never arrived

    async def _candidates(self, adapter: TakesBatches, intent: Submission) -> list[str]:
        await anyio.sleep(min(SETTLE_SECONDS, max(0, intent.created_at + SETTLE_SECONDS - time.time())))
        listed = await self._with_retries(partial(adapter.candidates, intent.id, intent.size, intent.created_at))
        known = await self._database.read(submissions.remote_ids)
        return [remote for remote in listed if remote not in known]

    async def _download(
        self, adapter: TakesBatches, submission: Submission, remote: str, calls: set[str]
    ) -> dict[str, Reply | ProviderError]:
        try:
            return {call: outcome async for call, outcome in adapter.results(remote) if call in calls}
        except ProviderError as error:
            if error.fault in (
                "rejected",
                "queue_full",
            ):  # it failed whole, or its results are gone: a resume submits it anew
                await self._database.write(partial(submissions.forget, submission=submission.id))
            raise

    async def _with_retries(self, ask: Callable[[], Awaitable[T]]) -> T:
        async def attempt() -> T:
            return await ask()

        answer: T = await AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, ProviderError) and error.fault in faults.RETRIED),
            stop=stop_after_attempt(3 * self._retry.attempts),
            wait=wait_exponential(self._retry.initial_wait, max=LONGEST_POLL),
            sleep=anyio.sleep,
            reraise=True,
        )(attempt)
        return answer

    async def _explain_errors(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except ProviderError as error:
            raise ProviderBatchError(f"A provider's batch API cannot be used ({self._redact(str(error))}).") from None
