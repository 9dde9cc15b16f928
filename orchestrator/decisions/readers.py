"""Decisions from a file, standard input or the command line."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from ..formats import sheets
from ..formats.documents import SYNTAXES, parse_document
from ..formats.text import MAX_BYTES, read_text
from ..formats.validation import validate
from .decision import TOO_LARGE, Decision
from .doubts import CURE, about_text, doubt
from .evidence_flags import with_evidence
from .fields import MAX_ID_LENGTH
from .sniff import Format, sniff, unfence

_FORMATS: dict[str, Format] = {**SYNTAXES, ".md": "markdown", ".markdown": "markdown"}


def read_decision(path: Path) -> Decision:
    suffix = path.suffix.lower()
    if suffix in sheets.SUFFIXES:
        raise InputError(f"{path}: a {suffix} file holds a batch of decisions. Use `council batch`.")
    if suffix in (".docx", ".pdf"):
        raise InputError(f"{path}: a {suffix} file is evidence, and no decision. {CURE}")
    text = unfence(read_text(path))
    decision = _parse(text, _FORMATS.get(suffix) or sniff(text), str(path))
    if decision.id is None:
        stem = "".join(c if c.isprintable() else "-" for c in path.stem[:MAX_ID_LENGTH])
        decision = decision.model_copy(update={"id": stem.strip() or None})
    return decision.with_origin(folder=path.parent, file=path)


def parse_decision(text: str, where: str) -> Decision:
    """A decision in any format, told from the text itself."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{where}: {TOO_LARGE}")
    text = unfence(text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    return _parse(text, sniff(text), where)


def decision_from_flags(question: str, options: Sequence[str], evidence: Sequence[str]) -> Decision:
    """Each piece of evidence is `[LABEL:]PATH`: a file, `FILE:10-40`, a folder or a glob."""
    return with_evidence(
        validate(Decision, {"question": question, "options": list(options)}, "the command line"), evidence
    )


def _parse(text: str, form: Format, where: str) -> Decision:
    if not text.strip():
        raise InputError(f"{where}: it is empty. Write the question to decide.")
    if form == "text":
        return validate(Decision, {"question": text}, where).with_origin(notices=doubt(about_text(text)))
    if form == "markdown":
        from .markdown import parse_markdown

        return parse_markdown(text, where)

    data = parse_document(text, form, where)
    if not isinstance(data, dict):
        cure = "For a list of decisions use `council batch`." if isinstance(data, list) else "Add that key."
        raise InputError(f"{where}: a {form.upper()} decision has keys, `question` at least. {cure}")
    return validate(Decision, data, where)
