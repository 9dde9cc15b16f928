"""Runs that build on an earlier one: a follow-up reads its answer, and a revisit is blind to it."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Unpack

from ..decisions import Decision, Packet, decision_from_flags
from ..document import Details
from ..engine.results import Result
from ..engine.runner import stored_setup
from ..errors import InputError
from ..formats.validation import validate
from ..protocols.registry import installed, packet_of
from ..reports.markdown import to_markdown
from ..reports.results import own_part
from ..settings import Config, overlay
from ..store import StoredRun
from ..store.records import ANSWERED
from .running import DryRun, Options, convene, estimate_run
from .session import store_of
from .stored import load_run, stored_result

NEW_EVIDENCE = "(new evidence)"


async def revisit(run: str, evidence: Sequence[str], *, dry_run: bool = False, **options: Unpack[Options]) -> Any:
    """Hold a fresh council on an earlier run's packet and new evidence, each `[LABEL:]PATH`, and say what changed.

    It has the earlier run's models and caps, unless the options give others.
    """
    earlier = await load_run(run, options)
    decision = revisiting(
        decision_from_flags(NEW_EVIDENCE, (), [evidence] if isinstance(evidence, str) else evidence), earlier
    )
    return await _hold("council", decision, earlier, dict(options), dry_run=dry_run)


async def follow_up(
    run: str,
    question: str,
    *,
    options: Sequence[str] = (),
    evidence: Sequence[str] = (),
    protocol: str = "council",
    dry_run: bool = False,
    **more: Any,
) -> Any:
    """Ask a further question, with an earlier run's evidence, answer, models and caps."""
    earlier = await load_run(run, {key: more[key] for key in ("config", "store", "session") if key in more})  # type: ignore[arg-type]
    decision = following(decision_from_flags(question, options, evidence), earlier)
    return await _hold(protocol, decision, earlier, more, dry_run=dry_run)


def config_of(stored: StoredRun) -> Config:
    return stored_setup(stored.setup, stored.entries).config


def following(decision: Decision, stored: StoredRun) -> Decision:
    """The decision over the earlier packet, whose answer is now one more piece of evidence."""
    packet, result = _answered(stored, "followed up")
    options = "".join(f"\nOption {option.id}: {option.description}" for option in packet.options)
    answer = "\n".join(filter(None, [result.headline, getattr(result, "recommendation", None)]))
    if not hasattr(result, "recommendation"):  # A panel's reasons are in its scorecard, and a poll's in its votes.
        _, *shown = takewhile(lambda block: block != Details(), own_part(result, installed().get(result.protocol)))
        answer += "\n\n" + to_markdown(shown)
    said = f"An earlier {result.protocol} was asked: {packet.question}{options}\nIt answered: {answer}"
    items = [*_evidence(packet, "id"), {"label": "inferred", "text": said}, *_added(decision)]
    kept = packet.model_dump(exclude_defaults=True, exclude={"question", "options", "sources"})
    whole = validate(Decision, kept | decision.model_dump(exclude_defaults=True) | {"evidence": items}, "the follow-up")
    return _with_origin_of(decision, whole, {"run_id": result.run_id})


def revisiting(new: Decision, stored: StoredRun) -> Decision:
    """The earlier packet with the evidence of `new`. Its answer goes beside the packet, and into no member's prompt."""
    packet, result = _answered(stored, "revisited")
    if not new.evidence:
        raise InputError("A revisit needs new evidence. Give it with --evidence.")
    kept = packet.model_dump(exclude_defaults=True, exclude={"sources"}) | {"id": result.decision_id}
    whole = validate(Decision, kept | {"evidence": [*_evidence(packet), *_added(new)]}, "the revisit")
    said = dict(result)
    earlier = {
        "run_id": result.run_id,
        "option": said.get("option"),
        "recommendation": said.get("recommendation") or result.headline,
        "confidence": said.get("confidence"),
        "conditions": list(filter(None, said.get("decision_changers") or [said.get("decision_changer")])),
        "new_evidence": [item.id for item in whole.evidence[-len(new.evidence) :]],
    }
    return _with_origin_of(new, whole, earlier)


def _answered(stored: StoredRun, verb: str) -> tuple[Packet, Result]:
    if not (packet := packet_of(stored)) or stored.info.status not in ANSWERED:
        raise InputError(f"Run {stored.spec.run_id} holds no answer to a decision, so it cannot be {verb}.")
    return packet, stored_result(stored)


def _evidence(packet: Packet, without: str = "") -> list[dict[str, str]]:
    """The packet's evidence and sources as text, so that no file is read again."""
    places = [(item, item.origin or item.file) for item in packet.evidence] + [(s, s.path) for s in packet.sources]
    items = [
        {"id": each.id, "label": each.label, "text": f"From {at}:\n" * bool(at) + each.text} for each, at in places
    ]
    return [{name: value for name, value in item.items() if name != without} for item in items]


def _added(decision: Decision) -> list[dict[str, Any]]:
    return [item.model_dump(exclude_defaults=True, exclude={"id"}) for item in decision.evidence]


def _with_origin_of(given: Decision, whole: Decision, earlier: dict[str, Any]) -> Decision:
    return whole.with_origin(folder=given.folder, notices=given.notices, named_files=given.named_files, earlier=earlier)


async def _hold(protocol: str, decision: Decision, earlier: StoredRun, given: Any, *, dry_run: bool) -> Result | DryRun:
    given |= {"config": overlay(config_of(earlier), given), "store": store_of(given)}
    return await (estimate_run if dry_run else convene)(protocol, decision, **given)
