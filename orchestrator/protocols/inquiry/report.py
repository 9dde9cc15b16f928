"""What a report says of an inquiry: where each cited passage stands, and all that was looked at."""

from bisect import bisect_left
from collections.abc import Iterator

from ...document import Block, Line, Span, brief, section
from ...engine.replies.quotes import Quotable
from ...workspace.lookups import describe_lookup
from .result import Exhibit, Inquiry


def place_of(inquiry: Inquiry | None, name: str | None, quote: str | None = None) -> str | None:
    """Where a citation of an exhibit leads: its file and line, its address, or the lookup that gave it."""
    wanted = (name or "").strip().casefold()
    found = (each for each in (inquiry.exhibits if inquiry else ()) if each.id.casefold() == wanted)
    return next((_place(each, quote) for each in found), None)


def report(inquiry: Inquiry | None) -> Iterator[Block]:
    if inquiry:
        yield from section(
            "Exhibits", ((Span(f"{each.id}:"), " ", Span(_place(each), "code")) for each in inquiry.exhibits)
        )
        asked: dict[tuple[str, str], list[str]] = {}
        for look in inquiry.looked_at:
            asked.setdefault((describe_lookup(look.lookup), look.outcome), []).append(look.seat)
        yield from section("What was looked at", (_look(*key, seats) for key, seats in asked.items()))


def _look(lookup: str, outcome: str, seats: list[str]) -> Line:
    numbers = ", ".join(dict.fromkeys(seat.rpartition("-")[2] for seat in seats))
    return Span(_one_line(lookup), "code"), f": {outcome.rstrip('.')} ", Span(f"(investigator {numbers})", "faint")


def _place(exhibit: Exhibit, quote: str | None = None) -> str:
    if exhibit.lookup:
        return exhibit.address or _one_line(describe_lookup(exhibit.lookup))
    if exhibit.page:
        return f"{exhibit.path}, page {exhibit.page}"
    if not quote:
        return f"{exhibit.path}:{exhibit.start_line}" + f"-{exhibit.end_line}" * (exhibit.end_line > exhibit.start_line)
    lines = exhibit.text.split("\n")
    # The quote begins on the last line from which the rest of the exhibit still holds it.
    lost = bisect_left(range(len(lines)), True, key=lambda n: bool(Quotable("\n".join(lines[n:])).fault(quote)))
    return f"{exhibit.path}:{exhibit.start_line + max(lost - 1, 0)}"


def _one_line(text: str) -> str:
    return brief(" ".join(text.split()), 240)
