"""Runs that are in the store."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Unpack

from ..engine.protocol import Protocol
from ..engine.results import Result
from ..errors import CouncilError, StoreError
from ..protocols.registry import installed, protocol_named
from ..settings import Settings
from ..store import RunInfo, Store, StoredRun
from ..workspace import Snapshot
from .session import session_for


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    async with session_for(settings) as session:
        yield session.store


def stored_result(stored: StoredRun, protocol: Protocol[Any, Any] | None = None) -> Result:
    run_id = stored.spec.run_id
    if stored.result is None:
        advice = "Wait for it" if stored.info.status == "running" else f"Go on with: council resume {run_id}"
        raise CouncilError(f"Run {run_id} is {stored.info.status}, and has no result yet. {advice}")
    try:
        result: Result = protocol_named(stored.spec.protocol, protocol).result.model_validate(stored.result)
    except ValueError:
        raise StoreError(f"The stored result of run {run_id} is damaged. See: council verify {run_id}") from None
    return result


async def list_runs(*, limit: int | None = None, search: str = "", **settings: Unpack[Settings]) -> list[RunInfo]:
    """The stored runs, newest first. `search` looks in their questions, answers, ids, protocols and statuses."""
    async with open_store(settings) as store:
        return await store.recent(limit, search)


async def load_result(run: str, *, protocol: Protocol[Any, Any] | None = None, **settings: Unpack[Settings]) -> Result:
    """A run's stored result. `run` is its id, a start of its id, or `last`."""
    return stored_result(await load_run(run, settings), protocol)


async def load_run(run: str, settings: Settings) -> StoredRun:
    async with open_store(settings) as store:
        return await store.load(run)


async def delete_run(run: str, **settings: Unpack[Settings]) -> str:
    """Erase a run with its packet, prompts and replies, and return its id."""
    async with open_store(settings) as store:
        stored = None
        with suppress(StoreError):  # a damaged run can be deleted too
            stored = await store.load(run)
        deleted = await store.delete(run)
    if stored and stored.spec.protocol in installed() and (snapshot := stored.spec.brief.get("snapshot")):
        Snapshot.model_validate(snapshot).discard()
    return deleted
