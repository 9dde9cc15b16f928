"""Setting cells in one sheet of a workbook. Only its XML is edited, so formats, charts and formulas' values stay."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree
from openpyxl.utils import coordinate_to_tuple, get_column_letter, range_boundaries

from .office import parsed, related
from .sheets import fitted
from .tables import Table

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"

Cells = Mapping[int, Any]
"""Values by column, counted from 0."""


def write_cells(table: Table, target: Path, added: Cells, cells_of: Callable[[int], Cells | None], end: int) -> None:
    """Copy the table's workbook to `target`, with `added` headers and the cells given for each row, up to row `end`."""
    with ZipFile(table.path) as source, ZipFile(target, "w", ZIP_DEFLATED) as copy:
        part = _sheet_part(source, table.part)
        edited = {part: parsed(source, part)}
        data, number = edited[part].find("{*}sheetData"), 0
        for row in data.iterfind("{*}row"):
            row.set("r", str(number := int(row.get("r", number + 1))))
            if number == table.header_row:
                _set(row, added, row[-1].get("s"))
            elif cells := cells_of(number):
                _set(row, cells)
        for later in range(number + 1, end + 1):
            _set(etree.SubElement(data, data[0].tag, r=str(later)), cells_of(later) or {})
        if added:
            edited |= {name: parsed(source, name) for name in related(source, part).values() if "/tables/" in name}
            _widen(list(edited.values()), table.header_row, min(added) + 1, list(added.values()))
        elif end > number:
            etree.strip_elements(edited[part], "{*}dimension")
        for member in source.infolist():
            if member.filename in edited:
                copy.writestr(
                    member.filename, etree.tostring(edited[member.filename], encoding="UTF-8", standalone=True)
                )
            else:
                with source.open(member) as old, copy.open(member.filename, "w") as new:
                    shutil.copyfileobj(old, new)


def _sheet_part(book: ZipFile, title: str) -> str:
    main = next(name for name in related(book, "").values() if name.endswith("workbook.xml"))
    sheet = next(each for each in parsed(book, main).iter("{*}sheet") if each.get("name") == title)
    return related(book, main)[next(value for name, value in sheet.items() if name.endswith("}id"))]


def _set(row: Any, values: Cells, style: str | None = None) -> None:
    space, cells, column = row.tag.removesuffix("row"), {}, 0
    for cell in row.findall("{*}c"):
        cells[column := coordinate_to_tuple(cell.get("r"))[1] if cell.get("r") else column + 1] = cell
        row.remove(cell)
    for column, value in ((place + 1, fitted(value)) for place, value in values.items()):
        own_style = style or (cells[column].get("s") if column in cells else None)
        cell = cells[column] = etree.Element(f"{space}c", {"s": own_style} if own_style else {})
        if isinstance(value, str) and value:
            cell.set("t", "inlineStr")
            etree.SubElement(etree.SubElement(cell, f"{space}is"), f"{space}t", {_SPACE: "preserve"}).text = value
        elif isinstance(value, int | float):
            cell.set("t", "b" if isinstance(value, bool) else "n")
            etree.SubElement(cell, f"{space}v").text = repr(+value)
    for column in cells:
        cells[column].set("r", f"{get_column_letter(column)}{row.get('r')}")
    row[:0] = [cells[column] for column in sorted(cells)]
    row.attrib.pop("spans", None)


def _widen(parts: Sequence[Any], header_row: int, first: int, added: Sequence[str]) -> None:
    """Stretch the filters and tables over the new columns, or sorting would part a row from its answer."""
    last = get_column_letter(first + len(added) - 1)
    for element in (each for part in parts for each in part.iter("{*}dimension", "{*}autoFilter", "{*}table")):
        left, top, right, bottom = range_boundaries(element.get("ref", "A1"))
        is_size = element.tag.endswith("dimension")
        if right < first + len(added) if is_size else (top, right) == (header_row, first - 1):
            element.set("ref", f"{get_column_letter(left)}{top}:{last}{bottom}")
            if (columns := element.find("{*}tableColumns")) is not None:
                for number, name in enumerate(added, 1 + max(int(each.get("id")) for each in columns)):
                    etree.SubElement(columns, columns[0].tag, id=str(number), name=name)
                columns.set("count", str(len(columns)))
