"""What polls on open questions, debates and mixtures share: a seat that gives a short answer with its reasons."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..decisions import Packet
from ..decisions.answers import plain
from ..engine.prompts.blinding import lettered
from ..engine.prompts.grammar import Grammar
from ..engine.replies.parsing import R, Text
from ..engine.replies.schemas import Schema
from ..engine.rounds.seats import Answer, Seat
from ..engine.rounds.table import Table
from ..values import Value


class Attempt(Value):
    reasoning: str
    answer: Text


def seat(
    name: str, role: str, model: str, reply: type[R], packet: Packet, substitutes: int = 0, **view: Any
) -> Seat[R]:
    def tight(grammar: Grammar) -> dict[str, Schema]:
        return {
            "answer": grammar.one_of(each.id for each in packet.options) if packet.options else grammar.short_answer()
        }

    return Seat(
        id=name,
        role=role,
        model=model,
        reply=reply,
        packet=packet,
        view=view,
        choices={"answer": packet.answers} if packet.options else {},
        grammar=tight,
        substitutes=substitutes,
    )


def choice_of(packet: Packet, answer: str) -> str:
    """What an answer counts as in a vote. Equal answers have the same."""
    return (packet.resolve(answer) if packet.options else plain(answer)) or answer


def blinded(table: Table, packet: Packet, answers: Iterable[Answer[Any]], reader: str) -> Mapping[str, Any]:
    """Replies without their authors, in an order of the reader's own."""
    listed = list(answers)
    blind = table.blinder(packet, {each.seat.id: each.model for each in listed}, ())
    shown = [table.as_asked(each.seat.role, each.seat.reply, each.reply.model_dump()) for each in listed]
    return lettered(
        [each | blind({k: v for k, v in each.items() if k != "answer"}) for each in shown],
        "Answer",
        table.seed + reader,
    )
