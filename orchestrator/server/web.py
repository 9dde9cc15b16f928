"""The web app's pages. They are plain forms and links, and a small script keeps a running run up to date."""

import re
import secrets
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Query, Request as Http
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic.fields import FieldInfo

from ..api.batch import batch_info, batch_rows, list_batches
from ..api.comparison import compare
from ..api.ledger import ledger_show
from ..api.stored import stored_result
from ..decisions import parse_decision
from ..decisions.rows import evidence_item
from ..engine.results import CONSENT
from ..errors import InputError, NotFoundError
from ..protocols import options, reporting as common
from ..protocols.registry import deciding, installed
from ..protocols.revision import report as revision
from ..reports import comparison, listings
from ..reports.html import asset, page
from ..reports.pages import run_page
from ..reports.transcript import exchanges, transcript
from ..store import ledger, served
from . import guard
from .requests import Request, request_for
from .routes import Manager
from .run_manager import RunManager

PAGE = 100

router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


async def _form(request: Http) -> dict[str, str]:
    pairs = parse_qsl((await request.body()).decode(errors="replace"))
    return {name: value.replace("\r\n", "\n") for name, value in pairs}


Form = Annotated[dict[str, str], Depends(_form)]
Position = Annotated[int, Query(ge=0, le=10**9)]


def show(template: str, title: str, status_code: int = 200, **variables: Any) -> HTMLResponse:
    return HTMLResponse(page(template, title=title, served=True, **variables), status_code)


def _request(form: dict[str, str]) -> Request:
    evidence = [evidence_item(text.strip()) for text in re.split(r"\n\s*\n", form.get("evidence", "")) if text.strip()]
    listed = [line for line in form.get("options", "").split("\n") if line.strip()]
    typed = {"question": form.get("question"), "context": form.get("context"), "options": listed, "evidence": evidence}
    if "file" in form and any(typed.values()):
        raise InputError("Give either a decision file or the fields above it, not both.")
    protocol = form.get("protocol", "council")
    given: dict[str, str] = {name: form[name] for name in ("max_cost", "follow_up_of") if name in form}
    for name, field in _controls().get(protocol, {}).items():
        # A box that is not ticked sends nothing.
        if value := form.get(
            f"{protocol}.{name}", form.get(name, "no" * (field.default is True and "protocol" in form))
        ):
            given[name] = value
    decision = parse_decision(form["file"], "the decision file") if "file" in form else typed
    return request_for(protocol, {"decision": decision, **given}, "The form")


def _controls() -> dict[str, dict[str, FieldInfo]]:
    """Each protocol's options. Consent is no control: it is asked for once the run has paused."""
    offered = ((protocol.name, options.served_fields(protocol)) for protocol in deciding())
    return {name: {k: f for k, f in fields.items() if k != CONSENT} for name, fields in offered if fields is not None}


def _new(form: dict[str, str], manager: RunManager, error: InputError | None = None) -> HTMLResponse:
    controls = {
        protocol: {name: field for name, field in fields.items() if name not in manager.bounds.withheld}
        for protocol, fields in _controls().items()
    }
    given = {"form": form, "estimate": None, "error": error and str(error), "controls": controls}
    return show("new", "Council", 400 if error else 200, **given, options=options, protocols=installed())


@router.api_route("/", methods=["GET", "POST"])
async def new(form: Form, manager: Manager) -> Response:
    return _new(form, manager)


@router.post("/estimate")
async def estimate(form: Form, manager: Manager) -> Response:
    try:
        plan = await manager.estimate(_request(form))
    except InputError as error:
        return _new(form, manager, error)
    blocks = list(listings.dry_run(plan.packet, plan.estimate, plan.disclosures, fits=plan.fits_caps))[1:]
    # The key makes a second click on Start harmless.
    keyed = form | {"key": secrets.token_hex(16)}
    return show(
        "new",
        "Before you start",
        form=keyed,
        estimate=blocks,
        summary=common.estimated(plan.estimate),
        protocol=installed()[plan.protocol],
    )


@router.post("/start")
async def start(form: Form, manager: Manager) -> Response:
    try:
        return RedirectResponse(f"/runs/{(await manager.start(_request(form), form.get('key'))).run_id}", 303)
    except InputError as error:
        return _new(form, manager, error)


@router.get("/runs")
async def history(manager: Manager, search: str = "", offset: Position = 0) -> Response:
    runs = await manager.store.recent(PAGE + 1, search, offset)
    return show("history", "History", runs=runs[:PAGE], search=search, older=offset + PAGE if runs[PAGE:] else None)


@router.get("/runs/{run_id}")
async def run(run_id: str, manager: Manager) -> Response:
    stored = await manager.store.load(run_id)
    later = await manager.store.database.read(partial(served.follow_ups, run_id=stored.spec.run_id))
    result = stored_result(stored) if stored.result else None
    return HTMLResponse(run_page(stored, result, served=True, status=await manager.describe(stored), follow_ups=later))


@router.get("/runs/{run_id}/download")
async def download(run_id: str, manager: Manager) -> Response:
    stored = await manager.store.load(run_id)
    name = {"content-disposition": 'attachment; filename="council-run.html"'}
    return HTMLResponse(run_page(stored, stored_result(stored)), headers=name)


@router.get("/runs/{run_id}/calls/{number}")
async def call(run_id: str, number: int, manager: Manager) -> Response:
    calls = exchanges(await manager.store.load(run_id))
    if not 1 <= number <= len(calls):
        raise NotFoundError(f"The run has {len(calls)} calls.")
    return show("document", f"Call {number}", blocks=list(transcript(calls[number - 1])))


@router.post("/runs/{run_id}/{action}")
async def act(run_id: str, action: Literal["consent", "resume", "cancel"], manager: Manager) -> Response:
    now = await (
        manager.cancel(run_id) if action == "cancel" else manager.resume(run_id, consent_confirmed=action == "consent")
    )
    return RedirectResponse(f"/runs/{now.run_id}", 303)


@router.get("/batches")
async def all_batches(manager: Manager) -> Response:
    return show("batches", "Batches", batches=await list_batches(**manager.options))


@router.get("/batches/{name}")
async def batch(name: str, manager: Manager, after: Position = 0) -> Response:
    info, rows, number = await batch_info(name, **manager.options), [], 0
    async with aclosing(batch_rows(info.batch_id, **manager.options)) as listed:
        async for row in listed:
            rows += [row] * ((number := number + 1) > after)
            if len(rows) > PAGE:
                break
    return show("batch", info.title, batch=info, rows=rows[:PAGE], later=after + PAGE if rows[PAGE:] else None)


@router.get("/compare")
async def compared(manager: Manager, batch: Annotated[list[str] | None, Query()] = None) -> Response:
    if not batch:
        raise InputError("Tick one batch or more to compare.")
    # By id, since `compare` would take any other name for a file's.
    ids = [(await batch_info(name, **manager.options)).batch_id for name in batch]
    blocks = comparison.with_plots(await compare(ids, **manager.options))
    return show("document", "Comparison", blocks=list(blocks))


@router.get("/ledgers")
async def ledgers(manager: Manager) -> Response:
    return show("ledgers", "Ledgers", ledgers=await manager.store.database.read(ledger.implementations))


@router.get("/ledger")
async def one_ledger(name: str, manager: Manager) -> Response:
    return show("document", name, blocks=list(revision.ledger(await ledger_show(name, **manager.options))))


@router.post("/login")
async def login(form: Form, request: Http) -> Response:
    response, token = RedirectResponse("/", 303), request.app.state.token
    if token and guard.same(form.get("token", ""), token):
        is_secure = request.url.scheme == "https"
        response.set_cookie(guard.COOKIE, guard.cookie_for(token), httponly=True, samesite="strict", secure=is_secure)
    return response


@router.get("/static/{name}")
async def static(name: Literal["style.css", "app.js"]) -> Response:
    return Response(asset(name), media_type="text/css" if name == "style.css" else "text/javascript")
