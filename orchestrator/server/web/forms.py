"""From a filled-in form to a request, and the controls that a form offers."""

import re
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import unquote

from pydantic.fields import FieldInfo

from ...decisions import Decision, parse_decision, read_decision
from ...decisions.evidence_flags import LINES
from ...decisions.packet import LABELS
from ...decisions.rows import evidence_item
from ...engine.results import CONSENT
from ...errors import InputError
from ...formats.validation import validate
from ...protocols import options
from ...protocols.draft import DRAFT, read_document
from ...protocols.registry import deciding, installed
from ..drafts import Draft
from ..requests import Request, request_for
from ..run_manager import RunManager

_TYPED_LABEL = re.compile(rf"\n\s*\n|\n(?=\s*(?:{'|'.join(LABELS)}):)", re.IGNORECASE)


def controls() -> dict[str, dict[str, FieldInfo]]:
    """Each protocol's options. Consent is no control: it is asked for once the run has paused."""
    offered = ((protocol.name, options.served_fields(protocol)) for protocol in deciding())
    return {name: {k: f for k, f in fields.items() if k != CONSENT} for name, fields in offered if fields is not None}


def offered(manager: RunManager, *without: str) -> dict[str, Any]:
    """The variables of a form's template."""
    bounds, hidden = manager.bounds, {*manager.bounds.withheld, *without}
    shown = {name: {k: f for k, f in fields.items() if k not in hidden} for name, fields in controls().items()}
    return {"controls": shown, "options": options, "protocols": installed(), "labels": LABELS, "bounds": bounds}


def settings_of(draft: Draft) -> tuple[str, dict[str, Any]]:
    """The protocol, and its options with the models and the cap."""
    protocol = draft.get("protocol", "council")
    given: dict[str, Any] = {name: draft.get(name) for name in ("max_cost", "follow_up_of") if draft.get(name)}
    given |= {"models": draft.all("model")} if draft.all("model") else {}
    if draft.get("models_offered") and not draft.all("model"):
        raise InputError("Models: tick at least one.")
    for name, field in controls().get(protocol, {}).items():
        values = [each for each in draft.all(f"{protocol}.{name}") or draft.all(name) if each]
        if values:
            given[name] = values if name == "tools" else values[0]
        elif field.default is True and draft.get("protocol"):  # A box that is not ticked sends nothing.
            given[name] = False
    return protocol, given


def decision_of(draft: Draft) -> Decision:
    listed = [each for each in (*draft.all("option"), *draft.get("options").split("\n")) if each.strip()]
    typed = {"question": draft.get("question"), "context": draft.get("context"), "options": listed}
    files = zip(draft.all("evidence_file"), [*draft.all("file_label"), *["unknown"] * 50], strict=False)
    uploaded = [{"file": name, "label": label} for name, label in files]
    if not (draft.get("record") or draft.get("file").strip()):
        data = typed | {"evidence": [*_typed_evidence(draft), *uploaded]}
        return validate(Decision, data, "The form").with_origin(folder=draft.files if uploaded else None)
    if any(typed.values()) or (draft.get("record") and draft.get("file").strip()):
        raise InputError("Give either a decision record or a question with its options, not both.")
    name = draft.get("record")
    record = read_decision(draft.files / name) if name else parse_decision(draft.get("file"), "the decision record")
    if not (name or uploaded or _typed_evidence(draft)):
        return record
    fields = record.model_dump(exclude_defaults=True)
    for items, key in ((fields.get("evidence", ()), "file"), (fields.get("sources", ()), "path")):
        for item in (each for each in items if key in each):
            item[key] = _uploaded_as(item[key], draft)
            uploaded = [each for each in uploaded if each["file"] != item[key].partition(":")[0]]
    whole = validate(
        Decision, fields | {"evidence": [*fields.get("evidence", ()), *_typed_evidence(draft), *uploaded]}, "The form"
    )
    return whole.with_origin(folder=draft.files, notices=record.notices, earlier=record.earlier)


def request_of(draft: Draft) -> Request:
    protocol, given = settings_of(draft)
    if draft.get("drafting"):
        if not (draft.get("record") or draft.get("file").strip()):
            raise InputError("Decision record: choose a document, or paste one, to have it drafted.")
        name = draft.get("record")
        document = read_document(draft.files / name) if name else {"text": draft.get("file")}
        common = {key: value for key, value in given.items() if key in Request.model_fields}
        return request_for(DRAFT.name, {"document": document, **common}, "The form")
    return request_for(protocol, {"decision": decision_of(draft), **given}, "The form")


def _typed_evidence(draft: Draft) -> list[dict[str, str]]:
    """A row's text may itself hold several items, each begun with its label."""
    rows = [*zip(draft.all("evidence_label"), draft.all("evidence_text"), strict=False)]
    items = []
    for label, text in rows:
        parts = _TYPED_LABEL.split(text) if "label" in evidence_item(text) else [text]
        items += [{"label": label} | evidence_item(part.strip()) for part in parts if part.strip()]
    return items + [evidence_item(part.strip()) for part in _TYPED_LABEL.split(draft.get("evidence")) if part.strip()]


def _uploaded_as(link: str, draft: Draft) -> str:
    """A browser sends no folders, so a link finds its file by name."""
    path = found[1] if (found := LINES.fullmatch(link)) else link
    wanted = PureWindowsPath(unquote(path)).name
    if not (names := [name for name in draft.all("evidence_file") if name.casefold() == wanted.casefold()]):
        raise InputError(f"The record links to {wanted}. Add that file under Evidence files.")
    return names[0] + link.removeprefix(path)
