"""A result in the format that was asked for."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import Any

from rich.console import Console

from ..analysis.result import Comparison
from ..decisions import Packet
from ..document import CONTROLS, Block, Code, Heading, Record
from ..engine.results import Result
from ..errors import InputError
from ..formats import sheets
from ..protocols import reporting as common
from ..protocols.council import report as council
from ..protocols.panel import report as panel
from ..protocols.poll import report as poll
from ..protocols.refutation import report as refutation
from ..protocols.refutation.result import RefutationResult
from ..protocols.refutation.sarif_export import to_sarif
from ..protocols.revision import report as revision
from ..protocols.revision.result import RevisionResult
from . import comparison
from .adr import to_adr
from .html import to_html
from .markdown import to_markdown
from .terminal import to_terminal

_REPORTS: dict[str, Callable[[Any], Iterable[Block]]] = {
    "council": council.report,
    "panel": panel.report,
    "poll": poll.report,
    "refutation": refutation.report,
    "revision": revision.report,
}
_RECORDS: dict[str, Callable[[Any], Record]] = {"council": council.record, "panel": panel.record}


def to_json(data: object) -> str:
    """Readable JSON that is safe to print on a terminal."""
    text = json.dumps(data, indent=2, ensure_ascii=False, default=lambda value: value.model_dump(mode="json"))
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def write(value: object, blocks: Iterable[Block], format: str, console: Console | None = None) -> str:
    """The formats that every report has."""
    if format == "json":
        return to_json(value)
    if format == "md":
        return to_markdown(blocks)
    if format == "html":
        return to_html(blocks, "Council")
    if format == "text":
        return to_terminal(blocks, console)
    raise InputError(f"This cannot be written as {format}. Choose text, md, json or html.")


def render(
    result: Result,
    format: str = "md",
    *,
    packet: Packet | None = None,
    made: date | None = None,
    console: Console | None = None,
) -> str:
    """A result as `text`, `md`, `json` or `html`, or as its protocol allows: `adr`, `sarif` or `patch`.

    An ADR takes its context from `packet`, and its date from `made`.
    """
    if format == "sarif" and isinstance(result, RefutationResult):
        return to_json(to_sarif(result))
    if format == "patch" and isinstance(result, RefutationResult | RevisionResult):
        return result.patch
    if format == "adr" and result.protocol in _RECORDS and result.status in ("complete", "degraded"):
        return to_adr(_RECORDS[result.protocol](result), result, packet, made)
    if format == "adr":
        raise InputError(
            f"Run {result.run_id} ({result.protocol}, {result.status}) has no decision to record as an ADR."
        )
    return write(result, blocks_of(result), format, console)


def blocks_of(result: Result) -> Iterable[Block]:
    return _REPORTS.get(result.protocol, _any_protocol)(result)


def render_comparison(made: Comparison, format: str = "md", *, console: Console | None = None) -> str:
    """A comparison as `text`, `md`, `json`, `csv` (a row for each entry) or `html` (with plots)."""
    if format == "csv":
        return sheets.as_csv(comparison.rows(made), comparison.COLUMNS)
    if format == "html":
        return to_html(comparison.with_plots(made), "Comparison")
    return write(made, comparison.report(made), format, console)


def _any_protocol(result: Result) -> Iterator[Block]:
    yield Heading(result.headline or result.protocol, 1)
    yield from common.warnings(result)
    yield Code(to_json(result.model_dump(mode="json", exclude=set(Result.model_fields))), "json")
    yield from common.disclosures(result.disclosures)
    yield from common.closing(result)
