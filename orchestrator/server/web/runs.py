"""The history, and a run's pages."""

from functools import partial
from typing import Literal

import anyio
from fastapi.responses import HTMLResponse, PlainTextResponse, Response

from ...api.resuming import caps_to_finish
from ...api.stored import stored_result
from ...errors import InputError, NotFoundError
from ...protocols.registry import packet_of
from ...reports.pages import run_page
from ...reports.transcript import exchanges, transcript
from ...store import batches, ledger, served
from ..routes import Manager
from ..run_manager import run_id_for
from .common import PAGE, Form, Kept, Position, attachment, go, in_form_words, router, show


@router.get("/runs")
async def history(manager: Manager, search: str = "", offset: Position = 0) -> Response:
    runs = await manager.store.recent(PAGE + 1, search, offset)
    known = await manager.store.database.read(partial(served.of_runs, ids=[run.run_id for run in runs]))
    paging = {"offset": offset, "size": PAGE, "more": bool(runs[PAGE:]), "query": {"search": search}}
    return show("history", "History", runs=runs[:PAGE], search=search, known=known, paging=paging)


@router.get("/runs/{run_id}")
async def run(run_id: str, manager: Manager, drafts: Kept) -> Response:
    store, status = manager.store, await manager.status(run_id)
    stored = await store.load(status.run_id)
    if stored.result:  # It may have ended between the two readings.
        status = await manager.status(status.run_id)
    run_id, result = stored.spec.run_id, stored_result(stored) if stored.result else None
    is_short = stored.info.status in ("failed", "degraded")
    caps = await caps_to_finish(run_id, **manager.options) if stored.info.status == "failed" else {}
    if result and result.error:
        result = result.model_copy(update={"error": in_form_words(result.error)})
    links = {
        "follow_ups": await store.database.read(partial(served.follow_ups, run_id=run_id)),
        "batch": await batches.holding(store, run_id),
        "has_ledger": bool(await store.database.read(partial(ledger.turns, implementation=run_id))),
        "draft": next((each.id for each in drafts.all() if run_id_for(each.id) == run_id), "") if is_short else "",
        "cap": caps and manager.bounds.cap(caps.get("max_cost")),
        "most": manager.bounds.cap(None),
    }
    page = partial(run_page, stored, result, served=True, status=status, **links)
    return HTMLResponse(await anyio.to_thread.run_sync(page))


@router.get("/runs/{run_id}/live")
async def live(run_id: str, manager: Manager) -> Response:
    """The part of a running run's page that changes. It is polled, since a browser holds only six streams to a host."""
    status = await manager.status(run_id)
    return show("live", "", status=status, seats=status.seats)


@router.get("/runs/{run_id}/download")
async def download(run_id: str, manager: Manager) -> Response:
    stored = await manager.store.load(run_id)
    page = await anyio.to_thread.run_sync(run_page, stored, stored_result(stored))
    return HTMLResponse(page, headers=attachment(f"{stored.spec.protocol}-{stored.spec.run_id}.html"))


@router.get("/runs/{run_id}/calls/{number}")
async def call(run_id: str, number: int, manager: Manager) -> Response:
    calls = exchanges(await manager.store.load(run_id))
    if not 1 <= number <= len(calls):
        raise NotFoundError(f"The run has {len(calls)} calls.")
    blocks = list(transcript(calls[number - 1]))
    return await anyio.to_thread.run_sync(partial(show, "document", f"Call {number}", blocks=blocks))


@router.get("/runs/{run_id}/items/{number}")
async def item(run_id: str, number: int, manager: Manager) -> Response:
    packet = packet_of(await manager.store.load(run_id))
    if not (packet and 1 <= number <= len(packet.parts)):
        raise NotFoundError("The run's packet has no such item.")
    return PlainTextResponse(list(packet.parts.values())[number - 1].text)


@router.post("/runs/{run_id}/{action}")
async def act(
    run_id: str, action: Literal["consent", "decline", "resume", "cancel"], form: Form, manager: Manager
) -> Response:
    if action in ("cancel", "decline"):
        return go(f"/runs/{(await manager.cancel(run_id)).run_id}")
    try:
        cap = float(str(form["max_cost"])) if form.get("max_cost") else None
    except ValueError:
        raise InputError("Cap: write an amount, such as 2.50.") from None
    return go(f"/runs/{(await manager.resume(run_id, consent_confirmed=action == 'consent', max_cost=cap)).run_id}")
