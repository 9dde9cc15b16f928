"""What a refutation starts from, and what it gives back."""

from collections import Counter
from typing import Literal, get_args

from pydantic import PositiveInt

from ...engine.results import Prose, Result
from ...values import Value
from ...workspace import Snapshot
from ..revision.result import Loop, Revision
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
    fix: Loop | None = None
    max_hops: PositiveInt = 3


class CheckedPlace(Cited):
    problem: Prose | None = None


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


class Tested(Value):
    id: str
    severity: Severity
    reported_severity: Severity
    kind: str
    claim: str
    citations: tuple[Place, ...]
    author: str | None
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


class RefutationResult(Result):
    task: str = ""
    tier: str = ""
    skeptics: int = 0
    threshold: Severity = "high"
    diff: str | None = None
    evidence_dir: str = ""
    outcome: Literal["clean", "unresolved"] | None = None
    findings: tuple[Tested, ...] = ()
    hops: tuple[Hop, ...] = ()
    gate: GateReport | None = None
    revision: Revision | None = None
    patch: str = ""
    applied: bool = False
    not_applied: Prose | None = None
    """Why the patch was not applied, where that was asked for."""

    @property
    def headline(self) -> str:
        counts = Counter(finding.outcome for finding in self.findings)
        return ", ".join(
            f"{counts[name]} {name}" for name in get_args(Outcome) if counts[name]
        ) or "no findings" * bool(self.outcome)

    @property
    def passed(self) -> bool:
        return self.outcome == "clean" and bool(self.gate and self.gate.passed) and not self.not_applied
