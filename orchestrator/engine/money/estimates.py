"""What a run will take, worked out before any call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import InputError
from ...settings import Config
from ...values import Value
from ..calls.provider import Tokens
from ..calls.requests import first_request
from ..results import Disclosure, Prose
from ..rounds.seats import Seat
from ..rounds.table import Table
from ..setup import Setup
from . import tokens
from .budget import Spend, least_cap, worst_case
from .history import SMALL_MODEL_TOKENS

REPLY_TOKENS = 800
"""The assumed size of a reply that another seat reads."""
LEAST_ROOM = 256
SMALL_CONTEXT = "small_context"
COSTS = ("cost_usd", "low_cost_usd", "high_cost_usd", "max_cost_usd")


@dataclass(frozen=True)
class Step:
    """A planned round. Earlier replies do not exist yet, so `reads` says how many each seat will be shown."""

    round: str
    seats: Sequence[Seat[Any]]
    reads: int = 0
    left_out: Sequence[str] = ()
    assumes: str = ""
    looked_up: int = 0
    """The most characters of lookups or exhibits that each prompt will hold. Half of them are taken as likely."""


class PlannedCall(Value):
    seat: str
    round: str
    role: str
    lens: str | None
    model: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    max_tokens: int
    max_cost_usd: float | None
    low_cost_usd: float | None = None
    high_cost_usd: float | None = None
    least_tokens: int = 0
    least_cost_usd: float | None = None
    """What must be left of a cap for it to be made, with its output cap lowered."""
    seconds: float = 0
    learned: bool = False


class Estimate(Value):
    """For a run with no retry. `max_` figures are what the calls would reserve with their whole output caps."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    max_cost_usd: float | None
    seconds: int
    seats: tuple[PlannedCall, ...]
    left_out: tuple[Prose, ...] = ()
    """Calls that cannot be foreseen, and are in no figure."""
    assumes: Prose = ""
    """What the figures take for granted, as a sentence."""
    low_cost_usd: float | None = None
    high_cost_usd: float | None = None
    learned_calls: int = 0
    """The calls whose figures come from stored runs of the same model and role."""

    def least_caps(self) -> Spend:
        """The lowest caps under which each call can be made, once those before it have cost what is likely."""
        spent = least = Spend()
        for call in self.seats:
            needed = spent + Spend(call.least_cost_usd or 0, call.least_tokens)
            least = Spend(max(least.usd, needed.usd), max(least.tokens, needed.tokens))
            spent += Spend(call.cost_usd or 0, call.input_tokens + call.output_tokens)
        return least

    def ample_caps(self) -> Spend:
        """Caps to suggest, with room for replies that run long."""
        least = self.least_caps()
        usd = max(1.25 * least.usd, 2 * (self.cost_usd or 0))
        return Spend(
            math.ceil(usd * 100) / 100, max(least.tokens * 5 // 4, 2 * (self.input_tokens + self.output_tokens))
        )

    def fits(self, config: Config) -> bool:
        return self.least_caps().within(config)


def estimate(table: Table, steps: Sequence[Step], *, check: bool = True) -> Estimate:
    """With `check`, it also refuses a prompt that is too large for its seat's model."""
    rounds = [[_planned(table, step, seat, check=check) for seat in step.seats] for step in steps]
    calls = [call for planned in rounds for call in planned]
    priced = all(call.cost_usd is not None for call in calls)
    return Estimate(
        calls=len(calls),
        input_tokens=sum(call.input_tokens for call in calls),
        output_tokens=sum(call.output_tokens for call in calls),
        **{name: round(sum(getattr(call, name) for call in calls), 6) if priced else None for name in COSTS},
        learned_calls=sum(call.learned for call in calls),
        seconds=round(sum(_seconds(table, planned) for planned in rounds)),
        seats=tuple(calls),
        left_out=tuple(dict.fromkeys(name for step in steps for name in step.left_out)),
        assumes=" ".join(dict.fromkeys(step.assumes for step in steps if step.assumes)),
    )


def _planned(table: Table, step: Step, seat: Seat[Any], *, check: bool) -> PlannedCall:
    model = table.setup.models[seat.model]
    request = first_request(model, seat.role, table.prompt(seat, seat.model))
    replies = step.reads * (SMALL_MODEL_TOKENS if model.small else REPLY_TOKENS)
    habit, size = table.setup.history.habit(model, seat.role), tokens.likely(request)
    read = size + replies + step.looked_up // 8
    is_too_long = check and model.context_window and read + LEAST_ROOM > model.context_window
    cached = tokens.likely(request.shared) if request.cache else 0
    if habit.beside_packet is not None:
        guess = max(habit.turns * size, habit.turns * tokens.likely(request.shared) + habit.beside_packet)
        read = round(guess * habit.tokens_a_guess)
        cached = round(read * habit.cached_share)
    most = request.max_output_tokens * habit.turns
    likely, low, high = (
        Tokens(input=read, output=round(min(each, most)), cached=cached)
        for each in (habit.output, habit.low, habit.high)
    )
    if is_too_long:
        raise InputError(
            f"The {seat.role}'s prompt would take about {likely.input:,} tokens, and {model.name} reads "
            f"{model.context_window:,} with its reply. Evidence is never cut: shorten it, use a larger model, or "
            "give its folder as --repo, so that seats look up what they need."
        )
    worst = worst_case(model, request, more_input=4 * replies + step.looked_up)
    least = replace(worst, output=min(worst.output, least_cap(habit)))
    return PlannedCall(
        seat=seat.id,
        round=step.round,
        role=seat.role,
        lens=seat.lens,
        model=model.name,
        input_tokens=likely.input,
        output_tokens=likely.output,
        cost_usd=model.cost(likely),
        max_tokens=worst.input + worst.output,
        max_cost_usd=model.cost(worst),
        low_cost_usd=model.cost(low),
        high_cost_usd=model.cost(high),
        least_tokens=least.input + least.output,
        least_cost_usd=model.cost(least),
        seconds=round(habit.seconds, 1),
        learned=habit.beside_packet is not None,
    )


def _seconds(table: Table, calls: Sequence[PlannedCall]) -> float:
    in_process = [call for call in calls if table.setup.models[call.model].via.api == "local"]
    one_by_one = sum(call.seconds for call in in_process)
    waves = -(-len(calls) // (table.config.max_parallel or len(calls) or 1))
    return max(one_by_one, waves * max((call.seconds for call in calls), default=0))


def context_warnings(setup: Setup, planned: Estimate) -> list[Disclosure]:
    """For each model of unknown context, the largest call that its server's usual context would not hold."""
    largest = {call.model: call for call in sorted(planned.seats, key=lambda call: call.input_tokens)}
    warnings = []
    for call in largest.values():
        model = setup.models[call.model]
        own, usual = setup.config.models.get(model.name), model.via.usual_context
        needed = call.input_tokens + (SMALL_MODEL_TOKENS if model.small else REPLY_TOKENS)
        if usual and needed > usual and not (own and own.context_window):
            message = (
                f"The {call.role} on {model.name} needs about {needed:,} tokens of context, and its server has "
                f"{usual:,} unless it was given more. Raise that (for Ollama, OLLAMA_CONTEXT_LENGTH), and set "
                f'models."{model.name}".context_window to match.'
            )
            warnings.append(Disclosure(code=SMALL_CONTEXT, message=message))
    return warnings
