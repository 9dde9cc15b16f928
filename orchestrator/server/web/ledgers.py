"""The ledgers' pages."""

import re
from functools import partial

from fastapi.responses import PlainTextResponse, Response

from ...api.ledger import ledger_show
from ...protocols.revision import report as revision
from ...reports.markdown import to_markdown
from ...store import ledger
from ..routes import Manager
from .common import PAGE, Position, attachment, router, show


@router.get("/ledgers")
async def ledgers(manager: Manager, offset: Position = 0) -> Response:
    listed, rows = await manager.store.database.read(ledger.implementations), []
    for name, total, closed in listed[offset : offset + PAGE]:
        run = await manager.store.database.read(partial(ledger.run_of, implementation=name))
        outcome = (await ledger_show(name, **manager.options)).outcome
        rows.append({"name": name, "total": total, "open": total - closed, "run": run, "outcome": outcome})
    paging = {"offset": offset, "size": PAGE, "more": bool(listed[offset + PAGE :]), "query": {}}
    return show("ledgers", "Ledgers", ledgers=rows, paging=paging)


@router.get("/ledger")
async def one_ledger(name: str, manager: Manager, download: bool = False) -> Response:
    blocks = list(revision.ledger(await ledger_show(name, **manager.options)))
    if download:
        return PlainTextResponse(
            to_markdown(blocks), headers=attachment(re.sub(r"[^\w-]+", "-", f"ledger-{name}") + ".md")
        )
    run = await manager.store.database.read(partial(ledger.run_of, implementation=name))
    return show("ledger", name, name=name, run=run, blocks=blocks)
