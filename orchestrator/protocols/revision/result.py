"""What a revision starts from, and what it gives back."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt

from ...engine.replies.parsing import Text
from ...engine.results import Prose, Result
from ...store.ledger import Objection
from ...values import Value
from ...workspace import Snapshot
from ...workspace.changes import Change
from ...workspace.sandbox import Sandbox
from ...workspace.secrets import mask
from .replies import Note, Raised

CHECK = "check"
REFUTATION = "refutation"
BOUND, MAX_ROUNDS = 2, 8

Outcome = Literal["converged", "bound_exhausted", "max_rounds"]


class Loop(Value):
    goal: Text
    nodes: tuple[tuple[str, str], ...]
    """Each node's name and what its critic looks for, in order."""
    scope: str = ""
    """The file or folder that may be edited. Empty for the whole root."""
    bound: PositiveInt = BOUND
    max_rounds: PositiveInt = MAX_ROUNDS
    check: Text | None = None
    check_timeout: PositiveFloat = 600
    apply: bool = False
    sandbox: Sandbox | None = None


class RevisionBrief(Value):
    snapshot: Snapshot
    loop: Loop
    exists: bool
    """Whether there is work for a critic to read."""


class Turn(Value):
    """What a writer or a critic did, as the ledger takes it in."""

    id: str = ""
    node: Text
    role: Literal["writer", "critic"]
    model: str | None = None
    verdict: Literal["pass", "fail"] | None = None
    objections: tuple[Raised, ...] = ()
    corrected: tuple[int, ...] = ()
    notes: tuple[Note, ...] = ()
    changes: tuple[Change, ...] = ()
    by_code: bool = False
    """True where code raised the objections, from a failed check or a refutation's surviving findings."""


class Dispatch(Turn):
    """A turn, and what the ledger made of it."""

    raised: tuple[int, ...] = ()
    answered: tuple[int, ...] = ()
    neglected: tuple[int, ...] = ()
    goalpost_moved: bool = False
    moved: tuple[int, ...] = ()
    """The objections that it raised against lines which its node had already reviewed, and that are unchanged."""


class Revision(Value):
    implementation_id: str = ""
    outcome: Outcome | None = None
    bound: int = BOUND
    bound_spent: int = 0
    """The most rounds of neglect that any one node has had."""
    bound_spent_by_node: dict[str, int] = Field(default_factory=dict)
    objections: tuple[Objection, ...] = ()
    dispatches: tuple[Dispatch, ...] = ()

    def objections_for(self, node: str) -> list[Objection]:
        return [row for row in self.objections if row.node == node]

    def open_objections(self, node: str) -> list[Objection]:
        return [row for row in self.objections_for(node) if row.is_open]

    def raised_objections(self, dispatch: str) -> list[Objection]:
        return [row for row in self.objections if row.raised_by_dispatch_id == dispatch]

    def corrected_objections(self, dispatch: str) -> list[Objection]:
        return [row for row in self.objections if row.corrected_by_dispatch_id == dispatch]


class PatchResult(Result):
    patch: str = ""
    """Exact, so it may hold a secret of the user's files."""
    masked_patch: str = ""
    """What reports show, where that differs."""
    applied: bool = False
    not_applied: Prose | None = None
    """Why the patch was not applied, where that was asked for."""

    def shown(self) -> Self:
        return self.model_copy(update={"patch": self.masked_patch or mask(self.patch)})


class RevisionResult(Revision, PatchResult):
    goal: str = ""

    @property
    def headline(self) -> str:
        return self.outcome or ""

    @property
    def passed(self) -> bool:
        return self.outcome == "converged" and not self.not_applied
