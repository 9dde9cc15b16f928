"""Starting a batch from a sheet: upload it, choose its columns, see a row and the price, try it, and run it."""

from functools import partial
from pathlib import Path
from typing import Any

import anyio
from fastapi import Request as Http
from fastapi.responses import HTMLResponse, Response

from ...api.batch import run_batch
from ...decisions.layout import Layout
from ...engine.results import CONSENT
from ...errors import InputError
from ...formats import tables
from ...protocols import reporting as common
from ...protocols.registry import installed
from ...reports import listings
from ..drafts import Draft, Drafts
from ..routes import Manager
from ..run_manager import RunManager
from ..sheet_jobs import TRIAL_ROWS, SheetJobs
from .common import Form, Kept, go, in_form_words, router, show
from .forms import decision_of, offered, request_of
from .starting import saved

_OF_THE_COLUMNS = ("chosen", "shown", "id_column", "expected_column", "max_cost")


def arguments_of(manager: RunManager, draft: Draft) -> dict[str, Any]:
    """The options of `run_batch`, within the server's bounds. Its price is on the page, so Run is consent."""
    request = request_of(draft)
    given = manager.bounds.options_for(request)
    given |= {CONSENT: True} if CONSENT in given else {}
    mapped = {field: draft.get(f"{field}_column") for field in ("id", "expected") if draft.get(f"{field}_column")}
    if draft.get("chosen") and not (shown := [name for name in draft.all("shown") if name != mapped.get("expected")]):
        raise InputError("Columns: tick at least one for the models to see.")
    layout = {
        "map": mapped,
        "columns": shown if draft.get("chosen") else None,
        "sheet": draft.get("sheet_name") or None,
    }
    return (
        given | layout | {"protocol": request.protocol, "template": decision_of(draft).with_origin(folder=draft.files)}
    )


def _upload_page(draft: Draft, manager: RunManager, drafts: Drafts, error: object = None) -> HTMLResponse:
    said = error and in_form_words(error, drafts)
    return show(
        "sheet_new",
        "New batch",
        400 if error else 200,
        form=draft,
        error=said,
        **offered(manager, "repo", "repo_label"),
    )


@router.get("/sheets")
async def new_sheet(manager: Manager, drafts: Kept, draft: str = "") -> Response:
    return _upload_page(drafts.load(draft) if draft else Draft("", drafts.folder, {}), manager, drafts)


@router.post("/sheets")
async def upload(form: Form, drafts: Kept) -> Response:
    return go(f"/sheets/{(await saved(form, drafts)).id}")


@router.get("/sheets/{name}")
async def columns(name: str, manager: Manager, drafts: Kept) -> Response:
    draft = drafts.load(name)
    try:
        if Path(draft.get("sheet")).suffix.lower() not in tables.SUFFIXES:
            raise InputError("Sheet: choose a file that ends in .xlsx, .csv or .tsv.")
        layout = Layout(draft.files / draft.get("sheet"), sheet=draft.get("sheet_name") or None)
        header, first = await anyio.to_thread.run_sync(partial(_first_row, layout))
        request_of(draft)
    except InputError as error:
        return _upload_page(draft, manager, drafts, error)
    shown: dict[str, Any] = {"plan": None, "error": in_form_words(draft.get("_error"), drafts)}
    try:
        given = arguments_of(manager, draft)
        plan = await run_batch(layout.path, dry_run=True, **given)
        blocks = [*listings.contents(plan.first_packet)] if plan.first_packet else []
        price = plan.estimate and in_form_words(common.estimated(plan.estimate))
        shown |= {
            "plan": plan,
            "price": price,
            "cap": given["max_cost"],
            "blocks": blocks + common.disclosures(plan.disclosures),
        }
    except InputError as error:
        shown["error"] = in_form_words(error, drafts)
    protocol = installed()[draft.get("protocol", "council")]
    return show(
        "sheet",
        draft.get("sheet"),
        form=draft,
        header=header,
        first=first,
        trial=TRIAL_ROWS,
        protocol=protocol,
        **shown,
    )


@router.post("/sheets/{name}")
async def choose(name: str, form: Form, http: Http, drafts: Kept) -> Response:
    draft, rows = drafts.load(name), form.get("rows")
    jobs: SheetJobs = http.app.state.sheet_jobs
    if not jobs.is_running(draft):
        fields = _OF_THE_COLUMNS if "chosen" in form else [each for each in ("max_cost",) if each in form]
        draft.set(**{field: list(map(str, form.getlist(field))) for field in fields}, _error=[])
    if rows not in ("trial", "all"):
        return go(f"/sheets/{name}")
    await jobs.start(draft, str(rows))
    draft = drafts.load(name)
    return go(f"/sheets/{name}" if draft.get("_error") else f"/batches/{draft.get('_batch')}")


def _first_row(layout: Layout) -> tuple[list[str], dict[str, str]]:
    table = layout.table
    if not (table and (first := next(table.records(), None))):
        raise InputError("Sheet: it has no rows under its header.")
    return list(filter(None, table.header)), dict(first[1])
