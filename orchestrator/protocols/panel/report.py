"""The panel's scorecard."""

from collections.abc import Iterator

from ...document import (
    Block,
    Bullets,
    Details,
    Grid,
    Heading,
    Line,
    Markdown,
    Paragraph,
    Record,
    Span,
    counted,
    section,
)
from .. import reporting as common
from ..inquiry import report as inquiry
from .result import Axis, PanelResult, Rebuttal


def report(result: PanelResult) -> Iterator[Block]:
    yield common.title(result.question)
    facts = [f"Domain: {result.decision_domain}", f"Stance: {result.stance}", counted(len(result.axes), "axis", "axes")]
    if result.leading:
        facts[1] += f", against {result.leading}"
    yield Paragraph(Span(". ".join(facts) + ".", "faint"))
    if result.confidence:
        yield from _scorecard(result, result.confidence)
    else:
        yield from section("Options", (common.option_text(option.id, result.options) for option in result.options))
        yield from section("Axes", map(_defined, result.axes))
    yield Details()
    yield from common.whole_question(result.question)
    if result.confidence and not result.inline:
        yield from section("The best point against each argument", map(_counterpoint, _argued(result)))
    if result.confidence:
        yield from section("What the axes mean", map(_defined, result.axes))
    yield from inquiry.report(result.inquiry)


def _scorecard(result: PanelResult, level: str) -> Iterator[Block]:
    yield Heading("Recommendation")
    yield Paragraph(Span(common.option_text(result.option, result.options) if result.option else _tie(result)))
    yield Paragraph((Span("Confidence:"), " ", common.confidence(level), f". {_share(result)}"))
    yield Bullets([*result.confidence_reasons, *common.messages(result, "single_family")])
    check = result.decision_changer and (
        "Before you act, find out whether this is so: ",
        Markdown(result.decision_changer),
    )
    yield Heading("Next step")
    yield Paragraph(Markdown(result.next_step) if result.next_step else check or "None was named.")
    yield Heading("Scorecard")
    rows = [
        (_named(axis), _side(axis, result), axis.option or "-", Markdown(axis.reason or "")) for axis in result.axes
    ]
    yield Grid(("Axis", "Verdict", "Option", "Strongest reason"), rows)
    if not result.inline:
        yield from section("Unresolved rebuttals", [*map(_rebuttal, result.unresolved_rebuttals)] or ["None."])
    yield from section("Addressed rebuttals", map(_rebuttal, result.addressed_rebuttals))
    yield from section("Weaknesses in the case for the other options", map(_rebuttal, _other_weaknesses(result)))
    yield from section("What would change it", map(Markdown, filter(None, [result.decision_changer])))


def _named(axis: Axis) -> str:
    """With its letter, by which the examiners refer to it."""
    return f"{axis.name} ({axis.label.split()[-1]})" if axis.label else axis.name


def _other_weaknesses(result: PanelResult) -> list[Rebuttal]:
    """The material weaknesses that are no rebuttals, since they tell against an option that lost."""
    shown = {each.source for each in (*result.unresolved_rebuttals, *result.addressed_rebuttals)}
    axes = {axis.label: axis for axis in result.axes}
    return [
        Rebuttal(
            id=each.id,
            source=each.id,
            text=each.weakness,
            raised_by=each.axis,
            grade=each.grade,
            option=axes[each.label].option or "",
            against=axes[each.label].name,
        )
        for each in result.examinations
        if each.grade != "minor" and each.id not in shown
    ]


def record(result: PanelResult) -> Record:
    argued = _argued(result)
    backing = {option.id: [axis for axis in argued if axis.option == option.id] for option in result.options}
    contesting = [Markdown(f"{a.name} favours {a.option}: {a.reason}") for a in argued if a.option != result.option]
    return Record(
        question=result.question,
        options={option.id: option.description for option in result.options},
        option=result.option,
        because=_share(result) if result.option else f"{_tie(result)} {_share(result)}",
        confidence=[f"Confidence: {result.confidence}.", *result.confidence_reasons],
        good=[],
        bad=[*contesting, *map(_rebuttal, result.unresolved_rebuttals)],
        revisit=[result.decision_changer] if result.decision_changer else [],
        pros={option: [f"{axis.name}: {axis.reason}" for axis in axes] for option, axes in backing.items()},
        cons={
            option: [f"{axis.name}: {axis.counterpoint}" for axis in axes if axis.counterpoint]
            for option, axes in backing.items()
        },
        drivers=[f"{axis.name}: {axis.definition}" for axis in result.axes],
    )


def _argued(result: PanelResult) -> list[Axis]:
    return [axis for axis in result.axes if axis.option]


def _tie(result: PanelResult) -> str:
    return f"None: {' and '.join(result.tied)} are tied."


def _share(result: PanelResult) -> str:
    return f"{result.converged} of {len(result.axes)} axes support {'it' if result.option else 'each'}."


def _side(axis: Axis, result: PanelResult) -> Span:
    if axis.option is None:
        return Span("? lost", "warn")
    if axis.option in result.tied:
        return Span("= tied", "warn")
    return Span("✓ supports", "good") if axis.option == result.option else Span("✗ contests", "bad")


def _defined(axis: Axis) -> Line:
    return Span(f"{axis.name}:"), f" {axis.definition}"


def _counterpoint(axis: Axis) -> Line:
    attack = f" Its attack: {axis.attack}" if axis.attack else ""
    return Span(f"{axis.name}:"), " ", Markdown(f"{axis.counterpoint}{attack}")


def _rebuttal(rebuttal: Rebuttal) -> Line:
    target = f"the {rebuttal.against} case for {rebuttal.option}" if rebuttal.against else rebuttal.option
    note = f"from {rebuttal.raised_by}, against {target}"
    if rebuttal.quote:
        note += f'; answered by "{rebuttal.quote}"'
    if rebuttal.problem:
        note += f"; the arbiter's answer was not accepted: {rebuttal.problem}"
    grade = Span(f"{rebuttal.grade}:", "bad" if rebuttal.grade == "structural" else "warn")
    return grade, " ", Markdown(rebuttal.text), " ", Span(f"({note})", "faint")
