"""Which rows a person should look at, and what a ruling makes of a row."""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ..decisions import NONE, UNKNOWN, Option
from ..decisions.decision import options_named
from ..store.rulings import Ruling
from ..values import sha256

Line = dict[str, Any]

UNREAD = "the ruling names no option"
STALE = "changed since the ruling"


def row_key(decision_id: str) -> str:
    return sha256(decision_id)[:12]


def audit_cutoff(scope: str, decision_ids: Iterable[str], count: int) -> str:
    """The draw of the last of `count` random rows. Each row's draw is fixed, so a rerun marks the same ones."""
    return max(heapq.nsmallest(count, (sha256(scope, name) for name in decision_ids)), default="")


def option_named(ruling: str, line: Mapping[str, Any]) -> str | None:
    """The option that a ruling names. On an open question any text is an answer."""
    if not (options := line.get("options")):
        return ruling
    listed = [Option.model_validate(each) for each in options]
    return matches[0] if len(matches := options_named(ruling, listed, (NONE, UNKNOWN))) == 1 else None


def reviewed(line: Line, terms: Mapping[str, Any], ruling: Ruling | None) -> Line:
    is_audited = sha256(terms["scope"], line["decision_id"]) <= terms.get("audit", "")
    final = line.get(terms.get("answer", "option")) or line.get("answer") or line.get("recommendation")
    cause = _doubt(line, (terms["weights"] or {}).get("threshold")) or "audit" * is_audited
    ruled = {"ruling": None, "ruled_by": None, "ruled_at": None}
    if ruling and ruling.ruling:
        ruled = {"ruling": ruling.ruling, "ruled_by": ruling.who, "ruled_at": ruling.at}  # type: ignore[dict-item]
        final = option_named(ruling.ruling, line)
        is_stale = not (line.get("content") or ruling.content).startswith(ruling.content)
        cause = UNREAD if final is None else STALE * is_stale
    return line | ruled | {"needs_review": bool(cause), "review_cause": cause, "audit": is_audited, "final": final}


def label(line: Line) -> str | None:
    """The ruling, where it can stand for the right answer."""
    return line["final"] if line.get("ruling") and not line["needs_review"] else None


def _doubt(line: Line, threshold: float | None) -> str:
    if line["status"] in ("failed", "declined"):
        return str(line["status"])
    if line.get("tied"):
        return "tie"
    if str(line.get("confidence")).lower() == "low" or line.get("option") == UNKNOWN:
        return "low confidence"
    if threshold is not None and line.get("weighted"):  # Its error is bounded, however the votes fell.
        return "low confidence" if line["probability"] < threshold else ""
    if len(_choices(line)) > 1:
        return "split"
    return "degraded" if line["status"] == "degraded" else ""


def _choices(line: Line) -> Counter[str]:
    """How the seats chose. A chair who chose what no member did counts as a further choice."""
    said = [vote.get("choice") for vote in line.get("votes") or ()]
    said += [opinion.get("option") for opinion in line.get("opinions") or ()] if line.get("options") else []
    choices = Counter(filter(None, said))
    if choices and line.get("option"):
        choices[line["option"]] += 0
    return choices


def summary(line: Line) -> Line:
    """A result in the few cells that go beside the user's own."""
    votes = [f"{choice} {count}" for choice, count in _choices(line).most_common() if count]
    failed = sum(not vote.get("choice") for vote in line.get("votes") or ())
    votes += [f"{name} {count}" for name, count in (("no vote", failed), ("not asked", line.get("not_asked"))) if count]
    axes = [f"{line['converged']} of {len(line['axes'])} axes"] if line.get("axes") else []
    leading = (line.get("option"), line.get("answer"), *(line.get("tied") or ()))
    reasons = (vote.get("reason") for vote in line.get("votes") or () if vote.get("choice") in leading)
    chance = line.get("probability")
    return {
        "confidence": line.get("confidence") or (chance and round(chance, 2)),
        "votes": ", ".join(votes or axes),
        "reason": line["error"] or line.get("recommendation") or line.get("next_step") or next(reasons, ""),
    }
