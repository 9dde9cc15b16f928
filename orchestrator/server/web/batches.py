"""A batch's pages: its rows, the review queue, and the download."""

from collections import Counter
from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote, urlencode

from fastapi import Query, Request as Http
from fastapi.responses import Response

from ...api.batch import batch_info, batch_rows, cancel_batch, list_batches
from ...api.comparison import compare
from ...api.ruling import export_batch, rule
from ...batch import review
from ...errors import ConflictError, InputError, RunBusyError
from ...protocols.registry import packet_of
from ...reports import comparison
from ...store.batches import BatchInfo
from ..drafts import Draft
from ..routes import Manager
from ..run_manager import RunManager
from ..sheet_jobs import out_of
from .common import PAGE, Form, Kept, Position, attachment, go, in_form_words, router, show

NAME_COOKIE = "council_name"

_LEVELS = {"low": 0.25, "medium": 0.5, "high": 0.9}
_FILTERS: dict[str, Callable[[Any], Any]] = {
    "all": lambda row: True,
    "review": lambda row: row["needs_review"],
    "ruled": lambda row: bool(row["ruling"]),
    "failed": lambda row: row["status"] == "failed",
}
_ORDERS: dict[str, Callable[[Any], Any]] = {
    "sheet": lambda row: 0,
    "confidence": lambda row: _LEVELS.get(str(row["confidence"]).lower(), row["confidence"] or 0),
    "answer": lambda row: str(row["final"] or ""),
    "cost": lambda row: -(row["cost_usd"] or 0),
}
_SHOWN = ("decision_id", "run_id", "status", "panel", "sample", "final", "ruling", "ruled_by", "expected", "correct")


async def _rows(manager: RunManager, batch_id: str) -> list[dict[str, Any]]:
    """The rows of the results file, without their long parts."""
    rows: list[dict[str, Any]] = []
    async for line in batch_rows(batch_id, **manager.options):
        brief = review.summary(line)
        own = {"about": line.get("about") or line["question"][:200], "option": line.get("option") or line.get("answer")}
        own |= {"cost_usd": line["usage"]["cost_usd"], "reason": str(brief["reason"] or "")[:300], "place": len(rows)}
        rows.append({name: line[name] for name in (*_SHOWN, "needs_review", "review_cause")} | brief | own)
    return rows


@router.get("/batches")
async def all_batches(manager: Manager) -> Response:
    return show("batches", "Batches", batches=await list_batches(**manager.options))


@router.get("/batches/{name}")
async def batch(
    name: str,
    manager: Manager,
    drafts: Kept,
    after: Position = 0,
    only: str = "all",
    order: str = "sheet",
    search: str = "",
) -> Response:
    info = await batch_info(name, **manager.options)
    rows, draft = await _rows(manager, info.batch_id), drafts.of_batch(info.batch_id)
    counts = {key: sum(map(test, rows)) for key, test in _FILTERS.items()}
    answers = Counter(str(row["final"])[:40] for row in rows if row["final"]).most_common(6)
    words = search.casefold().split()
    found = [row for row in rows if _FILTERS.get(only, bool)(row) and _matches(row, words)]
    found.sort(key=_ORDERS.get(order, _ORDERS["sheet"]))
    query = {"only": only, "order": order, "search": search}
    paging = {"offset": after, "size": PAGE, "more": bool(found[after + PAGE :]), "query": query, "name": "after"}
    is_running = _is_running(info, draft)
    about: dict[str, Any] = {"batch": info, "draft": draft, "counts": counts, "answers": answers, "running": is_running}
    cause = in_form_words(info.cause or (draft and draft.get("_error")) or "", drafts)
    return show(
        "batch", info.title, rows=found[after : after + PAGE], found=len(found), paging=paging, cause=cause, **about
    )


def _is_running(info: BatchInfo, draft: Draft | None) -> bool:
    return info.status == "running" or bool(draft and draft.get("_wanted") and info.status != "cancelled")


def _matches(row: dict[str, Any], words: list[str]) -> bool:
    text = " ".join(str(row[name] or "") for name in ("about", "decision_id", "final", "reason", "review_cause"))
    return all(word in text.casefold() for word in words)


@router.get("/batches/{name}/live")
async def progress(name: str, manager: Manager, drafts: Kept) -> Response:
    info = await batch_info(name, **manager.options)
    draft = drafts.of_batch(info.batch_id)
    return show("batch_live", "", batch=info, running=_is_running(info, draft))


@router.post("/batches/{name}/cancel")
async def cancel(name: str, manager: Manager) -> Response:
    return go(f"/batches/{(await cancel_batch(name, **manager.options)).batch_id}")


@router.get("/batches/{name}/download")
async def download(name: str, manager: Manager, drafts: Kept) -> Response:
    info = await batch_info(name, **manager.options)
    if (draft := drafts.of_batch(info.batch_id)) and draft.get("_batch") == info.batch_id and out_of(draft).is_file():
        with suppress(RunBusyError):  # A running batch renews the file itself.
            await rule(out_of(draft), **manager.options)
        return Response(out_of(draft).read_bytes(), headers=attachment(out_of(draft).name))
    with TemporaryDirectory() as folder:
        await export_batch(info.batch_id, out := Path(folder, "results.xlsx"), **manager.options)
        return Response(out.read_bytes(), headers=attachment(f"{Path(info.title).stem}-{info.batch_id}.xlsx"))


@router.get("/batches/{name}/review")
async def queue(
    name: str, manager: Manager, http: Http, after: Position = 0, row: str = "", told: Literal["", "clash"] = ""
) -> Response:
    """The first row from `after` on that needs review, or the one that is named."""
    info = await batch_info(name, **manager.options)
    chosen: dict[str, Any] | None = None
    left = place = 0
    async with aclosing(batch_rows(info.batch_id, **manager.options)) as lines:
        async for line in lines:
            left, place = left + line["needs_review"], place + 1
            if not chosen and (line["run_id"] == row if row else line["needs_review"] and place > after):
                chosen = line | {"place": place}
    about: dict[str, Any] = {"batch": info, "left": left, "row": chosen, "clash": told == "clash"}
    if chosen:
        packet = packet_of(await manager.store.load(chosen["run_id"]))
        about |= {"items": list(packet.parts.values()) if packet else [], "summary": review.summary(chosen)}
    return show("review", f"Review {info.title}", who=unquote(http.cookies.get(NAME_COOKIE, "")), **about)


@router.post("/batches/{name}/review")
async def give_ruling(name: str, form: Form, manager: Manager, http: Http) -> Response:
    batch_id, fields = (await batch_info(name, **manager.options)).batch_id, {k: str(v) for k, v in form.items()}
    who = " ".join(fields.get("who", "").split())[:80]
    query = {"after": fields.get("place", "0")}
    try:
        async with http.app.state.ruling:
            given = fields.get("row", ""), fields.get("ruling", "")
            await rule(
                batch_id, *given, by=who or "someone on the web", replaces=fields.get("seen", ""), **manager.options
            )
    except ConflictError:
        query = {"row": fields["row"], "told": "clash"}
    response = go(f"/batches/{batch_id}/review?{urlencode(query)}")
    response.set_cookie(NAME_COOKIE, quote(who), max_age=365 * 24 * 3600, httponly=True, samesite="lax")
    return response


@router.get("/compare")
async def compared(manager: Manager, batch: Annotated[list[str] | None, Query()] = None) -> Response:
    if not batch:
        raise InputError("Tick one batch or more to compare.")
    # By id, since `compare` would take any other name for a file's.
    ids = [(await batch_info(name, **manager.options)).batch_id for name in batch]
    blocks = comparison.with_plots(await compare(ids, **manager.options))
    return show("document", "Comparison", blocks=list(blocks))
