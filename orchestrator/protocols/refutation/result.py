"""What a refutation starts from, and what it gives back."""

from collections import Counter
from typing import Literal, get_args

from pydantic import Field, PositiveInt

from ...engine.results import Prose
from ...values import Value
from ...workspace import Snapshot
from ...workspace.sandbox import Sandbox
from ..revision.result import Loop, PatchResult, Revision
from .findings import AnySeverity, Finding, Place, Severity, at_least
from .replies import Cited, Verdict

Outcome = Literal["survived", "demoted", "unverified", "untested", "skipped"]


class RefutationBrief(Value):
    task: str
    snapshot: Snapshot
    folder: str
    """The task's evidence folder."""
    begun: float
    findings: tuple[Finding, ...] | None = None
    """If this is None, finders search the code first."""
    tier: str
    verticals: tuple[str, ...]
    """The speciality of each skeptic of a finding. They are "" where the tier is only a number."""
    threshold: AnySeverity
    diff: str | None = None
    changed: dict[str, tuple[tuple[int, int], ...]] | None = None
    renames: dict[str, str] = Field(default_factory=dict)
    commit_messages: str = ""
    hunks: dict[str, tuple[tuple[int, int], ...]] = Field(default_factory=dict)
    """The lines that a pull request shows, and so the only ones that take a comment."""
    first_file: str = ""
    sandbox: Sandbox | None = None
    """Where skeptics may run commands."""
    reuse: bool = False
    fix: Loop | None = None
    max_hops: PositiveInt = 3


class CheckedPlace(Cited):
    problem: Prose | None = None


class Printed(Value):
    exit_code: int | None
    """None if it was stopped at a limit."""
    output: str


class Reproduction(Value):
    """A command that code ran for a skeptic, taken from the journal."""

    command: str
    on_change: Printed
    on_base: Printed | None = None


class Vote(Value):
    seat: str
    model: str
    role: Literal["skeptic", "self-probe"]
    vertical: str | None = None
    verdict: Verdict | None
    severity: Severity | None
    confidence: float | None
    reason: str
    citations: tuple[CheckedPlace, ...]
    runs: tuple[Reproduction, ...] = ()


class Tested(Value):
    id: str
    severity: Severity
    reported_severity: Severity
    kind: str
    claim: str
    citations: tuple[Place, ...]
    author: str | None
    suppressed_in_sarif: bool = False
    hop: int = 1
    outcome: Outcome
    upheld: int = 0
    refuted: int = 0
    votes: tuple[Vote, ...] = ()
    self_probe: Vote | None = None
    problems: tuple[Prose, ...] = ()
    """Each cited place that could not be shown, and why."""
    corrected: bool = False
    """Whether a critic closed it after a fix."""
    place: Place | None = None
    """The first cited place that exists. One in the diff comes before the others."""
    in_diff: bool = False
    reused_from: str | None = None
    """The run whose skeptics gave these votes."""

    @property
    def stands(self) -> bool:
        return self.outcome in ("survived", "unverified") and not self.corrected and at_least(self.severity, "med")


class Hop(Value):
    hop: int
    snapshot: str
    findings: tuple[str, ...]
    survived: tuple[str, ...]
    degraded: bool


class GateReport(Value):
    task: str
    passed: bool
    declared: bool = True
    """Whether there is a marker."""
    degraded: bool = False
    skeptics: int | None = None
    findings: tuple[str, ...] = ()
    problems: tuple[Prose, ...] = ()
    notes: tuple[Prose, ...] = ()


class RefutationResult(PatchResult):
    task: str = ""
    tier: str = ""
    skeptics: int = 0
    threshold: Severity = "high"
    diff: str | None = None
    evidence_dir: str = ""
    outcome: Literal["clean", "incomplete", "unresolved"] | None = None
    """It is `incomplete` if nothing stands, but a finding of `med` or above is untested, or code is unread."""
    unread: dict[str, Prose] = Field(default_factory=dict)
    """Each file that finders should have read and did not, with the reason."""
    prefix: str = ""
    """The path from the top of the git repository to the folder that was reviewed."""
    first_file: str = ""
    findings: tuple[Tested, ...] = ()
    hops: tuple[Hop, ...] = ()
    gate: GateReport | None = None
    revision: Revision | None = None

    @property
    def untested(self) -> list[Tested]:
        return [each for each in self.findings if each.outcome == "untested" and at_least(each.severity, "med")]

    @property
    def standing(self) -> list[Tested]:
        """What stands in the user's own files, where a fix that was not applied counts for nothing."""
        if self.applied or not self.patch:
            return [each for each in self.findings if each.stands]
        return [each for each in self.findings if each.hop == 1 and (each.stands or each.corrected)]

    @property
    def headline(self) -> str:
        counts = Counter(finding.outcome for finding in self.findings)
        return ", ".join(
            f"{counts[name]} {name}" for name in get_args(Outcome) if counts[name]
        ) or "no findings" * bool(self.outcome)

    @property
    def passed(self) -> bool:
        return self.outcome in ("clean", "incomplete") and bool(self.gate and self.gate.passed) and not self.not_applied

    @property
    def passed_strictly(self) -> bool:
        return super().passed_strictly and self.outcome == "clean" and not self.standing
