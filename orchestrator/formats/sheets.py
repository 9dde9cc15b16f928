"""Writing rows as JSON Lines, CSV or xlsx. The file appears whole or not at all, and text stays text."""

import csv
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import InputError

SUFFIXES = (".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
LONGEST_CELL = 32_000

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_BREAKS = re.compile("[\x7f-\x9f\u2028\u2029]")

Write = Callable[[Mapping[str, Any]], object]


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".xlsx")


@contextmanager
def writing(path: Path, columns: Sequence[str] = ()) -> Iterator[Write]:
    """Yield a function that writes one row. A table gets only `columns`, and JSON Lines gets the whole row."""
    suffix = path.suffix.lower()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".council-", dir=path.parent) as folder:
            draft = Path(folder, f"draft{suffix}")
            with (_workbook if suffix == ".xlsx" else _delimited if is_table(path) else _lines)(
                draft, columns
            ) as write:
                yield write
            with draft.open("ab") as file:
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). The results are safe in the store.") from None


def as_csv(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_escaped(_cell(row.get(name))) for name in columns] for row in rows)])
    return text.getvalue()


@contextmanager
def _lines(path: Path, _columns: Sequence[str]) -> Iterator[Write]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        # These characters are escaped, since some readers treat them as line ends.
        yield lambda row: file.write(
            _BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(row, ensure_ascii=False)) + "\n"
        )


@contextmanager
def _delimited(path: Path, columns: Sequence[str]) -> Iterator[Write]:
    body, is_ascii = path.with_name("body"), True
    with body.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",", quoting=csv.QUOTE_NONNUMERIC)

        def write(row: Mapping[str, Any]) -> None:
            nonlocal is_ascii
            cells = [_escaped(_cell(row.get(column))) for column in columns]
            is_ascii = is_ascii and all(str(cell).isascii() for cell in cells)
            writer.writerow(cells)

        file.write(writer.dialect.delimiter.join(columns) + "\r\n")
        yield write
    with path.open("wb") as whole, body.open("rb") as rest:
        whole.write(b"" if is_ascii else b"\xef\xbb\xbf")  # Excel needs this mark to read UTF-8
        shutil.copyfileobj(rest, whole)


@contextmanager
def _workbook(path: Path, columns: Sequence[str]) -> Iterator[Write]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    sheet.freeze_panes = "A2"

    def typed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(
            sheet, value if len(value) <= LONGEST_CELL else f"{value[:LONGEST_CELL]} [cut to fit a cell]"
        )
        cell.data_type = "s"
        return cell

    sheet.append(list(columns))
    try:
        yield lambda row: sheet.append([typed(_cell(row.get(column))) for column in columns])
    finally:
        book.save(path)


def _cell(value: Any) -> Any:
    text = "; ".join(map(str, value)) if isinstance(value, list | tuple) else value
    text = json.dumps(text, ensure_ascii=False) if isinstance(text, dict) else text
    return (
        _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text) if isinstance(text, str) else text
    )


def _escaped(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]|\t", value) else value
