"""The output file. It is rewritten as a batch goes on, and nothing that a person did to it is destroyed."""

import getpass
import hashlib
import json
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import anyio
from filelock import FileLock, Timeout

from ..decisions.layout import KEY_COLUMN, PREFIX
from ..engine.results import Disclosure
from ..errors import InputError, RunBusyError, unwritable
from ..formats import sheets, streams, tables
from ..formats.tables import Table
from ..protocols.registry import installed
from ..store import rulings
from ..store.batches import Batch
from ..store.rulings import Ruling
from .out_table import FIRST, LAST, Results, Shape
from .review import Line
from .row_marks import Mark, check, ruling_check
from .scratch import Scratch

_CURE = "Name another --out, or move the file."


class EditedError(InputError):
    """The file cannot be rewritten without loss."""


def check_out(out: Path, source: Path | None) -> None:
    if out.suffix.lower() not in sheets.SUFFIXES:
        raise InputError(f"--out {out}: end its name with .jsonl, .csv, .tsv or .xlsx.")
    is_source = source and source.exists() and out.exists() and out.samefile(source)
    if out.is_symlink() or is_source or (out.exists() and not out.is_file()):
        raise InputError(f"--out {out}: it is the input, a link or a folder. Name a plain file to write.")


@contextmanager
def held(out: Path) -> Iterator[None]:
    """Keep other commands from writing to it."""
    lock = FileLock(name := out.with_name(f".{out.name}.lock"), timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise RunBusyError(f"--out {out}: a batch that writes it is going already. Wait, or stop it.") from None
    except OSError as error:
        raise unwritable(error, f"{out}: cannot be written ({error.strerror}).") from None
    try:
        yield
    finally:
        name.unlink(missing_ok=True)
        lock.release()


def file_digest(path: Path) -> str:
    """It is empty for a file that is missing or empty."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() if path.stat().st_size else ""
    return ""


def this_user() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"


@dataclass
class OutFile:
    path: Path
    batch: Batch
    scope: str
    shape: Shape
    source: tuple[Table, Scratch] | None = None
    """A copy of the user's table, and the id of each of its rows."""
    who: str = field(default_factory=this_user)
    taken: int = 0
    notices: list[Disclosure] = field(default_factory=list)
    _digest: str | None = None
    """Of the file when it was last read or written."""
    _is_edited: bool = False
    _kept: Table | None = None
    """The file, if it must be updated and not made anew."""

    async def take_in(self) -> None:
        """Store the rulings that were typed into it. Raise if it has an edit that could not be kept."""
        if self._digest == (now := await anyio.to_thread.run_sync(file_digest, self.path)):
            return
        written = await rulings.written_to(self.batch.store, str(self.path.resolve()))
        self._is_edited, self._kept = bool(now) and now not in written.get("digests", ()), None
        table = await anyio.to_thread.run_sync(self._marked_table) if now and sheets.is_table(self.path) else None
        if table:
            earlier = Shape(**written["shape"]) if written else self.shape
            known = await rulings.latest(self.batch.store, self.scope)
            typed, stamps, fault = await anyio.to_thread.run_sync(_read_marks, table, earlier, known)
            await rulings.record(self.batch.store, self.scope, typed, self.who)
            self.taken += len(typed)
            if self._is_edited and fault:
                raise EditedError(
                    f"{fault} Rulings go in the column `ruling`, and are stored. Undo it, or name another --out."
                )
            is_in_step = stamps <= {self.shape.stamp} and earlier.headers == self.shape.headers
            if is_in_step and (self._is_edited or (self.shape.beside and not self.source)):
                self._kept = table
            elif added := [n for n in table.header if n and n not in (*earlier.headers, *earlier.beside)]:
                raise EditedError(
                    f"--out {self.path}: the input or the flags have changed, so it would be made anew and lose its "
                    f"column {added[0]!r}. Its rulings are stored. {_CURE}"
                )
        elif self._is_edited and written:
            raise EditedError(f"--out {self.path}: it has changed since it was written, and would be replaced. {_CURE}")
        elif self._is_edited and not _is_earlier_output(self.path):
            raise EditedError(f"--out {self.path}: it exists, and holds something other than results. {_CURE}")
        self._digest, self._is_edited = now, self._is_edited and table is not None

    async def write(self, lines: AsyncIterator[Line]) -> bool:
        """Returns False, with the file untouched, if someone saved it in the meantime."""
        store, in_place = self.batch.store, self._kept
        with suppress(_SavedMeanwhileError), sheets.replacing(self.path) as draft:
            if sheets.is_table(self.path):
                with closing(Results(self.shape, await rulings.latest(store, self.scope))) as results:
                    async for line in lines:
                        results.add(line)
                    await anyio.to_thread.run_sync(self._fill, results, draft)
            else:
                with draft.open("w", encoding="utf-8", newline="\n") as file:
                    async for line in lines:
                        file.write(sheets.json_line(line))
            new = await anyio.to_thread.run_sync(file_digest, draft)
            # The old digest is kept too, in case of a kill before the rename. A file with edits in it has none.
            digests = [] if in_place and self._is_edited else [new, *[self._digest] * (not self._is_edited)]
            note = {"digests": digests, "shape": self.shape.model_dump()}
            await store.database.write(
                partial(rulings.note_written, path=str(self.path.resolve()), batch_id=self.batch.id, body=note)
            )
            if file_digest(self.path) != self._digest:
                raise _SavedMeanwhileError
            if self._is_edited and not in_place:
                self._set_aside()
            self._digest, self._is_edited = new, self._is_edited and bool(in_place)
            return True
        return False

    def _fill(self, results: Results, draft: Path) -> None:
        if self._kept:
            results.write_into(self._kept, draft)
        elif self.source:
            results.write_beside(*self.source, draft)
        else:
            results.write_alone(draft)

    def _set_aside(self) -> None:
        names = (self.path.with_stem(f"{self.path.stem}.edited-{number}") for number in count(1))
        shutil.copy2(self.path, copy := next(name for name in names if not name.exists()))
        message = (
            f"The input or the flags have changed, so {self.path} was made anew, with its rulings. "
            f"The file as you left it is {copy}."
        )
        self.notices.append(Disclosure(code="edited_copy", message=message))

    def _marked_table(self) -> Table | None:
        with suppress(InputError):
            return tables.find_table(self.path, lambda cells: any(c.removeprefix(PREFIX) == KEY_COLUMN for c in cells))
        return None


class _SavedMeanwhileError(Exception):
    pass


def _read_marks(table: Table, shape: Shape, known: dict[str, Ruling]) -> tuple[dict[str, Ruling], set[str], str]:
    """The rulings that are new, the rows' stamps, and the first edit of a cell of ours."""
    if lacking := [name for name in shape.headers if name not in table.header]:
        raise EditedError(f"--out {table.path}: its column {lacking[0]!r} is gone. Put it back. Or: {_CURE}")
    columns = [table.header.index(name) for name in shape.headers]
    typed: dict[str, Ruling] = {}
    stamps, fault = set(), ""
    for number, cells in table.rows():
        *values, key = (cells[column] if column < len(cells) else "" for column in columns)
        if not (mark := Mark.read(key)):
            continue
        stamps.add(mark.stamp)
        ruling = values.pop(shape.fields.index("ruling")).strip().removeprefix("'")
        if check(values) != mark.cells:
            fault = fault or f"{table.where(number)}: a cell that council writes was changed, and would be overwritten."
        is_new = ruling_check(ruling) != mark.ruling or (ruling and mark.row not in known)
        given = Ruling(ruling, mark.content)
        if not is_new or given[:2] == known.get(mark.row, ())[:2]:
            continue
        if typed.setdefault(mark.row, given).ruling != ruling:
            raise EditedError(f"{table.where(number)}: another row has a different ruling on this decision.")
    return typed, stamps, fault


def _is_earlier_output(out: Path) -> bool:
    """Whether it is results and no more, as another store or an earlier version wrote them."""
    try:
        if not sheets.is_table(out):
            first: Any = json.loads(next(streams.lines(out), ""))
            return {"format", "run_id", "decision_id", "protocol", "panel"} <= set(first)
        table = tables.find_table(out, lambda cells: {*FIRST, *LAST} <= set(cells))
    except (InputError, ValueError, TypeError):
        return False
    ours = {*FIRST, *LAST, "escalated", *(name for each in installed().values() for name in each.own_fields)}
    return table is not None and ours.issuperset(table.header)
