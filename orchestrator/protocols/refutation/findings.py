"""A finding, and the files that list them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, NonNegativeInt, model_validator

from ...decisions.fields import Id, Text, Written, as_list, field_names, plain_key
from ...errors import InputError
from ...formats.documents import SYNTAXES, parse_document
from ...formats.streams import JSON_LINES, json_lines
from ...formats.text import read_text
from ...formats.validation import nearest, validate
from ...values import sha256
from .sarif import Relative, from_sarif

MAX_FILE_BYTES = 200_000_000

Severity = Literal["critical", "high", "med", "low", "info"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
SPELLINGS: dict[str, Severity] = {**dict(zip(SEVERITIES, SEVERITIES, strict=True)), "medium": "med"}

AnySeverity = Annotated[
    Severity,
    BeforeValidator(lambda given: SPELLINGS.get(given.strip().lower(), given) if isinstance(given, str) else given),
]


def at_least(severity: Severity, floor: Severity) -> bool:
    return SEVERITIES.index(severity) <= SEVERITIES.index(floor)


def gravest(severities: Iterable[Severity | None]) -> Severity | None:
    return min((severity for severity in severities if severity), key=SEVERITIES.index, default=None)


class _Exported(Written):
    """Ignores the keys that other tools add, but refuses a likely misspelling of one of ours."""

    @model_validator(mode="before")
    @classmethod
    def _drop_foreign(cls, data: object) -> object:
        if not isinstance(data, Mapping):
            return data
        ours = field_names(cls)
        absent = ours.keys() - {plain_key(str(key)) for key in data}
        return {
            key: value
            for key, value in data.items()
            if plain_key(str(key)) in ours or nearest(plain_key(str(key)), absent, cutoff=0.8)
        }


class Place(_Exported):
    file: Text
    line: NonNegativeInt | None = None
    end_line: NonNegativeInt | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def _as_places(given: object) -> object:
    def place(item: object) -> object:
        found = re.fullmatch(r"(.+?)(?::(\d+)(?:-(\d+)|:\d+)?)?", item.strip()) if isinstance(item, str) else None
        return {"file": found[1], "line": found[2], "end_line": found[3]} if found else item

    items = as_list(given)
    return [place(item) for item in items] if isinstance(items, list | tuple) else items


class Finding(_Exported):
    id: Id = ""
    severity: AnySeverity
    kind: Text = ""
    claim: Text
    citations: Annotated[tuple[Place, ...], BeforeValidator(_as_places)] = ()
    author: Text | None = None
    """The model or tool that reported it."""
    suppressed_in_sarif: bool = False

    def with_id(self) -> "Finding":
        """The finding with an id. If it has none, one is derived from its first place and its claim."""
        made = "F-" + sha256(*map(str, self.citations[:1]), self.claim)[:10]
        return self if self.id else self.model_copy(update={"id": made})


def read_findings(path: Path, relative: Relative = str) -> tuple[Finding, ...]:
    text, suffix = read_text(path, limit=MAX_FILE_BYTES), path.suffix.lower()
    if suffix in JSON_LINES:
        return _checked(json_lines(path), relative)
    if not text.strip():
        raise InputError(f"{path}: it is empty, so the tool that wrote it may have failed. For no findings, write [].")
    syntax = SYNTAXES.get(suffix) or ("json" if text.lstrip().startswith(("{", "[")) else "yaml")
    return as_findings(parse_document(text, syntax, str(path)), str(path), relative)


def as_findings(data: Any, where: str, relative: Relative = str) -> tuple[Finding, ...]:
    """From a list, an object with `findings`, one finding, or a SARIF log."""
    if isinstance(data, Mapping) and "runs" in data:
        return _checked(from_sarif(data, where, relative), relative)
    if isinstance(data, Mapping) and "results" in data and "findings" not in data:
        raise InputError(f"{where}: this looks like a tool's own format. Have the tool write SARIF.")
    if isinstance(data, Mapping):
        data = next((value for key, value in data.items() if plain_key(str(key)) == "findings"), [data])
    if not isinstance(data, list | tuple):
        raise InputError(f"{where}: expected a list of findings, an object with `findings`, or a SARIF log.")
    return _checked(((f"{where}, finding {number}", entry) for number, entry in enumerate(data, 1)), relative)


def _checked(entries: Iterable[tuple[str, Any]], relative: Relative) -> tuple[Finding, ...]:
    found: dict[str, tuple[str, Finding]] = {}
    for where, entry in entries:
        if isinstance(entry, Mapping) and "file" in entry and "citations" not in entry:
            entry = {**entry, "citations": [{key: entry.get(key) for key in Place.model_fields}]}
        named = f"{where} ({str(entry['id'])[:80]})" if isinstance(entry, Mapping) and entry.get("id") else where
        finding = validate(Finding, entry, named)
        places = tuple(place.model_copy(update={"file": relative(place.file)}) for place in finding.citations)
        is_named, finding = bool(finding.id), finding.model_copy(update={"citations": places}).with_id()
        if finding.id in found and not is_named:  # the same claim at the same place
            earlier, twin = found.pop(finding.id)
            where, finding = earlier, twin.model_copy(update={"severity": gravest([twin.severity, finding.severity])})
        if finding.id in found:
            raise InputError(
                f"{where}: the id {finding.id!r} is also that of {found[finding.id][0]}. Give each its own."
            )
        found[finding.id] = where, finding
    return tuple(finding for _, finding in found.values())
