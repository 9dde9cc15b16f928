"""The gate: whether an evidence folder's record is sound, whoever wrote it. It calls no model."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, StrictBool

from ...decisions.fields import Text
from ...formats.documents import read_json
from ...formats.validation import validate
from . import rules
from .evidence import MARKER
from .findings import SPELLINGS, AnySeverity, Severity, at_least, gravest
from .replies import Verdict
from .result import GateReport


class _Stamped(BaseModel):
    run_id: Text | None = None
    snapshot: Text | None = None


class _Marker(_Stamped):
    task: Text | None = None
    skeptics: Annotated[int, Field(strict=True, ge=1)]
    findings: list[Text]
    severities: dict[str, AnySeverity] = {}
    unapplied: dict[str, AnySeverity] = {}
    untested: dict[str, AnySeverity] = {}
    degraded: StrictBool = False
    searching: StrictBool = False


class _Restated(BaseModel):
    id: Text
    severity: Any = None


class _Refutation(BaseModel):
    target: Text
    verdict: Annotated[
        Verdict | None, BeforeValidator(lambda given: given.upper() if isinstance(given, str) else given)
    ]


class _Envelope(_Stamped):
    agent: Text
    role: Text
    taskId: Text
    findings: list[_Restated] = []
    refutations: list[_Refutation] = []


class _Count:
    def __init__(self) -> None:
        self.verdicts: defaultdict[str, defaultdict[str, set[Verdict]]] = defaultdict(lambda: defaultdict(set))
        self.severities: defaultdict[str, list[Severity | None]] = defaultdict(list)

    def add(self, envelope: _Envelope) -> None:
        for refutation in envelope.refutations:
            if refutation.verdict:
                self.verdicts[refutation.target][envelope.agent.casefold()].add(refutation.verdict)
        for finding in envelope.findings:
            self.severities[finding.id].append(SPELLINGS.get(str(finding.severity).strip().lower()))

    def votes(self, target: str) -> tuple[int, int]:
        """How many agents upheld and refuted the finding. An agent that said both counts as upholding it."""
        upheld = sum("UPHELD" in said for said in self.verdicts[target].values())
        return upheld, len(self.verdicts[target]) - upheld


def adjudicate(folder: Path, task: str, *, require_marker: bool = False, fail_on: Severity | None = None) -> GateReport:
    if not ((folder / MARKER).exists() or (folder / MARKER).is_symlink()):
        absent = (f"Nothing was declared: {folder} has no marker.",)
        if require_marker:
            return GateReport(task=task, passed=False, declared=False, problems=absent)
        return GateReport(task=task, passed=True, declared=False, notes=absent)
    marker = validate(_Marker, read_json(folder / MARKER), str(folder / MARKER))
    count, ignored = _Count(), Counter[str]()
    for path in sorted(folder.glob("*.json")):
        if path.name != MARKER and not path.is_dir():
            envelope = validate(_Envelope, read_json(path), str(path))
            if reason := _why_ignored(envelope, marker, task):
                ignored[reason] += 1
            else:
                count.add(envelope)
    problems = list(_problems(marker, count, task, fail_on))
    short = [name for name in marker.findings if marker.degraded and sum(count.votes(name)) < marker.skeptics]
    notes = [f"{name} lacks its {marker.skeptics} votes, and was skipped: it is unverified." for name in short]
    notes += [f"{name} was fixed only in a patch that was not applied." for name in marker.unapplied]
    if untested := sum(at_least(severity, "med") for severity in marker.untested.values()):
        notes.append(f"Untested, though of med or above: {untested}.")
    return GateReport(
        task=task,
        passed=not problems,
        degraded=marker.degraded,
        skeptics=marker.skeptics,
        findings=tuple(marker.findings),
        problems=tuple(problems),
        notes=(*notes, *(f"Envelopes not counted, {reason}: {number}." for reason, number in ignored.items())),
    )


def _why_ignored(envelope: _Envelope, marker: _Marker, task: str) -> str | None:
    if envelope.role != "skeptic":
        return "of another role than skeptic"
    if envelope.taskId != task.strip():
        return "of another task"
    pairs = ((envelope.run_id, marker.run_id), (envelope.snapshot, marker.snapshot))
    return "of another run or snapshot" if any(one and other and one != other for one, other in pairs) else None


def _problems(marker: _Marker, count: _Count, task: str, fail_on: Severity | None) -> Iterator[str]:
    if marker.task not in (None, task.strip()):
        yield f"The marker is that of another task, {marker.task}."
    if marker.searching:
        yield "The finders have not finished, so nothing is known yet."
    for name, left in marker.unapplied.items():
        if fail_on and at_least(left, fail_on):
            yield f"{name} ({left}) survived, and its fix was not applied."
    for name, left in marker.untested.items():
        if fail_on and at_least(left, fail_on):
            yield f"{name} ({left}) was not tested."
    listed = set(marker.findings)
    for name in dict.fromkeys([*marker.findings, *count.verdicts]):
        upheld, refuted = count.votes(name)
        outcome = rules.majority(upheld, refuted, marker.skeptics)
        # An unverified finding keeps its own severity. One that nobody graded counts as grave.
        severity = (outcome == "unverified" and marker.severities.get(name)) or gravest(count.severities[name])
        graded = severity or "of no stated severity"
        if name not in listed:
            if outcome == "survived" and at_least(severity or "critical", "med"):
                yield f"{name} ({graded}) was upheld by {upheld} of {upheld + refuted}, but is not listed."
        elif outcome == "demoted":
            yield f"{name} is listed, but only {upheld} of {upheld + refuted} upheld it."
        elif outcome == "unverified" and not marker.degraded:
            yield f"{name} has {upheld + refuted} of the {marker.skeptics} votes that it needs."
        stands = outcome == "survived" or (outcome == "unverified" and name in listed)
        if fail_on and stands and at_least(severity or "critical", fail_on):
            yield f"{name} ({graded}) {'is unverified' if outcome == 'unverified' else 'survived'}."
