"""The council: opinions, blind review, and the chair."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...decisions import Activation, Packet
from ...engine.money.estimates import Step, estimate
from ...engine.results import Disclosure
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Round
from ...engine.rounds.table import Table
from ..inquiry import flow as inquiry
from ..reporting import enough
from . import ablations, revisit, rules, seats, skeptics
from .replies import ChairReply, MemberReply, ReviewerReply, TriageReply
from .result import Claim, CouncilBrief, CouncilResult, Mode

_ASKED_FOR = Disclosure(code="lightweight", message="Lightweight mode was asked for: two members and one reviewer.")
_FOR_THE_BUDGET = Disclosure(
    code="lightweight", message="The cap fits only lightweight mode: two members and one reviewer.", degrades=True
)
_ONE_BALLOT = Disclosure(
    code="lightweight", message="Only one ballot was valid, so the review counts as lightweight.", degrades=True
)
_NO_BALLOT = Disclosure(
    code="no_aggregate", message="No ballot was valid: the chair worked from evidence and opinions.", degrades=True
)
_NO_COUNCIL = Disclosure(
    code="no_council",
    message="Fewer than two members answered, so the chair decided alone. Nothing here is independent.",
    degrades=True,
)


async def convene(run: Run, brief: CouncilBrief) -> CouncilResult:
    packet, table = brief.packet, run.table
    run.keep(question=packet.question, options=packet.options, packet_digest=table.show(packet)[1])
    # Facts that the user stated decide before the inquiry is paid for. A triage call reads its exhibits.
    if brief.if_warranted and brief.activation and (declined := await _decline(run, brief, packet)):
        return declined
    chosen_mode = partial(run.remember, "mode", partial(affordable_mode, table, brief))
    if brief.inquires:
        packet = await inquiry.inquire(run, brief, packet, seats.taken_lenses(table, packet, await chosen_mode()))
    if brief.if_warranted and not brief.activation and (declined := await _decline(run, brief, packet)):
        return declined

    mode: Mode = await chosen_mode()
    if mode == "lightweight":
        run.disclose(_ASKED_FOR if brief.mode == mode else _FOR_THE_BUDGET)
    run.keep(mode=mode, ablations=(off := brief.ablations))
    run.disclose(ablations.disclosure(off))

    members = await run.round("opinions", seats.members(table, packet, mode, off))
    checked = await run.checking(packet, lambda: [rules.opinion(table.citations, packet, each) for each in members])
    opinions, shown = await run.checking(packet, lambda: seats.lettered(table, packet, checked, off))
    run.keep(opinions=opinions)

    reviewers: Round[ReviewerReply] = Round()
    if len(opinions) < rules.QUORUM:
        mode = "solo"
        run.disclose(_NO_COUNCIL)
    elif "no_review" not in off:
        reviewers = await _review(run, packet, members, shown, mode, off)
        if not reviewers:
            run.disclose(_NO_BALLOT)
        elif len(reviewers) == 1 and mode == "standard":
            mode = "lightweight"
            run.disclose(_ONE_BALLOT)
    reviews = rules.reviews(reviewers)
    ranked = rules.tally(opinions, reviews)
    run.keep(mode=mode, reviews=reviews, aggregate=ranked)

    rules.require_one_packet(table.show(packet)[1], [*members, *reviewers])
    if "no_chair" in off and ranked:
        run.disclose(rules.self_review(opinions, reviews))
        top = ablations.in_place_of_a_chair(opinions, ranked)
        return _conclude(run, packet, top, (), mode, lost_members=len(members.lost), who="The top-ranked member")
    blind: Any = (lambda data: data) if "no_blinding" in off else seats.blinder(table, packet, [*opinions, *reviews])
    seat = seats.chair(
        table,
        packet,
        mode=mode,
        shown=shown,
        critiqued=seats.critiques(table, reviews, blind),
        ranked=ranked,
        authors=members.models,
        reviewed_by=reviewers.models,
    )
    chair = None
    try:
        chair = await run.ask("synthesis", seat)
    finally:
        run.disclose(rules.self_review(opinions, reviews, chair.model if chair and run.rules > 1 else None))
    said = chair.reply.checked_claims
    claims = await run.checking(packet, lambda: [rules.check_claim(table.citations, packet, each) for each in said])
    if brief.skeptics:
        claims = await skeptics.challenge(run, packet, claims, brief.skeptics, chair.model)
    if brief.earlier:
        run.keep(revisit=await revisit.assess(run, packet, brief.earlier, chair.model))
    return _conclude(run, packet, chair.reply, tuple(claims), mode, lost_members=len(members.lost))


async def _decline(run: Run, brief: CouncilBrief, packet: Packet) -> CouncilResult | None:
    facts: Activation | TriageReply
    facts = brief.activation or (await run.ask("triage", seats.triage(run.table, packet))).reply
    if not (unmet := rules.unmet_conditions(facts)):
        return None
    to_collect = facts.to_collect if isinstance(facts, TriageReply) else brief.packet.unknowns
    return CouncilResult(**run.kept, status="declined", unmet_conditions=unmet, to_collect=to_collect)


def affordable_mode(table: Table, brief: CouncilBrief) -> Mode:
    """The mode that fits the caps. If none does, the one asked for, which a resume with a higher cap completes."""
    if table.config.max_cost is None and table.config.max_tokens is None:
        return brief.mode
    modes: tuple[Mode, ...] = (brief.mode, "lightweight")
    return next((m for m in modes if estimate(table, _steps(table, brief, m)).fits(table.config)), brief.mode)


async def _review(
    run: Run, packet: Packet, members: Round[MemberReply], shown: seats.Responses, mode: Mode, off: Sequence[str]
) -> Round[ReviewerReply]:
    start, count = seats.size(run.table, mode)
    seat = partial(seats.reviewers, run.table, packet, shown, start=start, off=off)
    reviewers = await run.round("reviews", seat(range(count), avoid=members.models))
    if mode == "standard" and len(reviewers) < rules.QUORUM:
        failed = {lost.model for lost in reviewers.lost}
        avoid = members.models | failed
        reviewers += await run.round(
            "extra-review", seat(range(count, count + 1), avoid=failed if avoid >= {*run.table.config.pool} else avoid)
        )
    return reviewers


def _conclude(
    run: Run,
    packet: Packet,
    chair: ChairReply,
    claims: tuple[Claim, ...],
    mode: Mode,
    *,
    lost_members: int,
    who: str = "The chair",
) -> CouncilResult:
    opinions, ranked = run.kept["opinions"], run.kept["aggregate"]
    option = packet.resolve(chair.option)
    limits = list(rules.ceilings(chair, claims, mode=mode, lost_members=lost_members, ranked=ranked is not None))
    confidence, reasons = rules.confidence(chair, limits, who)
    run.disclose(departure := rules.departure(option, opinions, ranked))
    return CouncilResult(
        **run.kept,
        option=option,
        answer=chair.answer,
        recommendation=chair.recommendation,
        confidence=confidence,
        confidence_reasons=reasons,
        departs_from_ranking=bool(departure),
        claims=claims,
        **chair.model_dump(include={"agreements", "conflicts", "seen_by_one", "not_covered"}),
        dissent=rules.dissent(chair, option, opinions),
        unresolved_disagreements=chair.unresolved_disagreements,
        decision_changers=chair.decision_changers,
    )


def _steps(table: Table, brief: CouncilBrief, mode: Mode) -> list[Step]:
    asks = brief.if_warranted and brief.activation is None
    triage = [Step("triage", [seats.triage(table, brief.packet)])] if asks else []
    steps = [*triage, *seats.steps(table, brief.packet, mode, brief.ablations)]
    if brief.skeptics:
        steps.append(Step("claims", skeptics.planned(table, brief.packet, brief.skeptics, steps[-1].seats[0].model)))
    if brief.earlier and brief.earlier.conditions:
        steps.append(Step("conditions", [revisit.assessor(brief.packet, brief.earlier, table.chair())]))
    return inquiry.before(steps, table, brief, brief.packet, seats.taken_lenses(table, brief.packet, mode))


def plan(table: Table, brief: CouncilBrief) -> Sequence[Step]:
    if brief.if_warranted and brief.activation and rules.unmet_conditions(brief.activation):
        return []
    *steps, last = _steps(table, brief, mode := affordable_mode(table, brief))
    said = ""
    if mode != brief.mode:
        ample = enough(estimate(table, _steps(table, brief, brief.mode)))
        said = f"The cap allows only lightweight mode, and {ample} would fit standard mode."
    elif table.config.max_cost is not None or table.config.max_tokens is not None:
        said = f"It runs in {mode} mode."
    return [*steps, replace(last, assumes=said)]
