"""The `row_key` cell. It says which row this is and what we wrote in it, however the sheet is sorted or saved."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from ..values import sha256

_FALSE = {"false", "falsch", "faux", "falso", "onwaar", "falskt", "usann", "falsk", "fałsz", "ложь"}
_TRUE = {"true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "sann", "sand", "prawda", "истина"}


class Mark(NamedTuple):
    row: str
    run: str
    """Tells apart the panels and samples of one decision."""
    stamp: str
    """Of the input and the columns."""
    content: str
    cells: str
    ruling: str

    def __str__(self) -> str:
        return "k" + "-".join(self)

    @classmethod
    def read(cls, cell: str) -> Self | None:
        parts = cell.strip().removeprefix("k").split("-")
        return cls(*parts) if len(parts) == len(cls._fields) else None


def check(cells: Iterable[object]) -> str:
    return sha256(*map(_as_saved, cells))[:6]


def ruling_check(ruling: str) -> str:
    return sha256(" ".join(ruling.lstrip("'").split()))[:6]


def _as_saved(value: object) -> str:
    """What is left of a cell when any spreadsheet has opened and saved it."""
    text = "" if value is None else str(value)[:20_000].strip().lstrip("'").casefold()
    if re.fullmatch(r"[+-]?\d{1,15}([.,]\d+)?(e[+-]\d\d?)?%?", text):
        return f"{float(text.rstrip('%').replace(',', '.')) / (100 if text.endswith('%') else 1):.3g}"
    return "0" if text in _FALSE else "1" if text in _TRUE else re.sub(r"\W", "", text)[:5000]
