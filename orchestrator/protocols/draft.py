"""One model turns any document into a decision file. Code checks its quotes, and keeps the outcome from the seats."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from ..decisions import Decision, Evidence, Label, Packet
from ..decisions.decision import MAX_OPTIONS
from ..document import Block, Bullets, Code, Details, Heading, Paragraph, brief
from ..engine.money.estimates import Step
from ..engine.prompts.grammar import Grammar
from ..engine.protocol import Case, Protocol
from ..engine.replies.parsing import InvalidReplyError, Text
from ..engine.replies.schemas import Schema
from ..engine.results import Disclosure, Result
from ..engine.rounds.run import Run
from ..engine.rounds.seats import Seat
from ..engine.rounds.table import Table
from ..errors import InputError
from ..formats.attachments import extract
from ..formats.text import MAX_BYTES, read_bytes
from ..formats.validation import validate
from ..values import Value
from . import reporting as common

TASK = "What decision is this document about?"
TO_CHECK = "A model wrote the question, the context and the options. Check that they are whole and favour no option."
_NO_OUTCOME = "The model saw an outcome, but no verified quote ties it to an option, so `expected` is not set."


class Document(Value):
    name: str = Field("the document", max_length=300)
    text: Text = Field(max_length=MAX_BYTES)
    unread: str | None = Field(None, description="What of its file is not in the text.")


class DraftOptions(Value):
    document: Document = Field(description="Any text about a decision, in any language.")


class DraftedOption(Value):
    description: Text
    status_quo: bool
    chosen: bool


class Quoted(Value):
    quote: Text
    label: Label
    about: int | None
    """The number of the option that it concerns, from 1."""


class DrafterReply(Value):
    question: Text
    context: str
    options: tuple[DraftedOption, ...]
    quotes: tuple[Quoted, ...]
    outcome_quote: str | None


class DraftResult(Result):
    document: str = ""
    decision: dict[str, Any] = Field(default_factory=dict)
    """The fields of a decision file."""
    left_out: tuple[str, ...] = ()
    """What the model gave as quotes, but the document does not hold."""

    @property
    def headline(self) -> str:
        return str(self.decision.get("question", ""))

    @property
    def as_yaml(self) -> str:
        if not self.decision:
            raise InputError(f"Run {self.run_id} is {self.status}, and has drafted nothing.")
        return f"# {TO_CHECK}\n" + yaml.safe_dump(self.decision, allow_unicode=True, sort_keys=False, width=110)


def read_document(path: Path) -> Document:
    text, unread = extract(read_bytes(path), str(path))
    return validate(Document, {"name": path.name, "text": text, "unread": unread}, str(path))


def _brief(_case: Case, options: DraftOptions) -> Packet:
    given = options.document
    return Packet(question=TASK, evidence=(Evidence(id="E1", text=given.text, file=given.name, notice=given.unread),))


def _check(reply: DrafterReply) -> None:
    if sum(each.chosen for each in reply.options) > 1 or sum(each.status_quo for each in reply.options) > 1:
        raise InvalidReplyError("At most one option is chosen, and at most one is the status quo.")
    if len(reply.options) == 1 or len(reply.options) > MAX_OPTIONS:
        raise InvalidReplyError(f"Give from 2 to {MAX_OPTIONS} options, or none for an open question.")


def _drafter(table: Table, packet: Packet) -> Seat[DrafterReply]:
    def tight(grammar: Grammar) -> dict[str, Schema]:
        no, null = grammar.one_of([False]), grammar.one_of([None])
        option = grammar.record(description=grammar.sentence("description"), status_quo=no, chosen=no)
        passages = grammar.passages(packet.evidence[0].text)
        quote = grammar.record(quote=grammar.one_of(passages), label=grammar.one_of(["unknown"]), about=null)
        return {
            "options": grammar.each([option] * 2),
            "quotes": grammar.each([quote][: len(passages)]),
            "outcome_quote": null,
        }

    model = table.chair(start=0)
    return Seat(
        id="drafter-1", role="drafter", model=model, reply=DrafterReply, packet=packet, check=_check, grammar=tight
    )


async def draft(run: Run, packet: Packet) -> DraftResult:
    (document,) = packet.evidence
    run.keep(document=document.file or "")
    reply = (await run.ask("drafting", _drafter(run.table, packet))).reply
    fault, outcome = run.table.citations.fault, reply.outcome_quote or ""

    def sort_quotes() -> tuple[list[Quoted], list[Quoted], bool]:
        found = [each for each in reply.quotes if not fault(each.quote, document.text)]
        neutral = [each for each in found if not outcome or (fault(each.quote, outcome) and fault(outcome, each.quote))]
        return found, neutral, not fault(outcome, document.text)

    found, neutral, is_decided = await run.checking(packet, sort_quotes)
    # The order of a record's options often gives its answer away.
    options = sorted(reply.options, key=lambda each: each.description.casefold())
    about = {n: f"About “{brief(each.description, 80).rstrip('.。')}”: " for n, each in enumerate(reply.options, 1)}
    fields = {
        "question": reply.question,
        "context": reply.context,
        "options": [each.model_dump(include={"description", "status_quo"}) for each in options],
        "evidence": [{"label": q.label, "text": about.get(q.about or 0, "") + q.quote} for q in dict.fromkeys(neutral)],
    }
    decision = validate(Decision, fields, "the draft")
    chosen = next((written.id for written, each in zip(decision.options, options, strict=True) if each.chosen), None)
    expected = (chosen if options else outcome) if is_decided else None
    left_out = tuple(each.quote for each in reply.quotes if each not in found)

    said = {
        "partly_read": document.notice,
        "unverified_quotes": left_out and f"Quotes that are not in the document were left out: {len(left_out)}.",
        "withheld": len(found) > len(neutral) and "Quotes that state the outcome were left out of the evidence.",
        "no_outcome": (chosen or outcome) and not expected and _NO_OUTCOME,
    }
    disclosures = tuple(Disclosure(code=code, message=message) for code, message in said.items() if message)
    written = decision.model_copy(update={"expected": expected}).model_dump(mode="json", exclude_defaults=True)
    return DraftResult(**run.kept, decision=written, left_out=left_out, disclosures=disclosures)


def _plan(table: Table, packet: Packet) -> Sequence[Step]:
    return [Step("drafting", [_drafter(table, packet)])]


def _report(result: DraftResult) -> Iterator[Block]:
    yield common.title(f"A decision drafted from {result.document}")
    if result.decision:
        yield Paragraph(
            "Code found each piece of evidence in the document. The expected answer is never shown to seats."
        )
        yield Code(result.as_yaml, "yaml")
    yield Details()
    if result.left_out:
        yield from (Heading("Not in the document"), Bullets(result.left_out))


DRAFT = Protocol(
    name="draft",
    description="Have one model turn any document into a decision, for the user to check before a council is held.",
    options=DraftOptions,
    served=("document",),
    takes_decision=False,
    brief=Packet,
    make_brief=_brief,
    title=lambda packet: f"A draft from {packet.evidence[0].file}",
    replies={"drafter": DrafterReply},
    flow=draft,
    plan=_plan,
    result=DraftResult,
    report=_report,
    exports={"yaml": lambda result: result.as_yaml},
)
