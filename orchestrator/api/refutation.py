"""Refutation and its gate, from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from ..errors import InputError
from ..protocols.refutation.evidence import task_folder
from ..protocols.refutation.findings import SPELLINGS, Finding
from ..protocols.refutation.gate import adjudicate
from ..protocols.refutation.protocol import REFUTATION
from ..protocols.refutation.result import GateReport, RefutationResult
from .revision import LoopOptions
from .running import DryRun, convene, estimate_run

FindingsLike = Path | str | Sequence[Finding | Mapping[str, Any]] | Mapping[str, Any]
"""A file of findings, a list of them, or a SARIF log."""


class RefuteOptions(LoopOptions, total=False):
    """The options of every run, and those of `council refute` under the same names."""

    tier: str
    threshold: str | None
    evidence_dir: Path | str | None
    diff: str | None
    fix: bool
    max_hops: int


async def refute(
    findings: FindingsLike | None = None, *, task: str, repo: Path | str = ".", **options: Unpack[RefuteOptions]
) -> RefutationResult:
    """Have skeptics try to disprove each serious finding against the code. With no findings, finders look first.

    `result.passed` is false while a finding of `med` or above has survived or is unverified.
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
