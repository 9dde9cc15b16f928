"""What a batch reports while it runs, and when it ends."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from anyio.from_thread import start_blocking_portal
from pydantic import Field, PrivateAttr, SerializeAsAny

from ..decisions import Packet
from ..engine.money.estimates import Estimate
from ..engine.results import Disclosure, Result, Usage
from ..errors import InputError, require_extra
from ..protocols.panel.result import PanelResult
from ..values import Value


@dataclass(frozen=True)
class Progress:
    batch_id: str
    done: int
    total: int
    cost_usd: float
    """What counts against the cap, with earlier commands and the worst case of calls that were lost."""
    note: str = ""


class Escalation(Value):
    below: float
    decisions: int
    escalated: int
    poll_cost_usd: float | None
    council_cost_usd: float | None
    saved_calls: int
    saved_usd: float | None
    """The saving over holding a council for every decision. It is negative if polling cost more than it saved."""
    basis: Literal["measured", "estimated"]
    """Where the price of a council comes from: the mean of those held, or the estimate if none was."""


class BatchResult(Value):
    format: Literal[1] = 1
    batch_id: str
    protocol: str
    status: Literal["finished", "stopped", "cancelled", "awaiting_consent", "running", "planned"]
    error: str | None = None
    out: str | None = None
    decisions: int
    total: int
    """The runs: a decision has one for each panel and sample."""
    complete: int = 0
    degraded: int = 0
    declined: int = 0
    failed: int = 0
    pending: int = 0
    reused: int = 0
    """The runs that had ended before this command."""
    needs_review: int = 0
    ruled: int = 0
    scored: int = 0
    correct: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    """The commonest causes of failure, with their counts."""
    usage: Usage = Usage()
    seconds: float = 0
    disclosures: tuple[Disclosure, ...] = ()
    estimate: Estimate | None = None
    first_packet: Packet | None = None
    """Set in a dry run, to show how the rows are read."""
    previews: tuple[PanelResult | SerializeAsAny[Result], ...] = ()
    """The first few decisions, where consent is awaited."""
    escalation: Escalation | None = None
    judge_usage: Usage | None = None
    """What `--score judge` cost. It is not in `usage`."""
    charged_usd: float = 0
    """What counts against the cap, with earlier commands and the worst case of calls that were lost."""

    _rows: Callable[[], Awaitable[list[dict[str, Any]]]] | None = PrivateAttr(default=None)

    def to_frame(self) -> Any:
        """The batch's rows as a pandas frame, read from the store."""
        require_extra("research", "pandas")
        import pandas as pd

        if self._rows is None:
            raise InputError("This summary was loaded from a file, and knows no store. Use batch_rows.")
        # A notebook has an event loop running, so the store is read on one in another thread.
        with start_blocking_portal() as portal:
            rows = portal.call(self._rows)
        return pd.DataFrame([row | row["usage"] for row in rows])

    def _repr_html_(self) -> str:
        frame = self.to_frame().filter(
            ["decision_id", "status", "final", "expected", "correct", "needs_review", "cost_usd"]
        )
        return f"<p>{self.batch_id}: {self.status}, with {len(frame):,} rows.</p>{frame.to_html(max_rows=20)}"
