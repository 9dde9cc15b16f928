"""The writer's and the critics' seats: which model takes each, and all that it is shown."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ...engine.lookups.toolbox import Toolbox
from ...engine.prompts.grammar import Grammar
from ...engine.replies.parsing import InvalidReplyError
from ...engine.replies.schemas import Schema
from ...engine.rounds.seats import Seat
from ...engine.rounds.table import Table
from ...workspace import RefusedError, Tree, changes, excerpts, patches
from ...workspace.lookups import under
from ...workspace.secrets import mask
from ...workspace.tree import MissingError
from .replies import CriticReply, Raised, WriterReply
from .result import REFUTATION, Loop, Turn
from .rules import Ledger, brief


def work(table: Table, tree: Tree, loop: Loop, ledger: Ledger, node: str) -> dict[str, Any]:
    """The files of the work, the most relevant first, in case there is no room for all."""
    names, rows = under(tree.files, loop.scope), ledger.open_objections(node)
    first = {*(row.file for row in rows), *tree.written}
    diff = patches.patch(tree, masked=True)
    diff = diff if len(diff) <= table.room // 3 else diff[: table.room // 3] + "\n[cut here]"
    # Fixing findings concerns the files that they cite. The rest of the repository is there to be looked up.
    shown = [name for name in names if name in first]
    if REFUTATION not in dict(loop.nodes):
        task = "\n".join([loop.goal, *(row.objection for row in rows)])
        shown += [name for name in _by_relevance(tree, names, loop.scope, task) if name not in first]
    return excerpts.fit(tree, shown, table.room - len(diff), ledger.unseen(node)) | {"diff": diff}


def _by_relevance(tree: Tree, names: Sequence[str], folder: str, task: str) -> list[str]:
    """The files that the task names, then those that match its words, best first, and then the rest."""
    mentioned = {word.strip(".") for word in re.findall(r"[\w./-]+", task)}
    named = [name for name in names if {name, name.rpartition("/")[2]} & mentioned]
    words = " ".join(dict.fromkeys(re.findall(r"[^\W_]{3,}", task)))
    matching = tree.index.best(words, folder, ((name, tree.text(name)) for name in tree.files))
    return list(dict.fromkeys([*named, *(place.path for place in matching), *names]))


def writer(
    table: Table, tree: Tree, loop: Loop, ledger: Ledger, node: str, shown: Mapping[str, Any]
) -> Seat[WriterReply]:
    owed = ledger.open_objections(node)
    earlier = [each.model for each in ledger.dispatches if each.role == "writer" and each.model]
    return Seat(
        id=ledger.next_id(node, "writer"),
        role="writer",
        model=earlier[-1] if earlier else table.models(1)[0],
        reply=WriterReply,
        view={
            "checked": "",
            **shown,
            "check": _check_of(loop),
            "goal": loop.goal,
            "scope": loop.scope,
            "brief": brief(owed, "writer"),
        },
        lens=node,
        check=lambda reply: ledger.check(Turn(node=node, role="writer", notes=reply.notes)),
        tools=Toolbox(tree=tree),
        inspect=partial(_try_edits, tree, loop.scope),
        grammar=partial(_writer_grammar, shown, [row.id for row in owed], loop.scope),
    )


def critic(
    table: Table, tree: Tree, loop: Loop, ledger: Ledger, node: str, shown: Mapping[str, Any]
) -> Seat[CriticReply]:
    writers = {each.model for each in ledger.dispatches if each.role == "writer" and each.model} or {*table.models(1)}
    kin = table.kin(table.families(writers))
    avoid = kin if set(table.config.pool) - kin else frozenset(writers)
    turn = 1 + sum(each.role == "critic" and not each.by_code for each in ledger.dispatches)
    view = {"goal": loop.goal, "focus": dict(loop.nodes)[node], "brief": brief(ledger.objections_for(node), "critic")}
    open_ids = [row.id for row in ledger.open_objections(node)]
    return Seat(
        id=ledger.next_id(node, "critic"),
        role="critic",
        model=table.models(1, start=turn, avoid=avoid)[0],
        reply=CriticReply,
        view={"checked": "", **shown, "check": _check_of(loop), **view},
        lens=node,
        check=lambda reply: ledger.check(Turn(node=node, role="critic", **reply.model_dump(exclude={"lookups"}))),
        tools=Toolbox(tree=tree),
        inspect=partial(_place_objections, tree),
        grammar=partial(_critic_grammar, shown, open_ids),
        avoid=avoid,
    )


def _check_of(loop: Loop) -> str:
    return mask(loop.check or "")


def placed(raised: Raised, file: str | None) -> Raised:
    texts = {"objection": mask(raised.objection), "expected_action": mask(raised.expected_action)}
    return raised.model_copy(update=texts | {"file": file})


def _try_edits(tree: Tree, scope: str, reply: WriterReply) -> list[dict[str, Any]]:
    after = tree.edited(reply.edits)
    try:
        if outside := sorted(after.written.keys() - under(after.written, scope)):
            raise RefusedError(f"{outside[0]!r} lies outside the work, which is {scope!r}")
    except RefusedError as error:
        raise InvalidReplyError(f"no edit was made. {error}") from None
    return [change.model_dump() for change in changes.of_edits(tree, after)]


def _place_objections(tree: Tree, reply: CriticReply) -> list[str | None]:
    """Each objection's file as the tree names it. One without lines may name a file that should be written."""
    files: list[str | None] = []
    for raised in reply.objections:
        try:
            name = tree.locate(raised.file or "")
            if raised.start_line and raised.start_line > len(tree.lines(name)) + 1:
                raise MissingError(f"it has only {len(tree.lines(name))} lines")
        except RefusedError as error:
            raise InvalidReplyError(f"an objection names {(raised.file or '')[:200]!r}, but {error}") from None
        files.append(name if name in tree.files or not under(tree.files, name) else None)
    return [name or None for name in files]


def _writer_grammar(shown: Mapping[str, Any], owed: list[int], scope: str, grammar: Grammar) -> dict[str, Schema]:
    """A small model replaces one line, picked from those that stand in their file once."""
    new = {"type": "string", "pattern": r"^[ !#-\[\]-~]{1,120}$"}
    edits = []
    for piece in shown["code"][:4]:
        lines = [line.partition("| ")[2] for line in piece["text"].split("\n")]
        if once := [line for line in lines if line.strip() and "\n".join(lines).count(line) == 1][:60]:
            edits.append(grammar.record(file=grammar.one_of([piece["file"]]), old=grammar.one_of(once), new=new))
    edits = edits or [grammar.record(file=grammar.one_of([scope or "draft.txt"]), old=grammar.one_of([""]), new=new)]
    notes = (grammar.record(objection=grammar.one_of([number]), note=grammar.sentence("note")) for number in owed[:3])
    return {"edits": grammar.each([{"anyOf": edits}]), "notes": grammar.each(notes)}


def _critic_grammar(shown: Mapping[str, Any], open_ids: list[int], grammar: Grammar) -> dict[str, Schema]:
    file = grammar.one_of([piece["file"] for piece in shown["code"]] or [None])
    raised = grammar.record(
        objection=grammar.sentence("objection"), expected_action=grammar.sentence("expected_action"), file=file
    )
    # A fail with no open objection moves on like a pass, so a small model can always answer "fail".
    return {
        "objections": {"type": "array", "items": raised, "maxItems": 1},
        "corrected": grammar.one_of([open_ids, []] if open_ids else [[]]),
        "verdict": grammar.one_of(["fail"]),
    }
