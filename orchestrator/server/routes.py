"""The HTTP API."""

from collections.abc import AsyncIterator
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Query, Request as Http
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import Discriminator, Field, Tag

from ..api.running import DryRun
from ..api.stored import stored_result
from ..errors import ConflictError
from ..protocols.registry import installed
from ..settings.config import Amount
from ..store import RunInfo
from ..values import Value
from .requests import Request, Revisit, requests
from .run_manager import RunManager, RunStatus


def _manager(request: Http) -> RunManager:
    manager: RunManager = request.app.state.manager
    return manager


def _protocol(body: Any) -> Any:
    return body.get("protocol", "council") if isinstance(body, dict) else getattr(body, "protocol", None)


Manager = Annotated[RunManager, Depends(_manager)]
if TYPE_CHECKING:
    Asked = Request
    AnyResult = Any
else:
    _TAGGED = tuple(Annotated[request, Tag(name)] for name, request in requests().items())
    Asked = Annotated[reduce(or_, _TAGGED), Discriminator(_protocol), Body()]
    AnyResult = reduce(or_, (protocol.result for protocol in installed().values()))


class Problem(Value):
    error: str


class Consent(Value):
    consent_confirmed: Annotated[bool, Field(strict=True)]


class Resumption(Value):
    max_cost: Amount | None = None


router = APIRouter(prefix="/api", responses={"4XX": {"model": Problem}})


@router.post("/estimates")
async def estimate(request: Asked, manager: Manager) -> DryRun:
    """The calls and cost of a request. No model is called."""
    return await manager.estimate(request)


@router.post("/runs", status_code=202)
async def start(
    request: Asked, manager: Manager, idempotency_key: Annotated[str | None, Header(max_length=200)] = None
) -> RunStatus:
    """Start a run. The same Idempotency-Key with the same body gives the same run, and with another body 409."""
    return await manager.start(request, idempotency_key)


@router.get("/runs")
async def list_runs(
    manager: Manager,
    search: str = "",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[RunInfo]:
    """The stored runs, newest first."""
    return await manager.store.recent(limit, search, offset)


@router.get("/runs/{run_id}")
async def status(run_id: str, manager: Manager) -> RunStatus:
    return await manager.status(run_id)


@router.get("/runs/{run_id}/result", response_model=None, responses={200: {"model": AnyResult}})
async def result(run_id: str, manager: Manager) -> Any:
    """The result, as `--json` prints it. 409 while there is none."""
    stored = await manager.store.load(run_id)
    if stored.result is None:
        raise ConflictError(f"Run {stored.spec.run_id} is {stored.info.status}, and has no result yet.")
    return stored_result(stored).shown() if stored.result.get("patch") else stored.result


@router.get("/runs/{run_id}/patch", response_class=PlainTextResponse)
async def patch(run_id: str, manager: Manager) -> str:
    """The exact patch of a run that fixed something. In the result, its secrets are masked."""
    return str(((await manager.store.load(run_id)).result or {}).get("patch", ""))


@router.get(
    "/runs/{run_id}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
)
async def events(run_id: str, manager: Manager, last_event_id: Annotated[int, Header(ge=0)] = 0) -> StreamingResponse:
    """Server-sent events, after Last-Event-ID if it is given: each call, and then `run.ended` with the status."""
    await manager.glance(run_id)

    async def stream() -> AsyncIterator[str]:
        sent = last_event_id
        yield "retry: 1000\n\n"
        async for calls, now in manager.watch(run_id):
            for event in calls[sent:]:
                sent += 1
                yield f"id: {sent}\nevent: {event.name}\ndata: {event.model_dump_json()}\n\n"
            yield ":\n\n" if now.status == "running" else f"event: run.ended\ndata: {now.model_dump_json()}\n\n"

    return StreamingResponse(stream(), media_type="text/event-stream")


@router.post("/runs/{run_id}/consent", status_code=202)
async def consent(run_id: str, given: Consent, manager: Manager) -> RunStatus:
    """Let a run that awaits consent go on with what its result shows."""
    return (
        await manager.resume(run_id, consent_confirmed=True)
        if given.consent_confirmed
        else await manager.status(run_id)
    )


@router.post("/runs/{run_id}/resume", status_code=202)
async def resume(run_id: str, manager: Manager, given: Resumption | None = None) -> RunStatus:
    """Go on with a run that failed or was cancelled. A higher cap holds up to the server's."""
    return await manager.resume(run_id, max_cost=given.max_cost if given else None)


@router.post("/runs/{run_id}/cancel")
async def cancel(run_id: str, manager: Manager) -> RunStatus:
    """Stop a run. Calls in flight finish and are stored, unless it is cancelled again."""
    return await manager.cancel(run_id)


@router.post("/runs/{run_id}/revisit", status_code=202)
async def revisit(
    run_id: str, given: Revisit, manager: Manager, idempotency_key: Annotated[str | None, Header(max_length=200)] = None
) -> RunStatus:
    """Start a fresh council on a run's packet and new evidence, blind to its answer."""
    return await manager.start(given.of(run_id), idempotency_key)
