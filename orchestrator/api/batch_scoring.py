"""Scoring a batch's open answers: what is said before paying, and the judge's own batch."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ..batch import output, scoring
from ..batch.plan import Plan, RunRecipe
from ..batch.result import BatchResult
from ..batch.runner import UNSCORED
from ..decisions.answers import last_number
from ..engine.money.budget import Spend
from ..engine.results import Disclosure
from ..errors import InputError
from ..settings import Config
from ..store.batches import Batch

LONGEST_EXACT = 8


def scoring_notices(plan: Plan, recipe: RunRecipe, method: str | None) -> list[Disclosure]:
    has_any = has_open = False
    long = None
    for row in plan.rows():
        expected = row.unseen["expected"]
        has_any |= expected is not None
        if expected is None or row.packet.get("options"):
            continue
        has_open, long = True, long or (row.where if len(expected.split()) > LONGEST_EXACT else None)
        if method == "number" and last_number(expected) is None:
            raise InputError(f"{row.where}: --score number, but the expected answer {expected[:40]!r} holds no number.")
    protocol = recipe.protocol
    is_mute = has_open and protocol.answer == "option" and "answer" not in protocol.result.model_fields
    if method and (is_mute or not has_any):
        cause = f"a {protocol.name} gives no short answer" if is_mute else "no decision has `expected`"
        raise InputError(f"--score {method}: nothing can be scored, since {cause}.")
    message = ""
    if is_mute:
        message = f"A {protocol.name} gives no short answer, so the open questions will not be scored."
    elif long and method in (None, "exact"):
        message = f"{long}: the expected answer is too long to match word for word. Use --score number or judge."
    elif has_open and method == "judge":
        message = "The judge's calls are in no estimate: one for each distinct answer that is not the expected one."
    return [Disclosure(code=UNSCORED, message=message)] if message else []


def judge(
    run_batch: Callable[..., Awaitable[BatchResult]], model: str, config: Config, caps: Config, given: Mapping[str, Any]
) -> Callable[[Batch, Spend], Awaitable[BatchResult | None]]:
    """A function that has a finished batch's answers graded, as polls of one model, with what the caps leave."""

    async def grade(batch: Batch, spent: Spend) -> BatchResult | None:
        cases = {case["id"]: case async for line in output.rows(batch) for case in scoring.cases(line)}
        left = {
            "max_cost": None if caps.max_cost is None else max(0, caps.max_cost - spent.usd),
            "max_tokens": None if caps.max_tokens is None else max(1, caps.max_tokens - spent.tokens),
        }
        own = config.model_copy(update={"pool": (model,), "chair": None, "fallbacks": (), **left})
        return await run_batch(cases.values(), protocol="poll", config=own, **given) if cases else None

    return grade
