"""Rows of CSV, TSV and xlsx files as people save them, streamed. Every cell stays the text that was typed."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from . import streams

SUFFIXES = (".csv", ".tsv", ".xlsx")
LINES_ABOVE_HEADER = 50
NO_SEPARATOR = "\x1f"
"""For one column, in which a spreadsheet may have left commas unquoted."""

Rows = Iterator[tuple[int, list[str]]]
Top = list[tuple[int, list[str]]]
IsHeader = Callable[[Sequence[str]], bool]


class NoValue(str):
    """A formula that no spreadsheet has worked out. Its text is the cell's address, so that it is not blank."""

    __slots__ = ()


class ErrorValue(str):
    """What a spreadsheet shows for a formula that failed, such as #N/A."""

    __slots__ = ()


@dataclass(frozen=True)
class Table:
    path: Path
    part: str
    """A workbook's sheet, or a text file's separator."""
    header_row: int
    """Counted from 1. It is 0 where there is none, and the columns are then named 1, 2, ..."""
    header: Sequence[str]

    def rows(self) -> Rows:
        """Every row, also the header and what stands above it."""
        return _sheet(self.path, self.part) if is_workbook(self.path) else _delimited(self)

    def records(self) -> Iterator[tuple[int, list[tuple[str, str]]]]:
        """Each data row's number, and its cells that are not blank with their headers."""
        header = self.header
        for number, cells in self.rows():
            filled = [(index, cell) for index, cell in enumerate(cells) if cell.strip()]
            if number <= self.header_row or not filled or [cell.strip() for cell in cells] == header:
                continue
            # A first column with no header is an index, as pandas and R write one.
            if strays := [cell for index, cell in filled if index and not (index < len(header) and header[index])]:
                raise InputError(
                    f"{self.where(number)}: the cell {strays[0][:40]!r} stands under no header. "
                    "Name its column, or put quotes around a cell that holds the separator."
                )
            yield number, [(header[index], cell) for index, cell in filled if header[index]]

    def where(self, number: int) -> str:
        return f"{self.path}, row {number}"


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def read_table(path: Path, is_header: IsHeader, wanted: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each row's place and cells. `wanted` describes the header row."""
    if (table := find_table(path, is_header)) is None:
        raise InputError(f"{path}: no header row was found. Add one with {wanted}.")
    for number, cells in table.records():
        require_values(cells, table.where(number), NoValue | ErrorValue)
        yield table.where(number), cells


def require_values(cells: Iterable[tuple[str, str]], where: str, lacking: Any = NoValue) -> None:
    for column, cell in cells:
        if not isinstance(cell, lacking):
            continue
        place = f"in {cell}" if isinstance(cell, NoValue) else f"under {column!r}"
        raise InputError(
            f"{where}: the formula {place} has no value. Open the file in a spreadsheet, mend it, and save it."
        )


def find_table(path: Path, is_header: IsHeader, sheet: str | None = None) -> Table | None:
    found = [
        Table(path, part, *header)
        for part, top in tops(path, sheet).items()
        if (header := next(((n, [cell.strip() for cell in cells]) for n, cells in top if is_header(cells)), None))
    ]
    if is_workbook(path) and len(found) > 1:
        raise several_sheets(path, [table.part for table in found])
    return max(found, key=lambda table: (len(table.header), table.part == NO_SEPARATOR), default=None)


def several_sheets(path: Path, names: Sequence[str]) -> InputError:
    return InputError(
        f"{path}: the sheets {', '.join(names)} could each be meant. Name one with --sheet, or save it alone."
    )


def tops(path: Path, sheet: str | None = None) -> dict[str, Top]:
    """The first rows of each sheet. For a text file, the row that begins at each line, under each separator."""
    if is_workbook(path):
        with opened(path, path) as (values, _):
            names = [each.title for each in values if sheet is None or each.title.casefold() == sheet.casefold()]
            if not names:
                raise InputError(f"{path}: there is no sheet {sheet!r}, only {', '.join(values.sheetnames)}.")
            rows = {name: islice(values[name].iter_rows(), LINES_ABOVE_HEADER) for name in names}
            return {name: [(n, list(map(_shown, row))) for n, row in enumerate(top, 1)] for name, top in rows.items()}
    top = [line[:100_000] for line in islice(streams.lines(path), LINES_ABOVE_HEADER)]
    return {each: [(at + 1, _split(top[at:], each)) for at in range(len(top))] for each in f",;\t|{NO_SEPARATOR}"}


def _delimited(table: Table) -> Rows:
    lines, number = streams.lines(table.path), 0
    for number, line in enumerate(islice(lines, max(table.header_row - 1, 0)), 1):
        yield number, _split([line], table.part)
    reader, above = csv.reader(lines, delimiter=table.part, strict=True, skipinitialspace=True), number
    try:
        for number, cells in enumerate(reader, above + 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{table.where(number + 1)}: its quotes do not pair up ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _split(lines: Sequence[str], delimiter: str) -> list[str]:
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_LINE))
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])


@contextmanager
def opened(file: Path | IO[bytes], where: Path | str) -> Iterator[tuple[Any, Any]]:
    """The workbook twice: with its formulas' values, and with the formulas."""
    from openpyxl import load_workbook

    if isinstance(file, Path):
        streams.require_file(file)
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            values, formulas = (load_workbook(file, read_only=True, data_only=each) for each in (True, False))
        with closing(values), closing(formulas):
            for sheet in (*values, *formulas):
                sheet.reset_dimensions()  # some programs write a wrong size
            yield values, formulas
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise InputError(
            f"{where}: this is no xlsx file that can be read ({error}). Save it again, or as CSV."
        ) from None


def _sheet(path: Path, name: str) -> Rows:
    with opened(path, path) as (values, formulas):
        for number, rows in enumerate(zip(values[name].iter_rows(), formulas[name].iter_rows(), strict=True), 1):
            yield number, list(map(cell_text, *rows))


def cell_text(cell: Any, written: Any) -> str:
    """`cell` has the value that was saved, and `written` is the same cell with its formula."""
    if written.data_type == "f" and (cell.value, cell.data_type) == (None, "n"):
        return NoValue(written.coordinate)
    return ErrorValue(cell.value) if cell.data_type == "e" else _shown(cell)


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if re.fullmatch(r"0+(\.0+)?%", cell.number_format):
            return f"{value * 100:.15g}%"
        width = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return f"{int(value):0{width}}" if value == int(value) else f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value).replace("_x000D_", "").replace("\r\n", "\n")
