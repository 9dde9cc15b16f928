"""What a poll starts from, what a voter replies, and what it gives back."""

from pydantic import NonNegativeInt, PositiveInt, field_validator

from ...decisions import Option, Packet
from ...engine.results import Result
from ...values import Value
from ..options import option
from .rules import Weights


class PollOptions(Value):
    stop_early: bool = option(False, "Ask the seats in turn, and stop once the rest cannot change the winner.")


class EarlyStop(PollOptions):
    """What a batch adds, so that one run can hold all the votes on a decision."""

    samples: PositiveInt = 1
    weights: Weights | None = None
    threshold: float | None = None
    """The poll goes on until it is also known on which side of this its probability falls."""


class PollBrief(EarlyStop):
    packet: Packet
    sample: NonNegativeInt = 0

    @field_validator("packet")
    @classmethod
    def _has_options(cls, packet: Packet) -> Packet:
        if len(packet.options) == 1:
            raise ValueError("a poll needs two options or more, or none for an open question")
        return packet


class VoterReply(Value):
    reason: str
    option: str


class PollVote(Value):
    model: str
    sample: int
    choice: str | None
    """Null where the model failed."""
    position: int | None = None
    """Where the choice stood among the options as shown, from 0."""
    reason: str = ""


class PollResult(Result):
    question: str = ""
    options: tuple[Option, ...] = ()
    packet_digest: str = ""
    votes: tuple[PollVote, ...] = ()
    option: str | None = None
    answer: str | None = None
    """The winner, on an open question."""
    tied: tuple[str, ...] = ()
    probability: float | None = None
    """The leading option's share of all seats. With learned weights, the chance that it is right."""
    weighted: bool = False
    not_asked: int | None = None
    """The seats that --stop-early spared. Null without that flag."""

    @property
    def headline(self) -> str:
        return self.option or self.answer or (f"tie: {', '.join(self.tied)}" if self.tied else "")
