"""Writing the evidence folder: the marker, and an envelope for each seat."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from ...errors import ConflictError, InputError
from ...formats.writing import Output, write_files
from .findings import Finding
from .result import RefutationBrief, Tested, Vote

DEFAULT_FOLDER = Path(".council/evidence")
MARKER = "refutation-required.json"
SCHEMA = "arbiter-agent-return-v1"
UNSTATED_CONFIDENCE = 0.5

_VERDICTS = {"UPHELD": "FAIL", "REFUTED": "PASS", None: "WARN"}


def task_folder(evidence_dir: Path | str | None, task: str) -> Path:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", task)
    if not 0 < len(name) <= 200:
        raise InputError("--task takes an id of 1 to 200 characters, such as a pull request's number.")
    return Path(evidence_dir or DEFAULT_FOLDER) / name


def require_ours(folder: Path) -> None:
    """Refuse a folder that is not writable or holds other JSON files, which would be moved with old evidence."""
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{folder}: the evidence cannot be written there. Name another --evidence-dir.")
    others = (path for path in folder.glob("*.json") if path.is_file() and b'"taskId"' not in path.read_bytes())
    if not (folder / MARKER).exists() and (other := next(others, None)):
        raise InputError(f"{other} is no evidence, and a task's folder holds nothing else. Name another --task.")


def note_applied(folder: Path) -> None:
    marker = json.loads((folder / MARKER).read_bytes())
    marker.pop("unapplied", None)
    write_files([Output(path=folder / MARKER, text=json.dumps(marker, indent=2) + "\n")], force=True)


@dataclass(frozen=True)
class EvidenceFolder:
    """Writes one hop's evidence. Each step is safe to repeat, and never leaves a stale or missing marker as a pass."""

    brief: RefutationBrief
    run_id: str
    hop: int
    snapshot: str
    carried: Sequence[Tested] = ()
    """The findings that earlier hops left unverified."""
    fixed: Sequence[Tested] = ()
    """The findings that were fixed only in the copy, and so still stand in the user's files."""
    untested: Sequence[Finding | Tested] = ()

    def mark_searching(self) -> None:
        self._mark([], searching=True)

    def mark_pending(self, findings: Sequence[Finding]) -> None:
        self._mark(findings)

    def mark_finished(self, tested: Sequence[Tested], *, degraded: bool) -> None:
        standing = [finding for finding in tested if finding.outcome in ("survived", "unverified")]
        demoted = [finding.id for finding in tested if finding.outcome == "demoted"]
        self._mark(standing, demoted=demoted, **({"degraded": True} if degraded else {}))

    def write_votes(self, finding: Finding | Tested, votes: Iterable[Vote]) -> None:
        self._marker()
        self._write({f"{vote.seat}.json": self._envelope(finding, vote) for vote in votes})

    @property
    def _stamp(self) -> dict[str, Any]:
        return {"run_id": self.run_id, "snapshot": self.snapshot, "hop": self.hop}

    def _mark(self, findings: Sequence[Finding | Tested], **more: Any) -> None:
        listed = [*self.carried, *findings]
        marker = {
            "task": self.brief.task,
            "begun": self.brief.begun,
            "threshold": self.brief.threshold,
            "skeptics": len(self.brief.verticals),
            "findings": [finding.id for finding in listed],
            "severities": {finding.id: finding.severity for finding in listed},
        }
        if self.untested:
            marker["untested"] = {finding.id: finding.severity for finding in self.untested}
        if self.fixed:
            marker["unapplied"] = {finding.id: finding.severity for finding in self.fixed}
        try:
            self._archive_earlier()
        except OSError as error:
            raise InputError(f"{self.brief.folder}: earlier evidence cannot be moved ({error.strerror}).") from None
        self._write({MARKER: marker | more | self._stamp})

    def _marker(self) -> dict[str, Any]:
        """Read the marker on disk. It raises if a later run wrote it, since that run's evidence must be kept."""
        try:
            marker = dict(json.loads(Path(self.brief.folder, MARKER).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
        if isinstance(begun := marker.get("begun"), float) and self.brief.begun < begun <= time.time():
            raise ConflictError(
                f"The later run {marker.get('run_id')} has taken over task {self.brief.task}, so this one ends here."
            )
        return marker

    def _archive_earlier(self) -> None:
        folder = Path(self.brief.folder)
        old = self._marker()
        files = [path for path in folder.glob("*.json") if path.is_file()]
        if not files or (old.get("run_id"), old.get("hop")) == (self.run_id, self.hop):
            return
        name = re.sub(r"[^\w-]", "_", f"{old.get('run_id', 'earlier')}-hop-{old.get('hop', 1)}")[:100]
        target = next(path for n in count() if not (path := folder / f"{name}{f'-{n}' if n else ''}").exists())
        target.mkdir()
        for path in files:
            # The old marker stays until the new one replaces it.
            if path.name == MARKER:
                shutil.copyfile(path, target / path.name, follow_symlinks=False)
            else:
                path.rename(target / path.name)

    def _envelope(self, finding: Finding | Tested, vote: Vote) -> dict[str, Any]:
        restated = finding.model_dump(include={"id", "kind", "claim", "citations"}, exclude_none=True)
        severity = vote.severity or ("info" if vote.verdict == "REFUTED" else finding.severity)
        return {
            "schema": SCHEMA,
            "agent": vote.seat,
            "role": vote.role,
            "taskId": self.brief.task,
            "branch": self.brief.snapshot.branch,
            "sha": self.brief.snapshot.sha,
            "ts": datetime.now(UTC).isoformat(timespec="seconds"),
            "verdict": _VERDICTS[vote.verdict],
            "confidence": UNSTATED_CONFIDENCE if vote.confidence is None else vote.confidence,
            "findings": [restated | {"severity": severity}],
            "refutations": [{"target": finding.id, "verdict": vote.verdict}] if vote.verdict else [],
            "provenance": vote.model_dump(include={"model", "vertical", "reason", "citations", "runs"}),
        } | self._stamp

    def _write(self, files: Mapping[str, object]) -> None:
        folder = Path(self.brief.folder)
        outputs = [Output(path=folder / name, text=json.dumps(data, indent=2) + "\n") for name, data in files.items()]
        write_files(outputs, force=True)
