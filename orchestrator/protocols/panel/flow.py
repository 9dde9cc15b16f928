"""The panel: axes, consent, advocacy, cross-examination, and the arbiter."""

from collections.abc import Sequence
from functools import partial

from ...decisions import Packet
from ...engine.money.estimates import Estimate, Step, estimate
from ...engine.prompts.blinding import lettered
from ...engine.results import Disclosure
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Round
from ...engine.rounds.table import Table
from ...settings.config import Lens
from ..inquiry import flow as inquiry
from . import rules, seats
from .replies import AdvocateReply, ExaminerReply
from .result import Axis, Examination, Level, PanelBrief, PanelResult

_OFFER = "With --inline, one call reasons through the axes instead, which is no panel."
_NO_PANEL = "This is no panel: one call reasoned through all the axes, and nothing here is independent."


async def deliberate(run: Run, brief: PanelBrief) -> PanelResult:
    table, domain = run.table, brief.decision_domain
    run.keep(question=brief.packet.question, options=brief.packet.options, packet_digest=table.show(brief.packet)[1])
    run.keep(decision_domain=domain, stance=brief.stance, inline=brief.inline)
    if brief.inline:
        return await _inline(run, brief)

    derived = (await run.ask("axes", seats.deriver(table, brief))).reply
    packet = rules.with_options(brief.packet, derived)
    axes = [Axis(name=axis.name, definition=axis.definition) for axis in derived.axes]
    attacked = None
    if brief.stance == "adversarial":
        attacked = brief.leading or rules.option_named(packet, derived.leading_option)
    run.keep(options=packet.options, axes=axes, leading=attacked)
    await _compare_with_recent(run, axes)
    rest = await run.remember(
        "estimate",
        lambda: estimate(table, _after_axes(table, brief, packet, axes, attacked), check=False).model_dump(),
    )
    run.keep(estimate=Estimate.model_validate(rest))
    if brief.inquires:
        packet = await inquiry.inquire(run, brief, packet, _lenses(axes))

    advocates = seats.advocates(table, packet, domain, axes, attacked)
    argued = await run.round("advocacy", advocates, need=rules.QUORUM, advice=_OFFER)
    axes = _with_arguments(run, packet, axes, argued, adversarial=bool(attacked))
    shown = seats.arguments(axes, seats.blinder(table, packet, axes, {}))
    run.keep(axes=axes)

    examined = await run.round("cross-examination", seats.examiners(packet, domain, axes, shown))
    examinations = _numbered(examined)
    run.keep(examinations=examinations)

    blind = seats.blinder(table, packet, axes, {answer.seat.id: answer.model for answer in examined})
    record = [
        each.model_dump(include={"id", "label", "grade"})
        | blind(each.model_dump(include={"weakness", "corroboration"}))
        for each in examinations
    ]
    raised = rules.rebuttals(axes, examinations, attacked)
    changer = next(axis.label for axis in axes if axis.option in rules.count(axes)[0])
    for answer in await run.round("arbitration", [seats.arbiter(table, packet, axes, shown, record, raised, blind)]):
        raised = [
            rules.ruled(table.citations, each, answer.reply.rebuttals, rules.passages(shown, record)) for each in raised
        ]
        changer = rules.changer_label(table.citations, shown, answer.reply.decision_changer)
        run.keep(next_step=answer.reply.next_step or None)

    unaddressed = [rebuttal for rebuttal in raised if not rebuttal.addressed_by]
    run.keep(
        unresolved_rebuttals=unaddressed,
        addressed_rebuttals=[rebuttal for rebuttal in raised if rebuttal.addressed_by],
        decision_changer=next(axis.decision_changer for axis in axes if axis.label == changer),
    )
    return _scorecard(run, *rules.confidence(axes, unaddressed, lost_examination=bool(examined.lost)))


async def _inline(run: Run, brief: PanelBrief) -> PanelResult:
    reply = (await run.ask("inline", seats.inline(run.table, brief))).reply
    packet = rules.with_options(brief.packet, reply)
    axes = [Axis(**axis.model_dump() | {"option": rules.option_named(packet, axis.option)}) for axis in reply.axes]
    run.keep(
        options=packet.options, axes=axes, decision_changer=reply.decision_changer, next_step=reply.next_step or None
    )
    run.disclose(Disclosure(code="no_panel", message=_NO_PANEL))
    await _compare_with_recent(run, axes)
    return _scorecard(run, "LOW", ("No panel sat.",))


async def _compare_with_recent(run: Run, axes: Sequence[Axis]) -> None:
    names: list[str] = await run.remember("axes", lambda: [axis.name for axis in axes])
    similar: str | None = await run.remember("similar", partial(_similar_run, run, names))
    if similar:
        message = f"These axes nearly equal those of run {similar}. The two may be one decision."
        run.disclose(Disclosure(code="similar_axes", message=message))


async def _similar_run(run: Run, names: Sequence[str]) -> str | None:
    recent = await run.others("axes")
    return next((run_id for run_id, theirs in recent.items() if rules.nearly_equal(names, theirs)), None)


def _with_arguments(
    run: Run, packet: Packet, axes: Sequence[Axis], argued: Round[AdvocateReply], *, adversarial: bool
) -> list[Axis]:
    by_axis = {
        answer.seat.lens: dict(answer.reply)
        | {"option": packet.resolve(answer.reply.option), "attack": (adversarial and answer.reply.attack) or None}
        | {"label": label, "seat": answer.seat.id, "model": answer.model}
        for label, answer in lettered(argued.answers, "Argument", run.seed).items()
    }
    return [axis.model_copy(update=by_axis.get(axis.name)) for axis in axes]


def _numbered(examined: Round[ExaminerReply]) -> list[Examination]:
    """Number the examinations by the argument examined, so that the numbers do not reveal their authors."""
    made = [(each, answer.seat.lens or "") for answer in examined for each in answer.reply.examinations]
    made.sort(key=lambda pair: (pair[0].label, pair[0].weakness))
    return [Examination(**dict(each), id=f"Examination {n}", axis=axis) for n, (each, axis) in enumerate(made, 1)]


def _scorecard(run: Run, level: Level, reasons: tuple[str, ...]) -> PanelResult:
    top, converged = rules.count(run.kept["axes"])
    option, tied = (top[0], ()) if len(top) == 1 else (None, top)
    return PanelResult(
        **run.kept, option=option, tied=tied, converged=converged, confidence=level, confidence_reasons=reasons
    )


def _lenses(axes: Sequence[Axis]) -> list[Lens]:
    return [Lens.model_construct(name=axis.name, focus=axis.definition) for axis in axes]


def _after_axes(
    table: Table, brief: PanelBrief, packet: Packet, axes: Sequence[Axis], attacked: str | None
) -> list[Step]:
    steps = seats.steps(table, packet, brief.decision_domain, axes, attacked)
    return inquiry.before(steps, table, brief, packet, _lenses(axes))


def plan(table: Table, brief: PanelBrief) -> Sequence[Step]:
    """The axes are not known yet, so this plans for the most."""
    if brief.inline:
        return [Step("inline", [seats.inline(table, brief)])]
    axes = [Axis(name=f"axis {number + 1}", definition="") for number in range(rules.MOST_AXES)]
    rest = _after_axes(table, brief, brief.packet, axes, None)
    return [Step("axes", [seats.deriver(table, brief)], assumes="A panel is taken at six axes."), *rest]
