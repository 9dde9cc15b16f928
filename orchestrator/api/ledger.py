"""The ledger, for writers and reviewers that run elsewhere."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from sqlalchemy import Connection

from ..engine.replies.parsing import InvalidReplyError, Text
from ..errors import InputError, NotFoundError
from ..formats.validation import validate
from ..protocols.revision import rules
from ..protocols.revision.result import BOUND, MAX_ROUNDS, Dispatch, Revision, Turn
from ..settings import Settings
from ..store import ledger as table
from ..store.ledger import Objection
from ..values import Value
from ..workspace.changes import in_diff
from .stored import open_store


class RecordedTurn(Value):
    dispatch: Dispatch
    next: Literal["writer", "critic", "converged", "bound_exhausted", "max_rounds"]
    """Whose turn it is at this node, or how the node's loop has ended."""
    open: tuple[int, ...]
    bound_spent: int


class LedgerBrief(Value):
    implementation_id: str
    node: str
    role: Literal["writer", "critic"]
    text: str
    objections: tuple[Objection, ...]


class _Given(Turn):
    diff: Text | None = None


async def ledger_record(
    implementation: str,
    dispatch: Mapping[str, Any],
    *,
    bound: int = BOUND,
    max_rounds: int = MAX_ROUNDS,
    **settings: Unpack[Settings],
) -> RecordedTurn:
    """Take in one writer's or critic's turn. The same turn again, under the same `id`, is recorded once."""
    given = validate(_Given, dispatch, "the dispatch")
    changes = (*given.changes, *in_diff(given.diff or ""))
    turn = Turn(**given.model_dump(exclude={"diff"}) | {"changes": changes})
    if not (implementation.strip() and implementation.isprintable()) or min(bound, max_rounds) < 1:
        raise InputError("Name the implementation in one line, and give a bound and a round limit of 1 or more.")

    def change(connection: Connection) -> RecordedTurn:
        if table.is_a_run(connection, implementation):
            raise InputError(f"{implementation} is a run, whose ledger only that run writes. Choose another name.")
        turns, _ = _recorded(connection, implementation)
        ledger = rules.Ledger(implementation, turns)
        named = turn.model_copy(update={"id": turn.id or ledger.next_id(turn.node, turn.role)})
        if named not in turns:
            if any(earlier.id == named.id for earlier in turns):
                raise InputError(f"The dispatch {named.id!r} is recorded already, with other content. Give a new id.")
            try:
                ledger.take(named)
            except InvalidReplyError as error:
                raise InputError(f"The dispatch was not recorded: {error}.") from None
            body = named.model_dump(mode="json") | {"limits": {"bound": bound, "max_rounds": max_rounds}}
            table.append(connection, implementation, len(turns) + 1, body, ledger.rows.values())
        step = ledger.route([turn.node], bound=bound, max_rounds=max_rounds)
        return RecordedTurn(
            dispatch=next(each for each in ledger.dispatches if each.id == named.id),
            next=step if isinstance(step, str) else step[0],
            open=tuple(row.id for row in ledger.open_objections(turn.node)),
            bound_spent=ledger.spent[turn.node],
        )

    async with open_store(settings) as store:
        return await store.database.write(change, lock=f"ledger {implementation}")


async def ledger_objections(
    implementation: str,
    *,
    node: str | None = None,
    only_open: bool = False,
    raised_by: str | None = None,
    corrected_by: str | None = None,
    **settings: Unpack[Settings],
) -> list[Objection]:
    """An implementation's rows: all, a node's, the open ones, or those that a dispatch raised or corrected."""
    asked = {"node": node, "raised_by_dispatch_id": raised_by, "corrected_by_dispatch_id": corrected_by}
    equal = {"corrected_by_dispatch_id": None} if only_open else {}
    async with open_store(settings) as store:
        given = {name: value for name, value in asked.items() if value is not None}
        return await store.database.read(
            lambda connection: table.objections(connection, implementation, **equal | given)
        )


async def ledger_brief(
    implementation: str, *, node: str, role: Literal["writer", "critic"], **settings: Unpack[Settings]
) -> LedgerBrief:
    """The numbered list for the node's next writer or critic."""
    rows = await ledger_objections(implementation, node=node, only_open=role == "writer", **settings)
    brief = {"implementation_id": implementation, "node": node, "role": role, "objections": rows}
    return validate(LedgerBrief, brief | {"text": rules.brief(rows, role)}, "the options")


async def ledger_show(
    implementation: str, *, bound: int | None = None, max_rounds: int | None = None, **settings: Unpack[Settings]
) -> Revision:
    """All of an implementation's rows and dispatches, by default under the limits of its last turn."""
    async with open_store(settings) as store:
        turns, limits = await store.database.read(lambda connection: _recorded(connection, implementation))
        if await store.database.read(lambda connection: table.is_a_run(connection, implementation)):
            result = (await store.load(implementation)).result or {}
            if (own := result.get("revision", result)) and "dispatches" in own:  # with the bound that it ran under
                return Revision(**{name: own[name] for name in Revision.model_fields})
    if not turns:
        raise NotFoundError(f"The ledger has nothing for {implementation!r}. Check the name and --store.")
    ledger = rules.Ledger(implementation, turns)
    # The first release stored no limits. A loop that went on past the default bound had a higher one.
    before_last = max(rules.Ledger(implementation, turns[:-1]).spent.values(), default=0)
    bound = bound or limits.get("bound") or max(BOUND, before_last + 1)
    nodes = list(dict.fromkeys(each.node for each in ledger.dispatches))
    step = ledger.route(nodes, bound=bound, max_rounds=max_rounds or limits.get("max_rounds", MAX_ROUNDS))
    return ledger.account(step if isinstance(step, str) else None, bound)


def _recorded(connection: Connection, implementation: str) -> tuple[list[Turn], dict[str, int]]:
    bodies = table.turns(connection, implementation)
    limits = [body.pop("limits", {}) for body in bodies]
    return [Turn(**body) for body in bodies], limits[-1] if limits else {}
