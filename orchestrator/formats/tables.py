"""Rows of CSV, TSV and xlsx files as people save them, streamed. Every cell stays the text that was typed."""

import csv
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import streams

SUFFIXES = (".csv", ".tsv", ".xlsx")
LINES_ABOVE_HEADER = 50

Rows = Iterator[tuple[int, list[str]]]
IsHeader = Callable[[Sequence[str]], bool]


def read_table(path: Path, is_header: IsHeader, wanted: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each row's place, and its cells that are not blank with their headers. `wanted` describes the header row."""
    rows = _sheet(path, is_header) if path.suffix.lower() == ".xlsx" else _delimited(path, is_header)
    header = next((cells for _, cells in islice(rows, LINES_ABOVE_HEADER) if is_header(cells)), None)
    if header is None:
        raise InputError(f"{path}: no header row was found. Add one with {wanted}.")
    header = [cell.strip() for cell in header]
    for number, cells in rows:
        filled = [(index, cell) for index, cell in enumerate(cells) if cell.strip()]
        if not filled or [cell.strip() for cell in cells] == header:
            continue
        where = f"{path}, row {number}"
        # A first column with no header is an index, as pandas and R write one.
        if strays := [cell for index, cell in filled if index and not (index < len(header) and header[index])]:
            raise InputError(
                f"{where}: the cell {strays[0][:40]!r} stands under no header. "
                "Name its column, or put quotes around a cell that holds the separator."
            )
        yield where, [(header[index], cell) for index, cell in filled if header[index]]


def _delimited(path: Path, is_header: IsHeader) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), streams.MAX_LINE))
    lines = streams.lines(path)
    top = list(islice(lines, LINES_ABOVE_HEADER))
    headers = [(line, each) for line in top for each in ",;\t|" if is_header(_split(line, each))]
    line, delimiter = max(headers, key=lambda pair: len(_split(*pair)), default=("", ","))
    above = top.index(line) if headers else 0
    # With one column there is no separator, and a spreadsheet may have left commas unquoted.
    delimiter = delimiter if len(_split(line, delimiter)) > 1 else "\x1f"
    reader = csv.reader(chain(top[above:], lines), delimiter=delimiter, strict=True, skipinitialspace=True)
    number = above
    try:
        for number, cells in enumerate(reader, above + 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: its quotes do not pair up ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])


def _sheet(path: Path, is_header: IsHeader) -> Rows:
    from openpyxl import load_workbook

    streams.require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            values, formulas = (load_workbook(path, read_only=True, data_only=each) for each in (True, False))
        with closing(values), closing(formulas):
            for sheet in (*values, *formulas):
                sheet.reset_dimensions()  # some programs write a wrong size
            tops = {sheet.title: islice(sheet.iter_rows(), LINES_ABOVE_HEADER) for sheet in values}
            fit = [name for name, rows in tops.items() if any(is_header(list(map(_shown, row))) for row in rows)]
            if len(fit) > 1:
                raise InputError(f"{path}: the sheets {', '.join(fit)} could each be meant. Save one as its own file.")
            pairs = zip(values[fit[0]].iter_rows(), formulas[fit[0]].iter_rows(), strict=True) if fit else ()
            for number, (row, written) in enumerate(pairs, 1):
                for cell, formula in zip(row, written, strict=True):
                    if cell.data_type == "e" or (
                        formula.data_type == "f" and (cell.value, cell.data_type) == (None, "n")
                    ):
                        raise InputError(
                            f"{path}, row {number}: the formula in {formula.coordinate} has no value. "
                            "Open the file in a spreadsheet, mend it, and save it."
                        )
                yield number, list(map(_shown, row))
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise InputError(
            f"{path}: this is no xlsx file that can be read ({error}). Save it again, or as CSV."
        ) from None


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
