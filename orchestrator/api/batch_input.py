"""What a batch reads: a file of decisions, or the user's own table under shared flags."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..batch.plan import SKIPPED
from ..decisions import Decision, Packet, build_packet, decision_from_flags, read_decision
from ..decisions.evidence_flags import with_evidence
from ..decisions.layout import NO_QUESTION, Layout
from ..decisions.many import Entry, folder_files, read_decisions
from ..engine.results import Disclosure, reading_notices
from ..errors import InputError
from ..formats.validation import validate

LAYOUT_OPTIONS = ("question", "options", "evidence", "template", "map", "columns", "hide", "sheet")


@dataclass(frozen=True)
class BatchInput:
    entries: Iterable[Entry]
    layout: Layout | None = None
    shared: Packet | None = None
    notices: list[Disclosure] = field(default_factory=list)


def read_input(decisions: Any, asked: Mapping[str, Any], own_files: Sequence[Path]) -> BatchInput:
    path = Path(decisions) if isinstance(decisions, str | Path) else None
    if not (given := [name for name in LAYOUT_OPTIONS if asked.get(name)]):
        if path and path.is_dir():
            files, others = folder_files(path, own_files)
            named = ", ".join(each.name for each in others[:50]) + f" and {len(others) - 50:,} more" * bool(others[50:])
            said = f"These are not read as decisions: {named}. To have one read, give it another name that ends in .md."
            entries = (Entry(str(file), read_decision(file)) for file in files)
            return BatchInput(entries, notices=[Disclosure(code=SKIPPED, message=said)] * bool(others))
        return BatchInput(Entry(*each) for each in (read_decisions(path) if path else _listed(decisions)))
    if path is None or path.is_dir():
        raise InputError(f"--{given[0]} goes with one file of rows, such as a sheet.")
    decision = _shared(asked)
    columns, hidden = _several(asked, "columns"), _several(asked, "hide")
    layout = Layout(path, decision, _mapped(asked.get("map") or ()), columns, hidden, asked.get("sheet"))
    notices = [Disclosure(code="columns", message=layout.notice())]
    if decision is None:
        return BatchInput(layout.entries(), layout, None, notices)
    packet = build_packet(decision, root=Path(asked["root"]) if "root" in asked else None)
    evidence = tuple(item.model_copy(update={"shared": True}) for item in packet.evidence)
    notices += [each for each in reading_notices(decision, packet) if each.code != "partly_read"]
    return BatchInput(layout.entries(), layout, packet.model_copy(update={"evidence": evidence}), notices)


def _shared(asked: Mapping[str, Any]) -> Decision | None:
    question, options, evidence = asked.get("question"), _several(asked, "options"), _several(asked, "evidence")
    if template := asked.get("template"):
        if question or options:
            raise InputError("Give either --template, or --question with --option. Not both.")
        return with_evidence(template if isinstance(template, Decision) else read_decision(Path(template)), evidence)
    return decision_from_flags(question or NO_QUESTION, options, evidence) if question or options or evidence else None


def _several(asked: Mapping[str, Any], name: str) -> Sequence[str]:
    given = asked.get(name) or ()
    return [given] if isinstance(given, str) else list(map(str, given))


def _mapped(given: Mapping[str, str] | Sequence[str]) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = [each.partition("=") for each in ([given] if isinstance(given, str) else given)]
    if odd := [name for name, _, column in pairs if not column.strip()]:
        raise InputError(f"--map {odd[0]}: write FIELD=COLUMN, such as id=Vendor.")
    return {name.strip().lower(): column.strip() for name, _, column in pairs}


def _listed(decisions: Any) -> Iterator[tuple[str, Decision]]:
    for number, each in enumerate(decisions, 1):
        where = f"decision {number}"
        yield where, each if isinstance(each, Decision) else validate(Decision, each, where)
