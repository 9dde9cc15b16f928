"""The panel's rules, as pure functions: valid axes, the count, rebuttals and confidence."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ...decisions import NONE, UNKNOWN, Option, Packet
from ...engine.replies.citations import Citations
from ...engine.replies.parsing import InvalidReplyError
from .replies import ArbiterReply, AxesReply, ExaminerReply, InlineReply, Ruling
from .result import Axis, Examination, Level, Rebuttal

FEWEST_AXES, MOST_AXES = 3, 6
QUORUM = 2
NEARLY_EQUAL = 0.75

Arguments = Mapping[str, Mapping[str, Any]]
"""Blinded arguments, by label."""


def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", name.casefold())) - {"and", "of", "the", "to"} or frozenset([name])


def with_options(packet: Packet, reply: AxesReply | InlineReply) -> Packet:
    """The packet that the later seats read: where it lists no options, with those that the first call named."""
    if packet.options:
        return packet
    named = [Option(id=option.id, description=option.description) for option in reply.options]
    return Packet.model_validate(packet.model_dump() | {"options": named})


def option_named(packet: Packet, name: str | None) -> str | None:
    wanted = (name or "").strip().casefold()
    return packet.resolve(next((answer for answer in packet.answers if answer.casefold() == wanted), None))


def require_axes(packet: Packet, reply: AxesReply | InlineReply) -> None:
    if not FEWEST_AXES <= len(reply.axes) <= MOST_AXES:
        raise InvalidReplyError(f"there must be {FEWEST_AXES} to {MOST_AXES} axes, not {len(reply.axes)}")
    if len({_words(axis.name) for axis in reply.axes}) < len(reply.axes):
        raise InvalidReplyError("two axes have the same name, and they must be distinct")
    if not packet.options:
        ids = {option.id.casefold() for option in reply.options if option.id.isprintable()}
        taken = {NONE, UNKNOWN, *map(str.casefold, packet.citable)}
        if not 2 <= len(ids - taken) == len(reply.options) <= 200:
            raise InvalidReplyError("the packet lists no options, so name two or more, each with a new id of its own")
    listed = with_options(packet, reply)
    named = [reply.leading_option] if isinstance(reply, AxesReply) else [axis.option for axis in reply.axes]
    if not all(option_named(listed, name) for name in named if name is not None):
        raise InvalidReplyError(f"an option is named that is not one of: {', '.join(listed.answers)}")


def require_leader(packet: Packet, reply: AxesReply) -> None:
    """Also require a leading option, for an adversarial panel whose decision names none."""
    require_axes(packet, reply)
    if option_named(with_options(packet, reply), reply.leading_option) in (None, UNKNOWN):
        raise InvalidReplyError("leading_option must name the option that looks strongest")


def require_each(labels: Collection[str], reply: ExaminerReply) -> None:
    if sorted(examined.label for examined in reply.examinations) != sorted(labels):
        raise InvalidReplyError(f"there must be exactly one examination of each of: {', '.join(labels)}")


def require_rulings(citations: Citations, arguments: Arguments, reply: ArbiterReply) -> None:
    if len({ruling.id for ruling in reply.rebuttals}) < len(reply.rebuttals):
        raise InvalidReplyError("a rebuttal is ruled on twice")
    if changer_label(citations, arguments, reply.decision_changer) is None:
        raise InvalidReplyError(f"decision_changer must be the label of an argument: {', '.join(arguments)}")


def changer_label(citations: Citations, arguments: Arguments, picked: str) -> str | None:
    """The argument whose decision changer the arbiter picked, by its label or by its words."""
    quoted = (label for label, shown in arguments.items() if not citations.fault(picked, shown["decision_changer"]))
    return _label(picked, arguments) or next(quoted, None)


def _label(written: str, labels: Iterable[str]) -> str | None:
    wanted = written.strip().casefold()
    return next((label for label in labels if wanted in (label.casefold(), label.split()[-1].casefold())), None)


def count(axes: Sequence[Axis]) -> tuple[tuple[str, ...], int]:
    """The most recommended options, of which there are several on a tie, and how many axes each has."""
    votes = Counter(axis.option for axis in axes if axis.option)
    most = max(votes.values(), default=0)
    return tuple(sorted(option for option, number in votes.items() if number == most)), most


def rebuttals(axes: Sequence[Axis], examinations: Sequence[Examination], attacked: str | None) -> list[Rebuttal]:
    top = count(axes)[0]
    by_label = {axis.label: axis for axis in axes}
    found: list[dict[str, Any]] = [
        {"option": target.option, "grade": e.grade, "text": e.weakness, "raised_by": e.axis}
        | {"against": target.name, "source": e.id}
        for e in examinations
        if e.grade != "minor" and (target := by_label[e.label]).option in top
    ]
    found += [
        {"option": attacked, "grade": "material", "text": axis.attack or axis.reason, "raised_by": axis.name}
        | {"against": None, "source": axis.label}
        for axis in axes
        if attacked in top and axis.option not in (None, attacked)
    ]
    return [Rebuttal(id=f"R{number}", **fields) for number, fields in enumerate(found, 1)]


def passages(arguments: Arguments, examinations: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    """All that the arbiter may quote, by the label that it stands under."""
    argued = ("attack", "reason", "counterpoint", "decision_changer")
    return {label: [shown[key] for key in argued if key in shown] for label, shown in arguments.items()} | {
        shown["id"]: [shown["weakness"], shown["corroboration"]] for shown in examinations
    }


def ruled(
    citations: Citations, rebuttal: Rebuttal, rulings: Sequence[Ruling], quotable: Mapping[str, Sequence[str]]
) -> Rebuttal:
    ruling = next((ruling for ruling in rulings if ruling.id == rebuttal.id), None)
    if ruling is None or not ruling.addressed_by:
        return rebuttal
    source = _label(ruling.addressed_by, quotable)
    problem: str | None
    if source is None:
        problem = "there is no such passage"
    elif source == rebuttal.source:
        problem = "a rebuttal cannot answer itself"
    else:
        faults = [citations.fault(ruling.quote or "", text) for text in quotable[source]]
        problem = faults[0] if all(faults) else None
    return rebuttal.model_copy(
        update={"problem": problem} if problem else {"addressed_by": source, "quote": ruling.quote}
    )


def confidence(
    axes: Sequence[Axis], unaddressed: Sequence[Rebuttal], *, lost_examination: bool = False
) -> tuple[Level, tuple[str, ...]]:
    """The confidence level and its reasons. Agreement is a share of all axes, so a lost advocate lowers it."""
    top, most = count(axes)
    share = most / len(axes)
    low = {
        "The axes are tied.": len(top) > 1,
        "Under half of the axes agree.": share < 0.5,
        "A structural rebuttal is unaddressed.": any(rebuttal.grade == "structural" for rebuttal in unaddressed),
    }
    medium = {
        "Under three quarters of the axes agree.": share < 0.75,
        "A rebuttal is unaddressed.": bool(unaddressed),
        "A cross-examination was lost.": lost_examination,
    }
    limits: dict[Level, dict[str, bool]] = {"LOW": low, "MEDIUM": medium}
    for level, tests in limits.items():
        if any(tests.values()):
            return level, tuple(reason for reason, holds in tests.items() if holds)
    return "HIGH", ("Three quarters of the axes or more agree, and no rebuttal is unaddressed.",)


def nearly_equal(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether most axes of each list have one in the other that shares over half of its name's words."""
    ours, theirs = [*map(_words, names)], [*map(_words, others)]
    matched = sum(any(2 * len(one & other) > len(one | other) for other in theirs) for one in ours)
    return matched >= NEARLY_EQUAL * max(len(ours), len(theirs))
