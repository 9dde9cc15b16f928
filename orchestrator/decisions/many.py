"""The decisions of a batch, streamed from a file or a folder."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from ..errors import InputError
from ..formats import streams, tables
from ..formats.documents import SYNTAXES, read_document
from ..formats.validation import validate
from . import rows
from .datasets import mapping_for
from .decision import Decision
from .evidence_flags import split_lines
from .fields import plain_key
from .readers import read_decision

_DECISION_FILES = (*SYNTAXES, ".md", ".markdown", ".txt")
_NEVER_DECISIONS = ("readme", "index", "license", "council", "template", "adr-template")
_WANTED = (
    "a column named question. For a sheet of your own, give --question. For a data set with no header row, "
    "count its columns, as in --map question=1 --map options=2,3,4,5 --map expected=6"
)

Placed = tuple[str, Decision]
"""A decision's location, for error messages, and the decision."""


class Entry(NamedTuple):
    where: str
    decision: Decision
    number: int = 0
    """Its row in the user's table."""
    name: str = ""
    """Its id, if the decision has none."""


def read_decisions(path: Path) -> Iterator[Placed]:
    if path.is_dir():
        yield from ((str(file), read_decision(file)) for file in folder_files(path, ())[0])
        return
    folder = path.parent.resolve()
    for where, data, ignored in _records(path):
        notices = [f"These columns are no part of a decision, and seats do not see them: {', '.join(ignored)}."]
        yield where, validate(Decision, data, where).with_origin(folder=folder, notices=notices if ignored else ())


def documents(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line of JSON Lines, or each item of a JSON or YAML list."""
    suffix = path.suffix.lower()
    if suffix in streams.JSON_LINES:
        yield from streams.json_lines(path)
    elif suffix in SYNTAXES:
        whole = read_document(path)
        listed = whole.get("decisions", whole.get("examples", [whole])) if isinstance(whole, Mapping) else whole
        for number, each in enumerate(listed if isinstance(listed, list) else [listed], 1):
            yield f"{path}, decision {number}", each
    else:
        streams.require_file(path)
        raise InputError(f"{path}: a batch is a folder, or a file ending in .jsonl, .csv, .tsv, .xlsx, .json or .yaml.")


def _records(path: Path) -> Iterator[tuple[str, Any, Sequence[str]]]:
    if path.suffix.lower() not in tables.SUFFIXES:
        for where, data in documents(path):
            if isinstance(data, dict) and (flags := mapping_for(list(map(str, data)))):
                raise _data_set(where, flags)
            yield where, data, ()
        return
    for where, cells in tables.read_table(path, _is_header, _WANTED):
        columns = [name for name, _ in cells]
        flags = mapping_for(columns)
        has_options = any(plain_key(name).startswith("option") for name in columns)
        if any(flag.startswith("options") for flag in flags) and not has_options:
            raise _data_set(where, flags)
        try:
            data, ignored = rows.as_data(cells, path.parent)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        yield where, data, ignored


def _data_set(where: str, flags: Sequence[str]) -> InputError:
    return InputError(
        f"{where}: this looks like a data set. Read it with {' '.join(f'--map {quote(f)}' for f in flags)}"
    )


def _is_header(cells: Sequence[str]) -> bool:
    return any(plain_key(cell).strip(":*") == "question" for cell in cells)


def folder_files(folder: Path, ours: Collection[Path]) -> tuple[list[Path], list[Path]]:
    """A folder's decisions, and whatever else it holds that is not hidden, cited by a decision, or one of `ours`."""
    listed = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    files = [
        path
        for path in listed
        if path.suffix.lower() in _DECISION_FILES and path.is_file() and path.stem.casefold() not in _NEVER_DECISIONS
    ]
    without = {each.resolve() for each in ours}
    # A file that a decision cites is its evidence, and no decision itself.
    for path in (path for path in files if path.suffix.lower() in SYNTAXES):
        with suppress(InputError):
            decision = read_decision(path)
            cited = [*(item.file for item in decision.evidence), *(item.path for item in decision.sources)]
            names = (split_lines(name, folder)[0] for name in cited if name and name.isprintable())
            without |= {(folder / name).resolve() for name in names} - {path.resolve()}
    others = sorted(set(listed) - set(files))
    return [each for each in files if each.resolve() not in without], [e for e in others if e.resolve() not in without]
