"""Holding an inquiry, and planning one within the config's bounds."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from ...decisions import Packet
from ...document import counted
from ...engine.calls.adapters import key_variables
from ...engine.lookups import servers
from ...engine.lookups.toolbox import Looked, Toolbox
from ...engine.money.estimates import Step, estimate
from ...engine.prompts.grammar import Grammar
from ...engine.replies.schemas import Schema
from ...engine.results import Disclosure
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Round, Seat
from ...engine.rounds.table import Table
from ...errors import InputError
from ...settings.config import Lens
from ...workspace import Lookup, Tree
from ...workspace.lookups import LONGEST_PATTERN, Found, look_up
from ...workspace.secrets import mask
from .exhibits import Collector
from .result import EXHIBITS, Exhibit, Inquiry, InquiryBrief, InvestigatorReply, Look, with_exhibits

SMALL_MODEL_CHARACTERS = 1500


async def inquire(run: Run, brief: InquiryBrief, packet: Packet, lenses: Sequence[Lens]) -> Packet:
    """The packet with its exhibits, to be frozen. The result's `inquiry` and `packet_digest` are kept on the run."""
    table = run.table
    turns: int = await run.remember("turns", partial(_affordable_turns, table, brief, packet, lenses))
    if turns < table.config.inquiry.turns:
        message = f"Within inquiry.max_cost, each investigator had {counted(turns, 'turn')} of lookups."
        run.disclose(Disclosure(code="fewer_turns", message=message))
    tools = [tool for name in brief.tools for tool in await _tools_of(run, name)]
    room: int = await run.remember("room", partial(_window, table))
    with Tree(brief.snapshot) if brief.snapshot else nullcontext() as tree:
        toolbox = replace(_toolbox(table, brief, tree, turns, room), tools=tools)
        first = Found(**await run.observe("first look", partial(_first_look, table, tree, packet)))
        seats = _investigators(table, packet, lenses, toolbox, first, room)
        answers = await run.round("inquiry", seats) if tree or tools or brief.sandbox else Round()
        # A round with no reply is asked again by a resume, so its lack of exhibits must not be remembered.
        collect = partial(_collect, table, brief, packet, tree, answers, first, room)
        collected = await run.observe(EXHIBITS, collect) if answers else {EXHIBITS: [], "dropped": []}
    exhibits = tuple(map(Exhibit.model_validate, collected[EXHIBITS]))
    _disclose(run, answers, exhibits, collected["dropped"])
    packet = with_exhibits(packet, exhibits)
    looks = tuple(Look(seat=each.seat, lookup=each.lookup, outcome=_outcome(each.found)) for each in answers.looked)
    run.keep(inquiry=Inquiry(exhibits=exhibits, looked_at=looks), packet_digest=table.show(packet)[1])
    return packet


def before(
    steps: Sequence[Step], table: Table, brief: InquiryBrief, packet: Packet, lenses: Sequence[Lens]
) -> list[Step]:
    """The inquiry's steps, and then these with room for its exhibits."""
    if not brief.inquires:
        return list(steps)
    own = _steps(table, brief, packet, lenses, _affordable_turns(table, brief, packet, lenses))
    return [*own, *(replace(step, looked_up=_exhibit_room(table, _window(table))) for step in steps)]


def _steps(table: Table, brief: InquiryBrief, packet: Packet, lenses: Sequence[Lens], turns: int) -> list[Step]:
    room = _window(table)
    toolbox = _toolbox(table, brief, Tree(brief.snapshot) if brief.snapshot else None, turns, room)
    seats = _investigators(table, packet, lenses, toolbox, Found(text=""), room)
    looking = [seat for seat in seats if not table.setup.models[seat.model].small]
    assumes = (
        f"The inquiry is taken at its most, {counted(turns, 'turn')} of lookups for each investigator, and at half "
        f"of its bounds on text: {toolbox.turn_characters:,} characters a turn "
        f"and {_exhibit_room(table, room):,} of exhibits."
    )
    described = sum(len(table.config.tools[name].allow) for name in brief.tools) * servers.LONGEST_SCHEMA
    return [
        Step(
            "inquiry", looking if turn else seats, assumes=assumes, looked_up=described + turn * toolbox.turn_characters
        )
        for turn in range(turns + 1)
    ]


def _affordable_turns(table: Table, brief: InquiryBrief, packet: Packet, lenses: Sequence[Lens]) -> int:
    limits, cost = table.config.inquiry, None
    if limits.max_cost is None:
        return limits.turns
    for turns in range(limits.turns, 0, -1):
        cost = estimate(table, _steps(table, brief, packet, lenses, turns), check=False).cost_usd
        if cost is not None and cost <= limits.max_cost:
            return turns
    why = "a model has no known price" if cost is None else f"one turn of lookups is likely to cost ${cost:.4f}"
    raise InputError(f"inquiry.max_cost is {limits.max_cost:g}, and {why}. Change it, or the models.")


def _window(table: Table) -> int:
    """The smallest context in the pool, in tokens. As a count of characters, that is about a quarter of it."""
    models = table.setup.models.values()
    return min(SMALL_MODEL_CHARACTERS if model.small else model.context_window or 10**9 for model in models)


def _exhibit_room(table: Table, window: int) -> int:
    return min(table.config.inquiry.exhibit_characters, window)


def _toolbox(table: Table, brief: InquiryBrief, tree: Tree | None, turns: int, window: int) -> Toolbox:
    return Toolbox(
        tree=tree,
        outline=brief.outline,
        servers=table.config.tools,
        sandbox=brief.sandbox,
        key_variables=key_variables(table.config),
        turns=turns,
        turn_characters=min(table.config.inquiry.turn_characters, max(1000, 2 * window // turns)),
        names_results=True,
    )


async def _tools_of(run: Run, name: str) -> list[servers.Tool]:
    async def listed() -> dict[str, Any]:
        server = run.table.config.tools[name]
        try:
            tools = await servers.list_tools(name, server)
        except servers.ToolError as error:
            return {"tools": [], "fault": mask(str(error), key_variables(run.table.config))}
        lacking = [each for each in server.allow if f"{name}.{each}" not in {tool.name for tool in tools}]
        return {"tools": [tool.model_dump() for tool in tools], "fault": lacking and f"it has no {', '.join(lacking)}"}

    known: dict[str, Any] = await run.remember(f"tools of {name}", listed)
    if known["fault"]:
        message = f"Investigators went without {'some' if known['tools'] else 'the'} tools of {name}: {known['fault']}."
        run.disclose(Disclosure(code="tool_unavailable", message=message, degrades=True))
    return [servers.Tool(**tool) for tool in known["tools"]]


def _first_look(table: Table, tree: Tree | None, packet: Packet) -> dict[str, Any]:
    """A small model cannot use lookups, so it chooses among the passages that best match the question."""
    if not (tree and any(model.small for model in table.setup.models.values())):
        return {"text": ""}
    words = " ".join([packet.question, *(option.description for option in packet.options)])[:LONGEST_PATTERN]
    return look_up(tree, Lookup(kind="find", pattern=words), 2 * SMALL_MODEL_CHARACTERS).model_dump(mode="json")


def _investigators(
    table: Table, packet: Packet, lenses: Sequence[Lens], toolbox: Toolbox, first: Found, window: int
) -> list[Seat[InvestigatorReply]]:
    def grammar(grammar: Grammar) -> dict[str, Schema]:
        named = [
            [{"path": path, "start_line": min(lines), "end_line": max(lines)}] for path, lines in first.lines.items()
        ]
        return {EXHIBITS: grammar.one_of(named or [[]])}

    return [
        Seat(
            id=f"investigator-{number}",
            role="investigator",
            model=model,
            reply=InvestigatorReply,
            packet=packet,
            view={"lens": lens, "room": _exhibit_room(table, window), "passages": first.text},
            lens=lens.name,
            tools=toolbox,
            grammar=grammar,
        )
        for number, (lens, model) in enumerate(zip(lenses, table.models(len(lenses)), strict=True), 1)
    ]


def _collect(
    table: Table,
    brief: InquiryBrief,
    packet: Packet,
    tree: Tree | None,
    answers: Round[InvestigatorReply],
    first: Found,
    window: int,
) -> dict[str, Any]:
    labels = {name: server.label for name, server in table.config.tools.items()}
    collector = Collector(tree, brief.repo_label, labels, _exhibit_room(table, window))
    given = [Looked(seat="", lookup=Lookup(kind="find"), found=first)]
    collector.take([(a.reply.exhibits, given if table.setup.models[a.model].small else a.looked) for a in answers])
    exhibits = collector.exhibits({name.casefold() for name in packet.parts})
    return {
        EXHIBITS: [each.model_dump(mode="json", exclude_defaults=True) for each in exhibits],
        "dropped": collector.dropped,
    }


def _disclose(run: Run, answers: Round[InvestigatorReply], exhibits: Sequence[Exhibit], dropped: Sequence[str]) -> None:
    for fault in dict.fromkeys(each.found.fault for each in answers.looked if each.found.fault):
        run.disclose(Disclosure(code="lookup_fault", message=fault))
    if dropped := list(dict.fromkeys(dropped)):
        listed = "; ".join(dropped[:20]) + f"; and {len(dropped) - 20} more" * (len(dropped) > 20)
        run.disclose(Disclosure(code="exhibits_dropped", message=f"Named as exhibits, and dropped: {listed}."))
    if any(run.table.setup.models[answer.model].small for answer in answers):
        message = "A small model makes no lookups. It chose among the passages that best match the question's words."
        run.disclose(Disclosure(code="no_lookups", message=message))
    if not exhibits:
        message = "The inquiry gave no exhibit, so the seats had only the decision as it was written."
        run.disclose(Disclosure(code="no_exhibits", message=message))


def _outcome(found: Found) -> str:
    if found.fault or not (found.lines or found.output):
        return found.fault or found.text.partition("\n")[0][:200]
    if found.exit_code is not None:
        return f"exit code {found.exit_code}"
    if found.lines:
        return f"{counted(sum(map(len, found.lines.values())), 'line')} of {counted(len(found.lines), 'file')}"
    return "no match" if found.output == ("No match.",) else counted(len(found.output), "line")
