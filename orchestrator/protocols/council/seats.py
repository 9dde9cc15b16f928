"""The council's seats: which model takes each, and all that it is shown."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import islice, permutations
from typing import Any

from pydantic_core import to_json

from ...decisions import Packet
from ...engine.money.estimates import Step
from ...engine.prompts.blinding import Blinder, letters, spellings, turned
from ...engine.prompts.grammar import Grammar
from ...engine.replies.schemas import Schema
from ...engine.rounds.seats import Seat
from ...engine.rounds.table import Table
from ...errors import InputError
from ...settings.config import Lens
from . import by_hand, rules
from .ballots import Aggregate
from .replies import ChairReply, MemberReply, ReviewerReply, TriageReply
from .result import Mode, Opinion, Review

Responses = Mapping[str, Mapping[str, Any]]
"""Blinded opinions, by label."""

_QUOTABLE_ITEMS = 12


def size(table: Table, mode: Mode) -> tuple[int, int]:
    """How many members and reviewers."""
    return (2, 1) if mode == "lightweight" else (table.config.members, table.config.reviewers)


def triage(table: Table, packet: Packet) -> Seat[TriageReply]:
    return Seat(id="triage-1", role="triage", model=table.chair(), reply=TriageReply, packet=packet)


def lenses(table: Table, packet: Packet) -> Sequence[Lens]:
    """The default lenses weigh options, so an open question has its own. Those that the user chose are kept."""
    prompts, chosen = table.setup.prompts, table.config.lenses
    return (not packet.options and prompts.is_general(chosen) and prompts.open_lenses) or chosen


def _task(table: Table, packet: Packet) -> dict[str, Any]:
    """What the templates need to know of the question. The default rubric does not fit an open one."""
    return {"has_rubric": bool(packet.rubric and (packet.options or not table.setup.prompts.is_general(packet.rubric)))}


def _required(table: Table, packet: Packet) -> tuple[str, ...]:
    return ("option",) if packet.options and table.rules > 1 else ()


def taken_lenses(table: Table, packet: Packet, mode: Mode) -> Sequence[Lens]:
    count = size(table, mode)[0]
    taken = lenses(table, packet)[:count]
    if len({lens.name.casefold() for lens in taken}) < count:
        raise InputError(f"{count} members need {count} distinct lenses. Give each a [[lenses]] table in the config.")
    return taken


def _omitted(packet: Packet) -> tuple[str, ...]:
    return ("answer",) if packet.options else ()


def members(table: Table, packet: Packet, mode: Mode, off: Collection[str] = ()) -> list[Seat[MemberReply]]:
    taken: Sequence[Lens | None] = (
        [None] * size(table, mode)[0] if "no_lenses" in off else taken_lenses(table, packet, mode)
    )
    return [
        Seat(
            id=f"member-{number}",
            role="member",
            model=model,
            reply=MemberReply,
            packet=packet,
            view={"lens": lens, **_task(table, packet)},
            lens=lens.name if lens else None,
            omitted=_omitted(packet),
            choices={"option": packet.answers},
            required=_required(table, packet),
            check=partial(rules.require_option, packet),
            grammar=partial(_citation_grammar, packet, "decisive_evidence"),
        )
        for number, (lens, model) in enumerate(zip(taken, table.models(len(taken)), strict=True), 1)
    ]


def blinder(table: Table, packet: Packet, authors: Sequence[Opinion | Review]) -> Blinder:
    names = [lens.name for lens in lenses(table, packet)]
    return table.blinder(packet, {author.seat: author.model for author in authors}, names)


def _blinded(table: Table, opinion: Opinion, blind: Callable[[Any], Any]) -> Any:
    data = table.as_asked("member", MemberReply, opinion.model_dump(exclude={"label", "seat", "lens", "model"}))
    if data.get("answer") is None:
        data.pop("answer", None)
    for citation in data["decisive_evidence"]:
        problem = citation.pop("problem")
        citation["check"] = "verified" if citation.pop("verified") else f"unverified: {problem}"
    return blind(data)


def as_hand_run(table: Table, packet: Packet, opinions: Sequence[Opinion]) -> list[by_hand.Response]:
    """The blinded opinions as input for `prepare`. With the run's seed, it gives them the run's labels."""
    blind = blinder(table, packet, opinions)
    return [
        by_hand.Response(member=opinion.seat, content=to_json(_blinded(table, opinion, blind), indent=1).decode())
        for opinion in sorted(opinions, key=lambda opinion: opinion.seat)
    ]


def lettered(
    table: Table, packet: Packet, opinions: Sequence[Opinion], off: Collection[str] = ()
) -> tuple[tuple[Opinion, ...], Responses]:
    """The opinions shuffled and labelled, and what other seats are shown of them."""
    by_seat = {opinion.seat: opinion for opinion in opinions}
    order = as_hand_run(table, packet, opinions)
    order = order if "fixed_order" in off else list(by_hand.shuffle(order, table.seed))
    labelled = {f"Response {letters(index)}": response for index, response in enumerate(order)}
    return (
        tuple(by_seat[response.member].model_copy(update={"label": label}) for label, response in labelled.items()),
        {
            label: _signed(table, by_seat[response.member]) if "no_blinding" in off else json.loads(response.content)
            for label, response in labelled.items()
        },
    )


def _signed(table: Table, opinion: Opinion) -> Any:
    return _blinded(table, opinion, lambda data: data) | {"author": opinion.model, "lens": opinion.lens}


def reviewers(
    table: Table,
    packet: Packet,
    shown: Responses,
    numbers: range,
    *,
    start: int,
    avoid: Collection[str],
    off: Collection[str] = (),
) -> list[Seat[ReviewerReply]]:
    labels = list(shown)
    models = table.models(len(numbers), start=start + numbers.start, avoid=avoid)
    orders = [
        {label: shown[label] for label in turned(labels, 0 if "fixed_order" in off else n)} if shown else {}
        for n in numbers
    ]
    return [
        Seat(
            id=f"reviewer-{number + 1}",
            role="reviewer",
            model=model,
            reply=ReviewerReply,
            packet=packet,
            view={"responses": order, **_task(table, packet)},
            choices=dict.fromkeys(("label", "ranking"), spellings(labels)),
            check=partial(rules.require_ballot, labels),
            grammar=partial(_ballot_grammar, order),
            avoid=frozenset(avoid),
        )
        for number, model, order in zip(numbers, models, orders, strict=True)
    ]


def critiques(table: Table, reviews: Sequence[Review], blind: Callable[[Any], Any]) -> list[Any]:
    said = (review.model_dump(exclude={"seat", "model", "reading_order"}) for review in reviews)
    return [blind(table.as_asked("reviewer", ReviewerReply, each)) for each in said]


def chair(
    table: Table,
    packet: Packet,
    *,
    mode: Mode,
    shown: Responses,
    critiqued: Sequence[Any] = (),
    ranked: Aggregate | None = None,
    authors: frozenset[str],
    reviewed_by: frozenset[str],
) -> Seat[ChairReply]:
    seated = authors | reviewed_by
    # Where every model has sat, one that only reviewed is better than one that wrote an opinion.
    avoid = authors if seated >= set(table.config.pool) and table.rules > 1 else seated
    model = table.chair(start=sum(size(table, mode)), avoid=avoid)
    return Seat(
        id="chair-1",
        role="chair",
        model=model,
        reply=ChairReply,
        packet=packet,
        view={
            "mode": mode,
            "responses": shown,
            "reviews": critiqued,
            "standings": [s.model_dump(exclude={"member"}) for s in ranked.ranking] if ranked else [],
            "single_family": len(table.families(seated)) == 1,
            "self_review": bool(authors & reviewed_by),
            "wrote_opinion": model in authors,
            **_task(table, packet),
        },
        choices={"option": packet.answers},
        required=_required(table, packet),
        check=partial(rules.require_option, packet),
        grammar=partial(_citation_grammar, packet, "checked_claims"),
        omitted=_omitted(packet),
        substitutes=len(table.setup.models),
        avoid=authors,
    )


def steps(table: Table, packet: Packet, mode: Mode, off: Collection[str] = ()) -> list[Step]:
    first = members(table, packet, mode, off)
    authors = frozenset(seat.model for seat in first)
    second = reviewers(
        table, packet, {}, range(0 if "no_review" in off else size(table, mode)[1]), start=len(first), avoid=authors
    )
    last = chair(
        table, packet, mode=mode, shown={}, authors=authors, reviewed_by=frozenset(seat.model for seat in second)
    )
    return [
        Step("opinions", first),
        Step("reviews", second, reads=len(first)),
        Step("synthesis", [] if "no_chair" in off else [last], reads=len(first) + len(second)),
    ]


def _citation_grammar(packet: Packet, field: str, grammar: Grammar) -> dict[str, Schema]:
    """A small model picks its quote from the packet's real sentences, and then says what that shows."""
    items = [item for item in packet.citable.values() if grammar.passages(item.text)]
    evidence = {item.id for item in packet.evidence}
    citations = [
        grammar.record(
            evidence_id=grammar.one_of([item.id]),
            **({"evidence_label": grammar.one_of([item.label])} if field == "decisive_evidence" else {}),
            quote=grammar.one_of(grammar.passages(item.text)),
            claim=grammar.sentence("claim"),
            **({"holds": {"type": "boolean"}} if field == "checked_claims" else {}),
        )
        for item in ([item for item in items if item.id in evidence] or items)[:_QUOTABLE_ITEMS]
    ]
    return {
        field: grammar.each([{"anyOf": citations}] if citations else []),
        "option": grammar.one_of([option.id for option in packet.options] or [None]),
        "answer": grammar.short_answer(),
    }


def _ballot_grammar(shown: Responses, grammar: Grammar) -> dict[str, Schema]:
    def evaluation(label: str) -> Schema:
        about = {"label": label, "option": shown[label]["option"] or "its answer"}
        texts = ("strengths", "weaknesses", "unsupported_claims")
        return grammar.record(
            label=grammar.one_of([label]), **{text: grammar.each([grammar.sentence(text, **about)]) for text in texts}
        )

    return {
        "evaluations": grammar.each(map(evaluation, shown)),
        "ranking": grammar.one_of(map(list, islice(permutations(shown), 120))),
    }
