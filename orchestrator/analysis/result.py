"""What a comparison gives back. Shares run from 0 to 1, and a figure that the data cannot give is null."""

from html import escape
from typing import Any, Literal

from pydantic import Field, JsonValue

from ..errors import require_extra
from ..protocols.poll.rules import Weights
from ..values import Value

Interval = tuple[float, float]
Kind = Literal["panel", "plurality", "learned", "model", "repeated"]


class Level(Value):
    level: str
    count: int
    accuracy: float
    confidence: float | None = None
    """The mean stated probability, where there is one."""


class Turns(Value):
    """How often a model changed its answer in a debate."""

    model: str
    right_to_wrong: int
    wrong_to_right: int


class Entry(Value):
    """A panel or a baseline. Its cost, calls and seconds are those of one answer."""

    name: str
    kind: Kind
    decisions: int
    accuracy: float
    interval: Interval
    calls: float
    cost_usd: float | None
    seconds: float | None = None
    degraded: float | None = None
    failed: float | None = None
    substituted: float | None = None
    by_confidence: tuple[Level, ...] = ()
    by_tag: tuple[Level, ...] = ()
    turns: tuple[Turns, ...] = ()
    on_frontier: bool = False
    """Whether no other entry is as right for less, or more right for as much."""
    protocol: str | None = None
    models: tuple[str, ...] = ()
    options: dict[str, JsonValue] = Field(default_factory=dict)


class Difference(Value):
    """`a` less `b`, on the decisions that both have. The interval and `p` allow for all the comparisons made."""

    a: str
    b: str
    decisions: int
    difference: float
    interval: Interval
    p: float
    needed: int | None = None
    """The decisions that would tell the two apart, with 80% power at 5%, if the true gap is the one seen."""

    @property
    def is_clear(self) -> bool:
        return self.p < 0.05


class ModelFigures(Value):
    correct: int
    accuracy: float
    empty: int
    flip_rate: float | None
    first_position_rate: float | None
    right_first_rate: float | None
    """How often the right answer was shown first: what `first_position_rate` would be with no bias."""


class Pair(Value):
    a: str
    b: str
    cells_both_voted: int
    kappa: float | None
    error_correlation: float | None


class Diversity(Value):
    """A cell is one sample of one decision."""

    cells: int = 0
    votes: int = 0
    models: dict[str, ModelFigures] = Field(default_factory=dict)
    plurality_accuracy: float | None = None
    plurality_tied_cells: int = 0
    cells_without_votes: int = 0
    pooled_plurality_accuracy: float | None = None
    pairs: tuple[Pair, ...] = ()
    mean_kappa: float | None = None
    mean_error_correlation: float | None = None
    effective_panel_size: float | None = None
    any_model_right: float | None = None


class SelfPreference(Value):
    model: str
    ballots: int
    places: float
    """How much higher it ranked its own model's opinion than other models' reviewers ranked the same one."""


class ByLens(Value):
    model: str
    lens: str
    opinions: int
    accuracy: float


class Overruling(Value):
    panel: str
    ranked: int
    overruled: int
    chair_right: int
    ranking_right: int


class Bias(Value):
    self_preference: tuple[SelfPreference, ...] = ()
    model_by_lens: tuple[ByLens, ...] = ()
    chair: tuple[Overruling, ...] = ()
    bradley_terry: dict[str, float] = Field(default_factory=dict)
    """Log strengths around 0. One model's opinion is ranked over another's with odds of e to their difference."""


class Cheapest(Value):
    models: tuple[str, ...]
    accuracy: float
    calls: float
    cost_usd: float | None


class Bound(Value):
    """With 90% confidence, answers from `threshold` on are wrong at most `max_error` of the time."""

    max_error: float
    threshold: float
    """Above 1 where no answer can be accepted."""
    held_out: int
    accepted: float
    error: float | None
    too_few: bool
    """Whether so few labels could not show the bound even with no error."""


class Learned(Value):
    """The accuracies are cross-validated by decision."""

    accuracy: float
    accuracy_at_coverage: dict[str, float]
    threshold_at_coverage: dict[str, float]
    """The probability that the surest share reaches: a value for `--escalate-below`."""
    calibration: tuple[Level, ...]
    cheapest: Cheapest
    weights: Weights
    mean_calls: float = 0
    """What a poll with these weights and --stop-early would have asked."""
    bound: Bound | None = None


class Comparison(Diversity):
    format: Literal[1] = 1
    summary: str = ""
    headline: str = ""
    """What to choose, with cost weighed in."""
    decisions: int
    entries: tuple[Entry, ...]
    differences: tuple[Difference, ...]
    bias: Bias
    learned: Learned | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_priced(self) -> bool:
        """Otherwise calls stand for cost."""
        return all(each.cost_usd is not None for each in self.entries) and any(each.cost_usd for each in self.entries)

    def price_of(self, entry: Entry) -> float:
        return (entry.cost_usd or 0) if self.is_priced else entry.calls

    def rows(self) -> list[dict[str, Any]]:
        """The entries, with each end of the interval as a column."""
        return [
            dict(each) | {"interval_low": each.interval[0], "interval_high": each.interval[1]} for each in self.entries
        ]

    def to_frame(self) -> Any:
        """The entries as a pandas frame."""
        require_extra("research", "pandas")
        import pandas as pd

        return (
            pd.DataFrame(self.rows()).drop(columns=["interval", "by_confidence", "by_tag", "turns"]).set_index("name")
        )

    def _repr_html_(self) -> str:
        shown = ["decisions", "accuracy", "interval_low", "interval_high", "calls", "cost_usd", "on_frontier"]
        return f"<p>{escape(self.headline)}</p>{self.to_frame()[shown].round(4).to_html()}"
