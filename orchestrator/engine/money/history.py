"""How much each model reads and writes in a role, and how long it takes, learned from stored runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from ...settings import shipped
from ..calls.models import Model
from .bills import Bill

SMALL_MODEL_TOKENS = 200
TOKENS_A_SECOND = 50
IN_PROCESS_TOKENS_A_SECOND = 10
FEWEST_SEATS = 3


@dataclass(frozen=True)
class Habit:
    """A seat's output tokens over all its turns: the mean, and what is low and high."""

    output: float
    low: float
    high: float
    seconds: float
    turns: float = 1
    tokens_a_guess: float = 1
    """The input tokens that the model counts for each that we guess."""
    beside_packet: float | None = None
    """Our guess at all that it read beside the packet. None where nothing was learned."""
    cached_share: float = 0


@dataclass(frozen=True)
class History:
    habits: Mapping[tuple[str, str], Habit] = field(default_factory=dict)

    @classmethod
    def of(cls, seats: Iterable[Sequence[Bill]]) -> Self:
        grouped = defaultdict(list)
        for calls in seats:
            replied = [(sent, got) for sent, got in calls if "text" in got and got.get("tokens") and "size" in sent]
            if replied and len({sent["model"] for sent, _ in replied}) == 1:
                grouped[replied[0][0]["model"], replied[0][0]["role"]].append(replied)
        return cls({key: _habit(each) for key, each in grouped.items() if len(each) >= FEWEST_SEATS})

    def habit(self, model: Model, role: str) -> Habit:
        if known := self.habits.get((model.name, role)):
            return known
        usual = shipped("models")["usual_output"]
        output = SMALL_MODEL_TOKENS if model.small else usual.get(role, usual["other"])
        speed = IN_PROCESS_TOKENS_A_SECOND if model.via.api == "local" else TOKENS_A_SECOND
        return Habit(output, output / 2, 2 * output + (0 if model.small else usual["thinking"]), output / speed)


def _habit(seats: Sequence[Sequence[Bill]]) -> Habit:
    calls = [bill for each in seats for bill in each]
    outputs = sorted(sum(got["tokens"]["output"] for _, got in each) for each in seats)
    read, mean = sum(got["tokens"]["input"] for _, got in calls), fmean(outputs)
    direct = [each for each in seats if not each[0][0].get("spooled")]
    return Habit(
        output=mean,
        low=min(mean, outputs[len(outputs) // 10]),
        high=max(mean, outputs[-1 - len(outputs) // 10]),
        seconds=fmean(
            [sum(got["at"] - sent["at"] for sent, got in each) for each in direct] or [mean / TOKENS_A_SECOND]
        ),
        turns=len(calls) / len(seats),
        tokens_a_guess=read / (sum(sent["size"] for sent, _ in calls) or 1),
        beside_packet=sum(sent["size"] - sent["packet_size"] for sent, _ in calls) / len(seats),
        cached_share=sum(got["tokens"]["cached"] for _, got in calls) / (read or 1),
    )
