"""A result in the format that was asked for."""

import codecs
import json
import sys
from collections.abc import Iterable
from datetime import date

from rich.console import Console

from ..analysis.result import Comparison
from ..decisions import Packet
from ..document import CONTROLS, Block
from ..engine.results import Result
from ..errors import InputError
from ..formats import sheets
from ..protocols.refutation.result import RefutationResult
from ..protocols.registry import AnyProtocol, installed
from ..store.records import ANSWERED
from . import comparison
from .adr import to_adr
from .github import to_review
from .html import to_html
from .markdown import to_markdown
from .results import blocks_of
from .terminal import to_terminal


def to_json(data: object) -> str:
    """Readable JSON that is safe to print on a terminal, and valid whatever the encoding of standard output."""
    is_utf_8 = codecs.lookup(getattr(sys.stdout, "encoding", None) or "utf-8").name == "utf-8"
    text = json.dumps(data, indent=2, ensure_ascii=not is_utf_8, default=lambda value: value.model_dump(mode="json"))
    # GitHub's runner obeys ##[ anywhere in a line of its log.
    return CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text).replace("##[", "##\\u005b") + "\n"


def write(value: object, blocks: Iterable[Block], format: str, console: Console | None = None) -> str:
    """Write a report in one of the formats that every report has."""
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
    protocol: AnyProtocol | None = None,
) -> str:
    """A result as `text`, `md`, `json` or `html`, or as its protocol allows: `adr`, `sarif`, `patch` and more.

    An ADR takes its context from `packet`, and its date from `made`.
    """
    protocol = protocol or installed().get(result.protocol)
    if protocol and format in protocol.exports:
        exported = protocol.exports[format](result)
        return exported if isinstance(exported, str) else to_json(exported)
    if format == "github" and isinstance(result, RefutationResult):
        return to_json(to_review(result))
    if format == "adr" and protocol and protocol.record and result.status in ANSWERED:
        return to_adr(protocol.record(result), result, packet, made)
    if format == "adr":
        raise InputError(
            f"Run {result.run_id} ({result.protocol}, {result.status}) has no decision to record as an ADR."
        )
    return write(result.shown(), blocks_of(result, protocol), format, console)


def render_comparison(made: Comparison, format: str = "md", *, console: Console | None = None) -> str:
    """A comparison as `text`, `md`, `json`, `csv` (a row for each entry) or `html` (with plots)."""
    if format == "csv":
        return sheets.as_csv(made.rows(), comparison.COLUMNS)
    if format == "html":
        return to_html(comparison.with_plots(made), "Comparison")
    return write(made, comparison.report(made), format, console)
