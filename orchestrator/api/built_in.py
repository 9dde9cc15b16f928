"""The built-in protocols from Python: `convene` and `estimate_run`, with each option named and typed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from ..decisions import Label
from ..errors import InputError
from ..protocols.council.protocol import COUNCIL
from ..protocols.council.result import CouncilResult
from ..protocols.panel.protocol import PANEL
from ..protocols.panel.result import Domain, PanelResult, Stance
from ..protocols.refutation.evidence import task_folder
from ..protocols.refutation.findings import SPELLINGS, Finding
from ..protocols.refutation.gate import adjudicate
from ..protocols.refutation.protocol import REFUTATION
from ..protocols.refutation.result import GateReport, RefutationResult
from ..protocols.revision.protocol import REVISION
from ..protocols.revision.result import RevisionResult
from .running import DecisionLike, DryRun, Options, convene, estimate_run

AskedMode = Literal["standard", "lightweight"]


class DecisionOptions(Options, total=False):
    """The options of every run, and those that add an inquiry. `tools` names MCP servers of the config."""

    repo: Path | str | None
    repo_label: Label
    tools: Sequence[str]
    allow_run: bool
    sandbox_read: Sequence[Path | str]


class CouncilKeywords(DecisionOptions, total=False):
    """Those, and the ablations."""

    no_review: bool
    no_blinding: bool
    no_lenses: bool
    fixed_order: bool
    no_chair: bool


async def run_council(
    decision: DecisionLike,
    *,
    mode: AskedMode = "standard",
    if_warranted: bool = False,
    refute: bool = False,
    tier: str = "Standard",
    root: Path | str | None = None,
    **options: Unpack[CouncilKeywords],
) -> CouncilResult:
    """Put a decision before isolated members, blind reviewers and a chair.

    With `refute`, as many skeptics as the `tier` declares test each claim that the chair relies on.
    Bad input raises `InputError` before any call. A run that cannot finish returns with the status `failed`.
    """
    return await convene(
        COUNCIL, decision, mode=mode, if_warranted=if_warranted, refute=refute, tier=tier, root=root, **options
    )


async def estimate_council(
    decision: DecisionLike,
    *,
    mode: AskedMode = "standard",
    if_warranted: bool = False,
    refute: bool = False,
    tier: str = "Standard",
    root: Path | str | None = None,
    **options: Unpack[DecisionOptions],
) -> DryRun:
    """The packet, seats, calls and cost of `run_council`, with no model called."""
    return await estimate_run(
        COUNCIL, decision, mode=mode, if_warranted=if_warranted, refute=refute, tier=tier, root=root, **options
    )


async def run_panel(
    decision: DecisionLike,
    *,
    decision_domain: Domain,
    stance: Stance = "evaluative",
    consent_confirmed: bool = False,
    inline: bool = False,
    root: Path | str | None = None,
    **options: Unpack[DecisionOptions],
) -> PanelResult:
    """Derive the axes that separate the options, give each an advocate, and count how many converge.

    Without `consent_confirmed` it makes one call and returns as `awaiting_consent`; `resume_run` takes the consent.
    """
    asked = {"decision_domain": decision_domain, "stance": stance, "consent_confirmed": consent_confirmed}
    return await convene(PANEL, decision, **asked, inline=inline, root=root, **options)


async def estimate_panel(
    decision: DecisionLike,
    *,
    decision_domain: Domain,
    stance: Stance = "evaluative",
    inline: bool = False,
    root: Path | str | None = None,
    **options: Unpack[DecisionOptions],
) -> DryRun:
    """The calls and cost of a whole panel with six axes, the most, with no model called."""
    asked = {"decision_domain": decision_domain, "stance": stance, "inline": inline}
    return await estimate_run(PANEL, decision, **asked, root=root, **options)


class LoopOptions(Options, total=False):
    bound: int
    max_rounds: int
    check: str | None
    check_timeout: float
    sandbox: bool
    sandbox_read: Sequence[Path | str]
    apply: bool


class ReviseOptions(LoopOptions, total=False):
    """The options of every run, and those of `council revise` under the same names."""

    nodes: Sequence[str] | None
    root: Path | str | None


async def revise(path: Path | str, *, goal: str, **options: Unpack[ReviseOptions]) -> RevisionResult:
    """Have a writer and critics work on a private copy of a file or folder, until no objection is open.

    The result holds a patch. The files themselves change only with `apply`, and only if the loop converged.
    """
    return await convene(REVISION, path=path, goal=goal, **options)


async def estimate_revision(path: Path | str, *, goal: str, **options: Unpack[ReviseOptions]) -> DryRun:
    """The calls and cost of one round for each node, with no lookup counted and no model called."""
    return await estimate_run(REVISION, path=path, goal=goal, **options)


FindingsLike = Path | str | Sequence[Finding | Mapping[str, Any]] | Mapping[str, Any]
"""A file of findings, a list of them, or a SARIF log."""


class RefuteOptions(LoopOptions, total=False):
    """The options of every run, and those of `council refute` under the same names."""

    tier: str
    threshold: str | None
    evidence_dir: Path | str | None
    diff: str | None
    allow_run: bool
    reuse: bool
    fix: bool
    max_hops: int


async def refute(
    findings: FindingsLike | None = None, *, task: str, repo: Path | str = ".", **options: Unpack[RefuteOptions]
) -> RefutationResult:
    """Have skeptics try to disprove each serious finding against the code. With no findings, finders look first.

    `result.passed` is false while a finding of `med` or above has survived or is unverified. `result.outcome` is
    `clean` only if none is untested either, and no code went unread.
    """
    return await convene(REFUTATION, findings=findings, task=task, repo=repo, **options)


async def estimate_refutation(
    findings: FindingsLike | None = None, *, task: str, repo: Path | str = ".", **options: Unpack[RefuteOptions]
) -> DryRun:
    """The skeptics of the findings given, or else the finders, with no lookup counted and no model called."""
    return await estimate_run(REFUTATION, findings=findings, task=task, repo=repo, **options)


async def gate(
    task: str, *, evidence_dir: Path | str | None = None, require_marker: bool = False, fail_on: str | None = None
) -> GateReport:
    """Whether a task's evidence folder holds a sound record. It calls no model."""
    floor = SPELLINGS.get((fail_on or "").lower())
    if fail_on and not floor:
        raise InputError(f"{fail_on!r} is no severity to fail on. Use one of: {', '.join(SPELLINGS)}.")
    return adjudicate(task_folder(evidence_dir, task), task, require_marker=require_marker, fail_on=floor)
