"""Skeptics test the claims that the chair relies on, against the packet."""

from collections.abc import Sequence
from functools import partial

from ...decisions import Packet
from ...engine.prompts.grammar import Grammar
from ...engine.replies.schemas import Schema
from ...engine.results import Disclosure
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Seat
from ...engine.rounds.table import Table
from ..refutation.rules import majority, require_proof
from .replies import ClaimSkepticReply
from .result import Claim, ClaimVote
from .seats import lenses

PLANNED_CLAIMS = 4


async def challenge(run: Run, packet: Packet, claims: Sequence[Claim], declared: int, chair: str) -> list[Claim]:
    blind = run.table.blinder(packet, {"chair-1": chair}, [lens.name for lens in lenses(run.table, packet)])

    async def test(number: int, claim: Claim) -> Claim:
        if not claim.holds:
            return claim
        shown = claim.model_copy(update={"claim": blind(claim.claim)})
        answers = await run.round(f"claim-{number}", seats(run.table, packet, shown, declared, number, chair))
        votes = tuple(ClaimVote(**dict(answer.reply), seat=answer.seat.id, model=answer.model) for answer in answers)
        upheld, refuted = (sum(vote.verdict == verdict for vote in votes) for verdict in ("UPHELD", "REFUTED"))
        outcome = majority(upheld, refuted, declared)
        count = {"outcome": outcome, "upheld": upheld, "refuted": refuted, "votes": votes}
        return claim.model_copy(update=count | {"holds": outcome != "demoted"})

    tested = await run.together(partial(test, number, claim) for number, claim in enumerate(claims, 1))
    if short := sum(claim.outcome == "unverified" for claim in tested):
        message = f"Too few skeptics voted on {short} of the chair's claims, which stand untested."
        run.disclose(Disclosure(code="no_quorum", message=message, degrades=True))
    return tested


def seats(
    table: Table, packet: Packet, claim: Claim, declared: int, number: int, chair: str
) -> list[Seat[ClaimSkepticReply]]:
    missing = bool(claim.evidence_id) and claim.evidence_label is None
    cited = {"evidence_id": claim.evidence_id, "quote": claim.quote}
    unlike = table.families([chair])
    return [
        Seat(
            id=f"skeptic-{number}.{index}",
            role="claim_skeptic",
            model=model,
            reply=ClaimSkepticReply,
            packet=packet,
            view={"claim": claim.claim, "cited": cited, "target_missing": missing},
            check=partial(_require_proof, table, packet, missing),
            grammar=partial(_verdict_grammar, cited if claim.verified else None),
            avoid=table.kin(unlike),
        )
        for index, model in enumerate(table.across_families(declared, start=number, unlike=unlike), 1)
    ]


def planned(table: Table, packet: Packet, declared: int, chair: str) -> list[Seat[ClaimSkepticReply]]:
    """The claims are not known yet, so an estimate assumes a few."""
    claim = Claim(claim="A claim.", evidence_id=None, quote=None, holds=True, evidence_label=None, verified=False)
    return [seat for n in range(1, PLANNED_CLAIMS + 1) for seat in seats(table, packet, claim, declared, n, chair)]


def _require_proof(table: Table, packet: Packet, target_missing: bool, reply: ClaimSkepticReply) -> None:
    problems = [table.citations.check(packet, each.evidence_id, each.quote)[1] for each in reply.citations]
    require_proof(reply.verdict, problems, target_missing=target_missing)


def _verdict_grammar(cited: object, grammar: Grammar) -> dict[str, Schema]:
    verdicts = ["UPHELD", "REFUTED"] if cited else [None]
    return {"citations": grammar.one_of([[cited] if cited else []]), "verdict": grammar.one_of(verdicts)}
