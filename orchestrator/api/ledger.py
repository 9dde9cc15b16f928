"""The ledger, for writers and reviewers that run elsewhere."""

from collections.abc import Mapping
from typing import Any, Literal, Unpack

from sqlalchemy import Connection

from ..engine.replies.parsing import InvalidReplyError, Text
from ..errors import InputError, NotFoundError
from ..formats.validation import validate
from ..protocols.revision import rules
from ..protocols.revision.result import Dispatch, Revision, Turn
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
    bound: int = 2,
    max_rounds: int = 8,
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
        turns = [Turn(**body) for body in table.turns(connection, implementation)]
        ledger = rules.Ledger(implementation, turns)
        named = turn.model_copy(update={"id": turn.id or ledger.next_id(turn.node, turn.role)})
        if named not in turns:
            if any(earlier.id == named.id for earlier in turns):
                raise InputError(f"The dispatch {named.id!r} is recorded already, with other content. Give a new id.")
            try:
                ledger.take(named)
            except InvalidReplyError as error:
                raise InputError(f"The dispatch was not recorded: {error}.") from None
            table.append(
                connection, implementation, len(turns) + 1, named.model_dump(mode="json"), ledger.rows.values()
            )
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
    implementation: str, *, bound: int = 2, max_rounds: int = 8, **settings: Unpack[Settings]
) -> Revision:
    """All of an implementation's rows and dispatches. That of a run has the run's id."""
    async with open_store(settings) as store:
        turns = await store.database.read(lambda connection: table.turns(connection, implementation))
        if await store.database.read(lambda connection: table.is_a_run(connection, implementation)):
            result = (await store.load(implementation)).result or {}
            if (own := result.get("revision", result)) and "dispatches" in own:  # with the bound that it ran under
                return Revision(**{name: own[name] for name in Revision.model_fields})
    if not turns:
        raise NotFoundError(f"The ledger has nothing for {implementation!r}. Check the name and --store.")
    ledger = rules.Ledger(implementation, (Turn(**body) for body in turns))
    step = ledger.route(
        list(dict.fromkeys(each.node for each in ledger.dispatches)), bound=bound, max_rounds=max_rounds
    )
    return ledger.account(step if isinstance(step, str) else None, bound)
