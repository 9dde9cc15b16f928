"""What every protocol's report says: its status, disclosures and cost."""

from collections.abc import Iterable, Sequence

from ..decisions import NONE, UNKNOWN, Option
from ..document import Block, Grid, Heading, Line, Markdown, Paragraph, Span, Tone, brief, counted, section
from ..engine.money.budget import met_its_cap
from ..engine.money.estimates import Estimate
from ..engine.results import Disclosure, Result, Usage

MOST_SEATS = 16
LONGEST_TITLE = 240

_CONFIDENCE_TONES: dict[str, Tone] = {"high": "good", "medium": "warn", "low": "bad"}
_SPECIAL_ANSWERS = {NONE: "no change is justified", UNKNOWN: "decisive evidence is missing"}

BEFORE_THE_ANSWER = ("scripted", "small_model", "no_panel", "ablation")
"""The disclosures that a reader must see first."""


def money(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd == 0 or usd >= 1 else f"${usd:.4f}" if usd >= 0.0001 else "under $0.0001"


def title(question: str) -> Heading:
    return Heading(brief(question, LONGEST_TITLE), 1)


def whole_question(question: str) -> list[Block]:
    """A question that is too long for a title, to be shown after its answer."""
    return [] if title(question).text == question else [Heading("The question"), Paragraph(Markdown(question))]


def confidence(level: str) -> Span:
    return Span(level, _CONFIDENCE_TONES[level.lower()])


def option_text(option: str, options: Sequence[Option]) -> str:
    described = {each.id: brief(each.description, 160) for each in options} | _SPECIAL_ANSWERS
    description = described.get(option, "")
    return f"{option}: {description}" if description and description.casefold() != option.casefold() else option


def messages(result: Result, *codes: str) -> list[str]:
    return [disclosure.message for disclosure in result.disclosures if disclosure.code in codes]


def warnings(result: Result) -> list[Block]:
    """What a reader must know before the answer."""
    lines: list[Line] = [Span(text, "warn") for text in messages(result, *BEFORE_THE_ANSWER)]
    if result.status == "degraded":
        lines.append((Span("DEGRADED:", "warn"), " this run gave less than was asked for. See the disclosures."))
    if result.status == "failed":
        lines.append((Span("FAILED:", "bad"), f" there is no result. {result.error}"))
        more = " with a higher cap" * met_its_cap(result.error)
        lines.append(f"All that was paid for is kept, and `council resume {result.run_id}`{more} goes on from here.")
    return list(map(Paragraph, lines))


def disclosures(listed: Iterable[Disclosure], *, level: int = 2) -> list[Block]:
    lines = ((Span(f"{each.code}:", "warn" if each.degrades else "faint"), f" {each.message}") for each in listed)
    return section("Disclosures", lines, level=level)


def cost(usage: Usage) -> str:
    text = money(usage.cost_usd)
    if usage.cost_usd is None and usage.known_cost_usd:
        text = f"{money(usage.known_cost_usd)} and an unknown part"
    return text + (f", and up to {money(usage.unsettled_usd)} unsettled" if usage.unsettled_usd else "")


def totals(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    text = f"{counted(usage.calls, 'call')}, {usage.input_tokens:,} tokens in{cached} and {usage.output_tokens:,} out."
    if usage.unsettled_calls:
        text += f" The size of {counted(usage.unsettled_calls, 'call')} is unknown."
    return f"{text} Cost: {cost(usage)}."


def closing(result: Result, *, by_seat: bool = True) -> list[Block]:
    """The report's cost section. With more than `MOST_SEATS` seats, it shows only the totals."""
    rows = [
        (
            seat.seat,
            seat.model.rpartition("/")[2] if len(seat.model) > 32 else seat.model,
            seat.outcome,
            str(seat.usage.calls),
            cost(seat.usage),
        )
        for seat in (result.seats if by_seat and len(result.seats) <= MOST_SEATS else ())
    ]
    return [
        Heading("Cost"),
        *([Grid(("Seat", "Model", "Outcome", "Calls", "Cost"), rows)] if rows else []),
        Paragraph(totals(result.usage)),
        Paragraph(Span(f"Run {result.run_id}, {result.status}.", "faint")),
    ]


def estimated(estimate: Estimate) -> str:
    minutes = estimate.seconds / 60
    time = f"{estimate.seconds} seconds" if minutes < 2 else f"{minutes:,.0f} minutes"
    tokens = f"about {estimate.input_tokens:,} tokens in and {estimate.output_tokens:,} out"
    price = "Cost: unknown, since a model has no known price."
    if estimate.cost_usd is not None:
        span = f" ({money(estimate.low_cost_usd)} to {money(estimate.high_cost_usd)})" * bool(estimate.high_cost_usd)
        most = f"at most {money(estimate.max_cost_usd)} with no retry and no cap"
        price = f"Cost: about {money(estimate.cost_usd)}{span}, and {most}."
    if estimate.learned_calls:
        price += f" Stored runs gave the figures for {estimate.learned_calls:,} of the calls."
    if estimate.left_out:
        price += f" Not counted: {', '.join(estimate.left_out)}. Only --max-cost bounds those."
    return f"{counted(estimate.calls, 'call')}, {tokens}, in roughly {time}. {price} {estimate.assumes}".rstrip()


def enough(estimate: Estimate) -> str:
    caps = estimate.ample_caps()
    return f"--max-cost {caps.usd:.2f} (or --max-tokens {caps.tokens})" if caps.usd else f"--max-tokens {caps.tokens}"


def still_to_pay(result: Result) -> str:
    """A sentence on what the rest would cost, for a run that awaits consent."""
    estimate = getattr(result, "estimate", None)
    return f"The rest of the {result.protocol} would take {estimated(estimate) if estimate else 'further calls.'}"
