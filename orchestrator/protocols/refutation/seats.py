"""Finders' and skeptics' seats: which model takes each, and all that it is shown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...engine.calls.models import family_of
from ...engine.lookups.toolbox import Toolbox
from ...engine.prompts.grammar import Grammar
from ...engine.replies.schemas import Schema
from ...engine.rounds.seats import Seat
from ...engine.rounds.table import Table
from ...workspace import Tree, excerpts
from ...workspace.diffs import Diff
from ...workspace.excerpts import Piece
from . import rules
from .findings import SPELLINGS, Finding
from .replies import Cited, FinderReply, SkepticReply

MOST_PLACES = 6
CONTEXT = 5


def cited_code(table: Table, tree: Tree, finding: Finding) -> list[Piece]:
    places = list(dict.fromkeys(finding.citations))
    margin = max(2, min(excerpts.MARGIN, table.room // (500 * min(len(places) or 1, MOST_PLACES))))
    pieces = [excerpts.around(tree, place.file, place.line, place.end_line, margin=margin) for place in places]
    for piece in [piece for piece in pieces if not piece["problem"]][MOST_PLACES:]:
        piece.update({"text": "", "problem": "there is no room, so look it up"})
    return pieces


def author_family(table: Table, finding: Finding) -> set[str]:
    author = finding.author or ""
    known = [table.setup.models[name] for name in table.config.pool]
    family = next((model.family for model in known if author in (model.name, model.id)), None)
    return {family or family_of(author)} if author else set()


def change_to(table: Table, diff: Diff, code: Sequence[Piece]) -> list[Piece]:
    """The hunks of the cited files, or those of the others if the finding cites no changed file."""
    cited = {piece["file"] for piece in code}
    names = [name for name in diff.names if name in cited or diff.renames.get(name) in cited] or diff.names
    room = table.room // 3
    shown: list[Piece] = []
    for piece in (
        each for name in names if not diff.why_unread(name) for each in diff.pieces(name, CONTEXT, room, whole=False)
    ):
        if (room := room - len(piece["text"])) < 0:
            return [*shown, piece | {"text": "", "problem": "there is no room for more, so look it up"}]
        shown.append(piece)
    return shown


def skeptics(
    table: Table,
    tools: Toolbox,
    finding: Finding,
    code: Sequence[Piece],
    verticals: Sequence[str],
    number: int,
    change: Mapping[str, Any] | None = None,
) -> list[Seat[SkepticReply]]:
    """`change` holds the `code` of a diff, its `files`, its `messages`, and whether the claim is `of_finders`."""
    deleted = deleted_by(change)
    missing = bool(code) and all(piece["missing"] and piece["file"] not in deleted for piece in code)
    unlike = author_family(table, finding)
    models = table.across_families(len(verticals), start=number - 1, unlike=unlike)
    return [
        Seat(
            id=f"skeptic-{number}.{index}",
            role="skeptic",
            model=model,
            reply=SkepticReply,
            view={
                "claim": finding.claim,
                "code": code,
                "target_missing": missing,
                "vertical": vertical,
                "change": change,
            },
            lens=vertical or None,
            choices={"severity": SPELLINGS},
            check=rules.require_verdict,
            tools=tools,
            inspect=partial(_check_citations, tools, missing),
            grammar=partial(_verdict_grammar, code, missing),
            avoid=table.kin(unlike),
        )
        for index, (model, vertical) in enumerate(zip(models, verticals, strict=True), 1)
    ]


def self_probe(table: Table, skeptic: Seat[SkepticReply], number: int, answering: Sequence[str]) -> Seat[SkepticReply]:
    """A seat with a skeptic's task, on a model that is known to answer if there is one."""
    model = next(iter(answering), skeptic.model)
    view = {**skeptic.view, "vertical": ""}
    return replace(
        skeptic, id=f"self-probe-{number}", model=model, view=view, lens=None, substitutes=len(table.setup.models)
    )


def finders(
    table: Table, tools: Toolbox, views: Sequence[Mapping[str, Any]], hop: int, messages: str
) -> list[Seat[FinderReply]]:
    return [
        Seat(
            id=f"finder-{number}",
            role="finder",
            model=model,
            reply=FinderReply,
            view={**view, "messages": messages},
            choices={"severity": SPELLINGS},
            tools=replace(tools, sandbox=None),
            grammar=partial(_finder_grammar, view["code"]),
        )
        for number, (view, model) in enumerate(zip(views, table.across_families(len(views), start=hop), strict=True), 1)
    ]


def _check_citations(tools: Toolbox, target_missing: bool, reply: SkepticReply) -> list[str | None]:
    def problem(cited: Cited) -> str | None:
        assert tools.tree
        is_deleted = tools.base and cited.file in tools.base.files and cited.file not in tools.tree.files
        tree = tools.base if tools.base and is_deleted else tools.tree
        return excerpts.around(tree, cited.file, cited.line, margin=1)["problem"]

    problems = [problem(cited) if (cited.line or 0) > 0 else "it has no line" for cited in reply.citations]
    rules.require_proof(reply.verdict, problems, target_missing=target_missing)
    return problems


def _verdict_grammar(code: Sequence[Piece], missing: bool, grammar: Grammar) -> dict[str, Schema]:
    shown = [{"file": piece["file"], "line": piece["line"] or 1} for piece in code if piece["text"]][:1]
    verdicts = ["UPHELD", "REFUTED"] if shown or missing else [None]
    return {"citations": grammar.one_of([shown]), "verdict": grammar.one_of(verdicts)}


def _finder_grammar(code: Sequence[Piece], grammar: Grammar) -> dict[str, Schema]:
    def lines(piece: Piece) -> Iterable[int]:
        if "status" in piece:
            return [int(number) for number in re.findall(r"(?m)^(\d+)\|", piece["text"])] or [1]
        return range(1, piece["text"].count("\n") + 2)  # as the first release journalled its scopes

    places = [{"file": piece["file"], "line": n} for piece in code for n in lines(piece)]
    return {
        "kind": grammar.one_of(["bug", "security"]),
        "citations": grammar.one_of([[place] for place in places[:200]] or [[]]),
    }


def deleted_by(change: Mapping[str, Any] | None) -> set[str]:
    return {piece["file"] for piece in change["code"] if piece.get("status") == "deleted"} if change else set()
