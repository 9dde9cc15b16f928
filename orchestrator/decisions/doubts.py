"""Where the reader of a record is not sure what it has read. It says so, and does not guess further."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .headings import Part

CURE = "`council draft FILE` has a model turn any document into a decision file for you to check."

_MARKUP = re.compile(r"^(?:([=*#~^+-])\1{2,}[ \t]*$|=+ \w|<h[1-6]|\W*status\b)", re.M | re.I)
_VERDICT = re.compile(r"\b(?:rejected|chosen|we chose|discarded|ruled out|not selected)\b", re.I)
_ONLY_POINTERS = ("links", "references", "related decisions")


class Doubt(str):
    """A notice that the question, the options or the withholding of an outcome may be wrong."""

    __slots__ = ()


def doubt(reasons: Iterable[str]) -> list[str]:
    said = " ".join(reasons)
    return [Doubt(f"{said} {CURE}")] if said else []


def about_text(text: str) -> Iterator[str]:
    """A text with no known structure is one open question. That is wrong for a document."""
    if _MARKUP.search(text) or (len(text) > 120 and not re.search("[?？؟]", text)):
        yield "No question or options were recognised, so the whole text is asked, with any outcome that it states."


def about_sections(sent: Sequence["Part"], *, is_plain_request: bool) -> Iterator[str]:
    """Under a stated question with its options and no status, a section of another name is only more context."""
    unknown = ("closing",) if is_plain_request else ("closing", "other")
    headings = [part.section.heading for part in sent if part.role in unknown and not part.nested]
    if named := [f'"{each[:40]}"' for each in headings if each.casefold() not in _ONLY_POINTERS]:
        listed = ", ".join(named[:8]) + " and more" * bool(named[8:])
        yield f"These sections are shown to the models, and may hold options or give the answer away: {listed}."


def about_options(written: Iterable[str]) -> Iterator[str]:
    if any(map(_VERDICT.search, written)):
        yield "The text of an option seems to say whether it was chosen, and is shown to the models."
