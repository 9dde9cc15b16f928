"""Hard caps on money and tokens. A call reserves its worst case before it leaves."""

import json
from bisect import bisect_left
from dataclasses import dataclass, replace

import anyio

from ...errors import InputError
from ...settings import Config
from ..calls.models import Model
from ..calls.provider import Request, Tokens
from ..calls.requests import LEAST_CAP
from ..setup import Setup
from . import tokens
from .history import Habit


@dataclass(frozen=True, slots=True)
class Spend:
    usd: float = 0.0
    tokens: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.usd + other.usd, self.tokens + other.tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.usd - other.usd, self.tokens - other.tokens)

    def within(self, caps: Config) -> bool:
        money = caps.max_cost is None or round(self.usd, 9) <= caps.max_cost
        return money and (caps.max_tokens is None or self.tokens <= caps.max_tokens)


class BudgetSpentError(Exception):
    """The next call's worst case does not fit, even with no other call in flight."""


def worst_case(model: Model, request: Request, *, more_input: int = 0) -> Tokens:
    most = tokens.most(request) + more_input
    if model.context_window:
        most = min(most, model.context_window)
    return Tokens(input=most, output=request.max_output_tokens, cache_written=most if request.cache else 0)


def least_cap(habit: Habit) -> int:
    """Below this output cap, a reply is too likely to be cut off to be worth paying for."""
    return max(LEAST_CAP, round(1.25 * habit.output / habit.turns))


def price_lines(model: str) -> str:
    return f"[models.{json.dumps(model)}]\ninput_price = ...   # USD a million tokens\noutput_price = ..."


def require_prices(setup: Setup) -> None:
    unpriced = [name for name, model in setup.models.items() if model.price is None]
    if setup.config.max_cost is not None and unpriced:
        lines = "\n\n".join(map(price_lines, unpriced))
        raise InputError(
            f"A cost cap cannot be kept, since no price is known for {', '.join(unpriced)}. "
            f"Cap with --max-tokens, or add these lines to the config, with the real prices:\n\n{lines}"
        )


class Budget:
    def __init__(self, caps: Config) -> None:
        self.caps = caps
        self.spent = Spend()
        self._held: dict[str, Spend] = {}
        self._reserved = Spend()
        self._settled = anyio.Event()

    @property
    def is_capped(self) -> bool:
        return self.caps.max_cost is not None or self.caps.max_tokens is not None

    async def reserve(self, call: str, worst: Spend) -> None:
        """Reserve a call's worst case. If it does not fit, wait for the calls in flight to settle."""
        while self.is_capped and not (self.spent + self._reserved + worst).within(self.caps):
            if not self._held:
                raise BudgetSpentError(self.shortfall(worst))
            await self._settled.wait()
        self._held[call] = worst
        self._reserved += worst

    async def settle(self, call: str, charged: Spend) -> None:
        worst = self._held.pop(call)
        self._reserved = self._reserved - worst if self._held else Spend()
        self.spent += charged
        if self.is_capped:
            self._settled.set()
            self._settled = anyio.Event()

    def affordable_cap(self, model: Model, request: Request) -> int:
        """The highest output cap whose worst case fits what is left. It is -1 if none does."""
        worst = worst_case(model, request)

        def is_too_high(cap: int) -> bool:
            spend = Spend(model.cost(replace(worst, output=cap)) or 0, worst.input + cap)
            return not (self.spent + spend).within(self.caps)

        return bisect_left(range(request.max_output_tokens + 1), True, key=is_too_high) - 1

    def shortfall(self, worst: Spend) -> str:
        if self.caps.max_cost is not None and self.spent.usd + worst.usd > self.caps.max_cost:
            return (
                f"The cap of ${self.caps.max_cost:g} is met: ${self.spent.usd:.4f} is charged, and the next call "
                f"could cost ${worst.usd:.4f}. Resume with a higher --max-cost."
            )
        return (
            f"The cap of {self.caps.max_tokens:,} tokens is met: {self.spent.tokens:,} are charged, and the next "
            f"call could take {worst.tokens:,}. Resume with a higher --max-tokens."
        )


def met_its_cap(error: str | None) -> bool:
    """Whether a run's error is a `shortfall`. Stored runs hold these words, so they stay."""
    return "Resume with a higher" in (error or "")
