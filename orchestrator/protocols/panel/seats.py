"""The panel's seats: which model takes each, and all that it is shown."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ...decisions import Packet
from ...engine.money.estimates import Step
from ...engine.prompts.blinding import Blinder, spellings
from ...engine.prompts.grammar import Grammar
from ...engine.replies.schemas import Schema
from ...engine.rounds.seats import Seat
from ...engine.rounds.table import Table
from . import rules
from .replies import AdvocateReply, ArbiterReply, AxesReply, ExaminerReply, InlineReply
from .result import Axis, PanelBrief, Rebuttal
from .rules import Arguments

# A small model repeats itself, so each of its three axes must open with a letter from another range.
_INITIALS = ("A-D", "E-P", "Q-Z")


def deriver(table: Table, brief: PanelBrief) -> Seat[AxesReply]:
    needs_leader = brief.stance == "adversarial" and not brief.leading
    return Seat(
        id="axes-1",
        role="axes",
        model=table.chair(),
        reply=AxesReply,
        packet=brief.packet,
        view={"domain": brief.decision_domain},
        check=partial(rules.require_leader if needs_leader else rules.require_axes, brief.packet),
        grammar=partial(_axes_grammar, brief.packet, False),
        substitutes=len(table.setup.models),
    )


def inline(table: Table, brief: PanelBrief) -> Seat[InlineReply]:
    adversarial = brief.stance == "adversarial"
    return Seat(
        id="inline-1",
        role="inline",
        model=table.chair(),
        reply=InlineReply,
        packet=brief.packet,
        view={"domain": brief.decision_domain, "adversarial": adversarial}
        | {"attacked": brief.leading if adversarial else None},
        check=partial(rules.require_axes, brief.packet),
        grammar=partial(_axes_grammar, brief.packet, True),
        substitutes=len(table.setup.models),
    )


def advocates(
    table: Table, packet: Packet, domain: str, axes: Sequence[Axis], attacked: str | None
) -> list[Seat[AdvocateReply]]:
    def grammar(grammar: Grammar) -> dict[str, Schema]:
        attack = grammar.sentence("attack", option=attacked) if attacked else grammar.one_of([None])
        return {"attack": attack, "option": grammar.one_of(option.id for option in packet.options)}

    return [
        Seat(
            id=f"advocate-{number}",
            role="advocate",
            model=model,
            reply=AdvocateReply,
            packet=packet,
            view={"axis": axis.model_dump(include={"name", "definition"}), "domain": domain, "attacked": attacked},
            lens=axis.name,
            choices={"option": packet.answers},
            grammar=grammar,
        )
        for number, (axis, model) in enumerate(zip(axes, table.models(len(axes)), strict=True), 1)
    ]


def blinder(table: Table, packet: Packet, axes: Sequence[Axis], more: Mapping[str, str]) -> Blinder:
    authors = {axis.seat: axis.model for axis in axes if axis.seat and axis.model}
    return table.blinder(packet, {**authors, **more}, [axis.name for axis in axes])


def arguments(axes: Sequence[Axis], blind: Blinder) -> Arguments:
    shown = {"attack", "reason", "counterpoint", "decision_changer"}
    argued = {axis.label: axis for axis in axes if axis.label}
    return {
        label: {"option": argued[label].option, **blind(argued[label].model_dump(include=shown, exclude_none=True))}
        for label in sorted(argued)
    }


def examiners(packet: Packet, domain: str, axes: Sequence[Axis], shown: Arguments) -> list[Seat[ExaminerReply]]:
    """Each advocate cross-examines on the model that it argued on."""
    seats = []
    for number, axis in enumerate(axes, 1):
        others = {label: argument for label, argument in shown.items() if label != axis.label}
        if axis.model:
            seats.append(
                Seat(
                    id=f"examiner-{number}",
                    role="examiner",
                    model=axis.model,
                    reply=ExaminerReply,
                    packet=packet,
                    view={"domain": domain, "own": shown.get(axis.label or "", {}), "arguments": others},
                    lens=axis.name,
                    choices={"label": spellings(others)},
                    check=partial(rules.require_each, others),
                    grammar=partial(_examiner_grammar, others),
                )
            )
    return seats


def arbiter(
    table: Table,
    packet: Packet,
    axes: Sequence[Axis],
    shown: Arguments,
    examinations: Sequence[Mapping[str, Any]],
    raised: Sequence[Rebuttal],
    blind: Blinder,
) -> Seat[ArbiterReply]:
    listed = [
        each.model_dump(include={"id", "option", "grade", "source"}) | {"text": blind(each.text)} for each in raised
    ]
    return Seat(
        id="arbiter-1",
        role="arbiter",
        model=table.chair(start=len(axes), avoid={axis.model for axis in axes if axis.model}),
        reply=ArbiterReply,
        packet=packet,
        view={"arguments": shown, "examinations": examinations, "rebuttals": listed, "leading": rules.count(axes)[0]},
        choices={"id": [rebuttal.id for rebuttal in raised]},
        check=partial(rules.require_rulings, table.citations, shown),
        # Picking a real sentence would pass the check by construction, so a small model addresses nothing.
        grammar=lambda grammar: {"decision_changer": grammar.one_of(shown)},
    )


def steps(table: Table, packet: Packet, domain: str, axes: Sequence[Axis], attacked: str | None) -> list[Step]:
    """The rounds that need consent."""
    first = advocates(table, packet, domain, axes, attacked)
    seated = [axis.model_copy(update={"model": seat.model}) for axis, seat in zip(axes, first, strict=True)]
    last = arbiter(table, packet, seated, {}, [], [], blinder(table, packet, [], {}))
    return [
        Step("advocacy", first),
        Step("cross-examination", examiners(packet, domain, seated, {}), reads=len(axes)),
        Step("arbitration", [last], reads=2 * len(axes)),
    ]


def _axes_grammar(packet: Packet, weighed: bool, grammar: Grammar) -> dict[str, Schema]:
    named = [] if packet.options else ["first", "second"]
    option = grammar.one_of([option.id for option in packet.options] or named)
    axes = (
        grammar.record(
            name={"type": "string", "pattern": f"^[{initials}][a-z]{{3,14}}( [a-z]{{3,14}})?$"},
            definition=grammar.sentence("definition"),
            **({"reason": grammar.sentence("reason"), "option": option} if weighed else {}),
        )
        for initials in _INITIALS
    )
    options = (grammar.record(id=grammar.one_of([name]), description=grammar.sentence(name)) for name in named)
    return {"options": grammar.each(options), "axes": grammar.each(axes), "leading_option": option}


def _examiner_grammar(others: Arguments, grammar: Grammar) -> dict[str, Schema]:
    examinations = (
        grammar.record(
            label=grammar.one_of([label]),
            weakness=grammar.sentence("weakness", option=argument["option"]),
            grade=grammar.one_of(["minor", "material", "structural"]),
            corroboration=grammar.sentence("corroboration"),
        )
        for label, argument in others.items()
    )
    return {"examinations": grammar.each(examinations)}
