"""Finders' and skeptics' seats: which model takes each, and all that it is shown."""

from collections.abc import Mapping, Sequence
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
from ...workspace.changes import Lines
from ...workspace.excerpts import Piece
from . import rules
from .findings import SPELLINGS, Finding
from .replies import FinderReply, SkepticReply

MOST_PLACES = 6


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


def skeptics(
    table: Table, tree: Tree, finding: Finding, code: Sequence[Piece], verticals: Sequence[str], number: int
) -> list[Seat[SkepticReply]]:
    missing = bool(code) and all(piece["missing"] for piece in code)
    unlike = author_family(table, finding)
    models = table.across_families(len(verticals), start=number - 1, unlike=unlike)
    return [
        Seat(
            id=f"skeptic-{number}.{index}",
            role="skeptic",
            model=model,
            reply=SkepticReply,
            view={"claim": finding.claim, "code": code, "target_missing": missing, "vertical": vertical},
            lens=vertical or None,
            choices={"severity": SPELLINGS},
            check=rules.require_verdict,
            tools=Toolbox(tree=tree),
            inspect=partial(_check_citations, tree, missing),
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


def scopes(table: Table, tree: Tree, changed: Mapping[str, Sequence[Lines]] | None) -> list[dict[str, Any]]:
    sizes = {name: size for name, size in tree.files.items() if size and (changed is None or name in changed)}
    cut = rules.scopes(sizes, table.room, table.config.finders)
    return [excerpts.fit(tree, names, table.room, changed or {}) | {"changed": changed is not None} for names in cut]


def unread(tree: Tree, changed: Mapping[str, Sequence[Lines]] | None) -> list[str]:
    """The files that should be searched, but that no finder can read."""
    if changed is None:
        return [name for name, entry in tree.manifest.items() if "withheld" in entry]
    return sorted(name for name in changed if not tree.files.get(name))


def finders(table: Table, tree: Tree, views: Sequence[Mapping[str, Any]], hop: int) -> list[Seat[FinderReply]]:
    return [
        Seat(
            id=f"finder-{number}",
            role="finder",
            model=model,
            reply=FinderReply,
            view=view,
            choices={"severity": SPELLINGS},
            tools=Toolbox(tree=tree),
            grammar=partial(_finder_grammar, view["code"]),
        )
        for number, (view, model) in enumerate(zip(views, table.across_families(len(views), start=hop), strict=True), 1)
    ]


def _check_citations(tree: Tree, target_missing: bool, reply: SkepticReply) -> list[str | None]:
    problems = [
        excerpts.around(tree, cited.file, cited.line, margin=1)["problem"]
        if (cited.line or 0) > 0
        else "it has no line"
        for cited in reply.citations
    ]
    rules.require_proof(reply.verdict, problems, target_missing=target_missing)
    return problems


def _verdict_grammar(code: Sequence[Piece], missing: bool, grammar: Grammar) -> dict[str, Schema]:
    shown = [{"file": piece["file"], "line": piece["line"] or 1} for piece in code if piece["text"]][:1]
    verdicts = ["UPHELD", "REFUTED"] if shown or missing else [None]
    return {"citations": grammar.one_of([shown]), "verdict": grammar.one_of(verdicts)}


def _finder_grammar(code: Sequence[Piece], grammar: Grammar) -> dict[str, Schema]:
    places = [{"file": piece["file"], "line": n} for piece in code for n in range(1, piece["text"].count("\n") + 2)]
    return {
        "kind": grammar.one_of(["bug", "security"]),
        "citations": grammar.one_of([[place] for place in places[:200]] or [[]]),
    }
