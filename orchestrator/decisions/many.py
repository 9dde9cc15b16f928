"""The decisions of a batch, streamed from a file or a folder."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..formats import streams, tables
from ..formats.documents import SYNTAXES, read_document
from ..formats.validation import validate
from . import rows
from .decision import Decision
from .fields import plain_key
from .readers import read_decision

_JSON_LINES = (".jsonl", ".ndjson")
_DECISION_FILES = (*SYNTAXES, ".md", ".markdown", ".txt")
_NEVER_DECISIONS = ("readme", "index", "license", "council", "template", "adr-template")

Placed = tuple[str, Decision]
"""A decision's location, for error messages, and the decision."""


def read_decisions(path: Path, *, without: Collection[Path] = ()) -> Iterator[Placed]:
    if path.is_dir():
        yield from _folder(path, {each.resolve() for each in without})
        return
    folder = path.parent.resolve()
    for where, data, ignored in _records(path):
        notices = [f"These columns are no part of a decision, and seats do not see them: {', '.join(ignored)}."]
        yield where, validate(Decision, data, where).with_origin(folder=folder, notices=notices if ignored else ())


def _records(path: Path) -> Iterator[tuple[str, Any, Sequence[str]]]:
    suffix = path.suffix.lower()
    if suffix in _JSON_LINES:
        for where, data in streams.json_lines(path):
            yield where, data, ()
    elif suffix in tables.SUFFIXES:
        for where, cells in tables.read_table(path, _is_header, "a column named question"):
            try:
                data, ignored = rows.as_data(cells, path.parent)
            except InputError as error:
                raise InputError(f"{where}: {error}") from None
            yield where, data, ignored
    elif suffix in SYNTAXES:
        whole = read_document(path)
        listed = whole.get("decisions", [whole]) if isinstance(whole, Mapping) else whole
        for number, each in enumerate(listed if isinstance(listed, list) else [listed], 1):
            yield f"{path}, decision {number}", each, ()
    else:
        streams.require_file(path)
        raise InputError(f"{path}: a batch is a folder, or a file ending in .jsonl, .csv, .tsv, .xlsx, .json or .yaml.")


def _is_header(cells: Sequence[str]) -> bool:
    return any(plain_key(cell).strip(":*") == "question" for cell in cells)


def _folder(folder: Path, without: set[Path]) -> Iterator[Placed]:
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in _DECISION_FILES and path.is_file()
        if not path.name.startswith(".") and path.stem.casefold() not in _NEVER_DECISIONS
    ]
    # A file that a decision cites is its evidence, and no decision itself.
    for path in (path for path in files if path.suffix.lower() in SYNTAXES):
        with suppress(InputError):
            decision = read_decision(path)
            cited = [*(item.file for item in decision.evidence), *(item.path for item in decision.sources)]
            without |= {(folder / name).resolve() for name in cited if name and name.isprintable()} - {path.resolve()}
    yield from ((str(path), read_decision(path)) for path in files if path.resolve() not in without)
