"""Writing rows as JSON Lines, CSV or xlsx. The file appears whole or not at all, and text stays text."""

import csv
import io
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import unwritable
from . import tables
from .streams import JSON_LINES

SUFFIXES = (*JSON_LINES, *tables.SUFFIXES)
LONGEST_CELL = 32_000

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_BREAKS = re.compile("[\x7f-\x9f\u2028\u2029]")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in tables.SUFFIXES


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft, which then takes the file's place."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".council-", dir=path.parent) as folder:
            yield (draft := Path(folder, f"draft{path.suffix.lower()}"))
            with draft.open("ab") as file:
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        raise unwritable(
            error, f"{path}: cannot be written ({error.strerror}). The results are safe in the store."
        ) from None


def write_rows(path: Path, rows: Iterable[Sequence[Any]], *, header_row: int = 1, separator: str = "") -> None:
    """Write rows of `cell` values as CSV, TSV or xlsx."""
    if path.suffix == ".xlsx":
        _workbook(path, rows, header_row)
    else:
        _delimited(path, rows, header_row, separator or ("\t" if path.suffix == ".tsv" else ","))


def as_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_escaped(cell(row.get(name))) for name in columns] for row in rows)])
    return text.getvalue()


def json_line(row: Mapping[str, Any]) -> str:
    # These characters are escaped, since some readers treat them as line ends.
    return _BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(row, ensure_ascii=False)) + "\n"


def _delimited(path: Path, rows: Iterable[Sequence[Any]], header_row: int, separator: str) -> None:
    body, is_ascii = path.with_name("body"), True
    with body.open("w", encoding="utf-8", newline="") as file:
        head = csv.writer(file, delimiter=separator)
        data = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
        for number, row in enumerate(rows, 1):
            is_ascii = is_ascii and all(str(each).isascii() for each in row)
            (head if number <= header_row else data).writerow(map(_escaped, row))
    with path.open("wb") as whole, body.open("rb") as rest:
        whole.write(b"" if is_ascii else b"\xef\xbb\xbf")  # Excel needs this mark to read UTF-8
        shutil.copyfileobj(rest, whole)


def _workbook(path: Path, rows: Iterable[Sequence[Any]], header_row: int) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = f"A{header_row + 1}"

    def typed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, fitted(value))
        text.data_type = "s"
        return text if value else None

    try:
        for row in rows:
            sheet.append(list(map(typed, row)))
    finally:
        book.save(path)


def fitted(value: Any) -> Any:
    is_long = isinstance(value, str) and len(value) > LONGEST_CELL
    return f"{value[:LONGEST_CELL]} [cut to fit a cell]" if is_long else value


def cell(value: Any) -> Any:
    text = "; ".join(map(str, value)) if isinstance(value, list | tuple) else value
    text = json.dumps(text, ensure_ascii=False) if isinstance(text, dict) else text
    return (
        _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text) if isinstance(text, str) else text
    )


def _escaped(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    is_risky = isinstance(value, str) and re.match(r"\s*[=+\-@]|\t", value)
    return f"'{value}" if is_risky and not re.fullmatch(r"[+-]?[\d.,]*%?", value) else value
