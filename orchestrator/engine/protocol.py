"""A protocol, as the engine sees it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from pydantic import BaseModel

from .money.estimates import Step
from .rounds.run import Res, Run
from .rounds.table import Table

Brief = TypeVar("Brief", bound=BaseModel)


@dataclass(frozen=True, kw_only=True)
class Protocol(Generic[Brief, Res]):
    name: str
    brief: type[Brief]
    """All that the flow starts from. It is stored with the run."""
    result: type[Res]
    """Every field has a default, since a run that stops has few of them."""
    flow: Callable[[Run, Brief], Awaitable[Res]]
    """It must depend on the brief and the run alone, because resuming and verifying run it again."""
    plan: Callable[[Table, Brief], Sequence[Step]] | None = None
    """The rounds of a run in which nothing fails: for estimates, and to refuse what cannot fit."""
    prompts: Mapping[str, str] = field(default_factory=dict)
    """Templates by role, for a protocol defined outside this package."""
    rules: int = 1
    """Raise it when the same replies would give other prompts or another result."""
