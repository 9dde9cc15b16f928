"""The rows of an output table: our cells for each result, alone or beside the user's own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ..decisions.layout import KEY_COLUMN, PREFIX
from ..formats import sheets, tables
from ..formats.tables import Table
from ..store.rulings import Ruling
from ..values import Value, digest, sha256
from . import review
from .review import Line
from .row_marks import Mark, check, ruling_check
from .scratch import Scratch

FIRST = ("decision_id", "panel", "sample", "status")
LAST = ("expected", "correct", "tags", "question", "disclosures", "error", "calls", "cost_usd", "run_id")
REVIEW = ("needs_review", "review_cause", "ruling", "final")
BESIDE = ("option", "confidence", "votes", "reason", *REVIEW, "cost_usd", "run_id")


class Shape(Value):
    """Our columns in an output."""

    fields: tuple[str, ...]
    stamp: str
    patterns: dict[str, str] = {}  # noqa: RUF012
    beside: tuple[str, ...] = ()
    """The user's own headers, if ours stand beside them."""
    answer: str = "option"

    @classmethod
    def alone(cls, own: Sequence[str | tuple[str, str]], origin: object) -> "Shape":
        names = (each if isinstance(each, str) else each[0] for each in own)
        fields = tuple(dict.fromkeys([*FIRST, *names, *LAST, *REVIEW]))
        patterns = dict(each for each in own if isinstance(each, tuple)) | {"disclosures": "{code}"}
        return cls(fields=fields, patterns=patterns, stamp=digest([origin, fields])[:6])

    @property
    def headers(self) -> list[str]:
        """They all get a prefix if the user has a column of any of their names."""
        names = [*self.fields, KEY_COLUMN]
        clash = not {name.casefold() for name in self.beside}.isdisjoint(names)
        return [PREFIX * clash + name for name in names]

    def cells(self, line: Line) -> list[Any]:
        flat: Line = line | line["usage"]
        if self.beside:
            flat |= review.summary(line) | {"option": line.get(self.answer) or line.get("answer")}
        for name in self.patterns.keys() & line.keys():
            flat[name] = [self.patterns[name].format(**each) for each in line[name]]
        run = "0" if self.beside else sha256(line["panel"], str(line["sample"]))[:6]
        return self._marked(flat, review.row_key(line["decision_id"]), run, line.get("content", "")[:6])

    def waiting(self, row: str, run: str, ruling: Ruling | None) -> list[Any]:
        """The cells of a row that has no result yet."""
        return self._marked({"ruling": ruling and ruling.ruling, "final": ruling and ruling.ruling}, row, run, "")

    def _marked(self, flat: Line, row: str, run: str, content: str) -> list[Any]:
        values = {name: sheets.cell(flat.get(name)) for name in self.fields}
        ours = check(value for name, value in values.items() if name != "ruling")
        return [*values.values(), str(Mark(row, run, self.stamp, content, ours, ruling_check(values["ruling"] or "")))]


class Results:
    """Our cells for each row, kept on disk until the table is written."""

    def __init__(self, shape: Shape, rulings: Mapping[str, Ruling]) -> None:
        self._shape, self._rulings, self._kept = shape, rulings, Scratch()

    def add(self, line: Line) -> None:
        cells = self._shape.cells(line)
        self._kept.set("-".join(cells[-1].split("-")[:2]), cells)

    def close(self) -> None:
        self._kept.close()

    def write_alone(self, target: Path) -> None:
        sheets.write_rows(target, chain([self._shape.headers], self._kept.values()))

    def write_beside(self, table: Table, ids: Scratch, target: Path) -> None:
        """The user's table, with our columns after its own."""
        first = len(self._shape.beside)

        def cells_of(number: int) -> dict[int, Any] | None:
            name = ids.get(number)
            return dict(enumerate(self._cells(review.row_key(name), "0"), first)) if name else None

        self._write(table, target, self._shape.headers, cells_of)

    def write_into(self, table: Table, target: Path) -> None:
        """An earlier output as a person left it, with only our cells renewed."""
        columns = [table.header.index(name) for name in self._shape.headers]
        marks, last = Scratch(), table.header_row
        for last, cells in table.rows():
            if mark := Mark.read("".join(cells[columns[-1] : columns[-1] + 1])):
                marks.set(last, self._cells(mark.row, mark.run))
        for cells in marks.values():
            self._kept.drop("-".join(cells[-1].split("-")[:2]))
        # Results that came since are added at the end. A row that was deleted from the user's own table stays out.
        end = last
        for end, cells in enumerate(() if self._shape.beside else self._kept.values(), last + 1):
            marks.set(end, cells)
        try:
            self._write(table, target, (), lambda n: dict(zip(columns, marks.get(n) or (), strict=False)), end)
        finally:
            marks.close()

    def _cells(self, row: str, run: str) -> list[Any]:
        return self._kept.get(f"k{row}-{run}") or self._shape.waiting(row, run, self._rulings.get(row))

    def _write(self, table: Table, target: Path, added: Sequence[str], cells_of: Any, end: int = 0) -> None:
        headers = dict(enumerate(added, len(self._shape.beside)))
        if tables.is_workbook(table.path) and tables.is_workbook(target):
            from ..formats.workbook_cells import write_cells

            write_cells(table, target, headers, cells_of, end)
            return

        def rows() -> Iterator[list[Any]]:
            if not table.header_row:
                yield [*table.header, *added]
            for number, cells in _padded(table.rows(), end):
                own: list[Any] = [sheets.cell(_number(each) if tables.is_workbook(target) else each) for each in cells]
                for column, value in (headers if number == table.header_row else cells_of(number) or {}).items():
                    own += [""] * (column + 1 - len(own))
                    own[column] = value
                yield own

        is_like = table.path.suffix.lower() == target.suffix and table.part != tables.NO_SEPARATOR
        sheets.write_rows(target, rows(), header_row=table.header_row or 1, separator=table.part * is_like)


def _padded(rows: tables.Rows, end: int) -> tables.Rows:
    number = 0
    for number, cells in rows:
        yield number, cells
    yield from ((later, []) for later in range(number + 1, end + 1))


def _number(text: str) -> Any:
    """A CSV cell for a workbook. Only what reads back as it was typed becomes a number, so 007 stays text."""
    if not re.fullmatch(r"(0|-?[1-9]\d{0,9})(\.\d{0,3}[1-9])?", text):
        return text
    return float(text) if "." in text else int(text)
