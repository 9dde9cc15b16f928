"""Batches that the web app runs in the background. The next server takes up those that a killed one left."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio

from ..api.batch import run_batch
from ..batch.result import Progress
from ..engine.events import LOGGER
from ..errors import CouncilError
from .drafts import Draft, Drafts
from .run_manager import RunManager

TRIAL_ROWS = 10


def out_of(draft: Draft) -> Path:
    sheet = Path(draft.get("sheet"))
    return draft.folder / f"{sheet.stem}-decided{sheet.suffix.lower()}"


class SheetJobs:
    def __init__(self, manager: RunManager, drafts: Drafts, arguments: Callable[[Draft], dict[str, Any]]) -> None:
        self._manager, self._drafts, self._arguments = manager, drafts, arguments
        self._running: dict[str, anyio.Event] = {}

    async def start(self, draft: Draft, rows: str) -> None:
        """Run the `trial` rows or `all`. It returns once the batch is stored, or has been refused."""
        if draft.id not in self._running:
            self._running[draft.id] = anyio.Event()
            draft.set(_wanted=[rows], _error=[])
            self._manager.group.start_soon(self._run, draft.id, rows)
        await self._running[draft.id].wait()

    async def recover(self) -> None:
        for draft in self._drafts.all():
            if (rows := draft.get("_wanted")) and draft.id not in self._running:
                self._running[draft.id] = anyio.Event()
                self._manager.group.start_soon(self._run, draft.id, rows)

    def is_running(self, draft: Draft) -> bool:
        return draft.id in self._running

    async def _run(self, name: str, rows: str) -> None:
        draft, begun, error = self._drafts.load(name), self._running[name], ""

        def note(batch_id: str) -> None:
            if not begun.is_set():
                self._drafts.load(name).set(_batch=list(dict.fromkeys([batch_id, *draft.all("_batch")])))
                begun.set()

        def hear(now: Progress) -> None:
            note(now.batch_id)

        try:
            given: Any = self._arguments(draft) | {"limit": TRIAL_ROWS if rows == "trial" else None}
            note(
                (
                    await run_batch(draft.files / draft.get("sheet"), out=out_of(draft), on_progress=hear, **given)
                ).batch_id
            )
        except Exception as fault:  # One batch's fault must not end the server.
            if not isinstance(fault, CouncilError):
                LOGGER.exception("The batch of %s broke.", name)
            error = str(fault)
        self._drafts.load(name).set(_wanted=[], _error=[error])
        del self._running[name]
        begun.set()
