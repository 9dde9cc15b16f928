"""A spreadsheet's row as a decision's data."""

import ast
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..formats.documents import parse_document
from ..formats.validation import nearest
from .decision import Activation, Decision
from .fields import field_names, plain_key
from .packet import LABELS

_NUMBERED = re.compile(r"(option|evidence|source)s?(?:\d+|[a-z])?")
_LISTS = {"option": "options", "evidence": "evidence", "source": "sources"}
_TEXTS = ("id", "question", "context", "language", "leading", "expected")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")
_SHORT_OPTION = 4


@lru_cache(maxsize=1024)
def column(header: str) -> tuple[str, bool] | None:
    """The field that a header names, and whether its cell is one item of a list. None for other columns."""
    key = re.sub(r"[#.:*]", "", plain_key(header))
    known = field_names(Decision) | field_names(Activation) | {"decisionid": "id"}
    if key in known:
        return known[key], False
    if numbered := _NUMBERED.fullmatch(key):
        return _LISTS[numbered[1]], key not in _LISTS
    if slip := nearest(key.rstrip("0123456789"), known, cutoff=0.8):
        raise InputError(f"the column {header!r} is unknown. Did you mean {known[slip]!r}? Rename it either way.")
    return None


def as_data(cells: Iterable[tuple[str, str]], folder: Path) -> tuple[dict[str, Any], list[str]]:
    """The decision's data, and the headers of the cells that are no part of it."""
    data: dict[str, Any] = {}
    ignored = []
    for header, cell in sorted(cells, key=lambda pair: _in_order(pair[0])):
        if (named := column(header)) is None or (named[0] == "sources" and "://" in cell):
            ignored.append(header)
            continue
        field, is_item = named
        if field in Activation.model_fields:
            data.setdefault("activation", {})[field] = cell
        elif field in _LISTS.values():
            data.setdefault(field, []).extend([cell] if is_item else _items(field, cell))
        elif field in data:
            raise InputError(f"two columns give {field}. Keep one.")
        else:
            data[field] = cell if field in _TEXTS else _json(cell) if field == "activation" else _items(field, cell)
    if len(options := data.get("options", ())) == 1:
        raise InputError(f"options: {str(options[0])[:60]!r} is only one. Part them with | or line breaks.")
    data["options"] = [_option(each) if isinstance(each, str) else each for each in options]
    data["evidence"] = [
        evidence_item(each, folder) if isinstance(each, str) else each for each in data.get("evidence", ())
    ]
    return data, ignored


def listed_choices(value: Any) -> list[Any]:
    """A data set's choices: a list, a mapping by label or with `text`, or either of those in a cell."""
    if isinstance(value, str) and re.match(r"\s*(\[\s*['\d]|\{\s*')", value):
        # This is how pandas saves a list. It saves an array with no commas, which would read as one string.
        try:
            value = ast.literal_eval(re.sub(r"(?<=['\"])\s+(?=['\"])", ", ", value.strip()[:100_000]))
        except (ValueError, SyntaxError, RecursionError):
            raise InputError(f"the cell {value[:40]!r} begins as a list, but is not valid.") from None
    if isinstance(value, str):
        value = _json(value) or _items("options", value)
    if isinstance(value, dict):
        value = value["text"] if "text" in value else list(value.values())
    listed = value if isinstance(value, list) else []
    return [each.get("text", each) if isinstance(each, dict) else each for each in listed]


def _option(text: str) -> dict[str, Any]:
    plain = re.sub(r"(?i)\s*\(status[ -]quo\)", "", text)
    return {"description": plain, "status_quo": plain != text}


def evidence_item(text: str, folder: Path | None = None) -> dict[str, str]:
    """Parse `[LABEL:] TEXT`. If TEXT names a file in `folder`, the item is that file."""
    label, colon, rest = text.partition(":")
    item = {"label": label.strip()} if colon and label.strip().lower() in LABELS else {}
    text = rest.strip() if item else text
    is_file = folder and re.fullmatch(r"[^\n\0]{1,200}\.\w+", text) and os.path.isfile(folder / text)  # noqa: PTH113
    return item | {"file" if is_file else "text": text}


def _in_order(header: str) -> tuple[int, str]:
    """A sort key that puts `option 2` before `option 10`."""
    key = plain_key(header)
    return len(key), key


def _json(cell: str) -> Any:
    if not re.match(r'\s*(\[\s*["{\]]|\{\s*")', cell):
        return None
    return parse_document(cell, "json", f"the cell {cell[:40]!r}, which begins as JSON", lines=False)


def _items(field: str, cell: str) -> list[Any]:
    if (data := _json(cell)) is not None:
        return data if isinstance(data, list) else [data]
    if field == "evidence":
        return [cell]
    separators = ("\n", "|", ";", " / ", ",") if field in ("options", "tags", "sources") else ("\n",)
    separator = next((each for each in separators if each in cell.strip()), "\n")
    parts = re.split(r",(?!\d{3}\b)", cell) if separator == "," else cell.split(separator)
    items = [_BULLET.sub("", part).strip() for part in parts if part.strip()]
    if field == "options" and separator == "," and any(len(item.split()) > _SHORT_OPTION for item in items):
        raise InputError(
            f"options: it is not clear whether the commas in {cell[:60]!r} part options. "
            "Part them with | or line breaks, or use the columns `option 1`, `option 2`."
        )
    return items
