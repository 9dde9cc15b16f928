"""A study's file: one data set, the arms that answer it, and one budget."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt

from ..settings.config import Amount, ModelName
from ..values import Value


class DataSet(Value):
    path: Path
    map: dict[str, str] = Field(default_factory=dict)
    limit: PositiveInt | None = None
    score: Literal["exact", "number", "judge"] = "exact"
    judge: ModelName | None = None


class Arm(Value):
    protocol: str = "council"
    pool: tuple[ModelName, ...] = ()
    """By default, the config's."""
    chair: ModelName | None = None
    samples: PositiveInt = 1
    """A poll's samples are counted together, as one answer."""
    options: dict[str, JsonValue] = Field(default_factory=dict)


class Design(Value):
    data: DataSet
    arms: Annotated[dict[Annotated[str, Field(pattern=r"^\w[\w .+-]{0,39}$")], Arm], Field(min_length=1, max_length=40)]
    pool: tuple[ModelName, ...] = ()
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    seed: NonNegativeInt = 0
    max_cost: Amount | None = None
