"""A person's ruling on a row of a batch."""

from contextlib import aclosing, closing, nullcontext
from pathlib import Path
from typing import Unpack

from ..batch import output, review
from ..batch.out_file import OutFile, held, this_user
from ..batch.out_table import Results, Shape
from ..errors import ConflictError, InputError, NotFoundError
from ..formats import sheets
from ..protocols.registry import protocol_named
from ..settings import Settings
from ..store import Store, batches, rulings
from ..store.batches import Batch
from ..store.rulings import Ruling
from ..values import Value
from .stored import open_store


class Ruled(Value):
    batch_id: str
    taken: int
    """The rulings that this call stored."""
    ruled: int
    needs_review: int
    notes: tuple[str, ...] = ()


async def rule(
    batch: str | Path,
    row: str | None = None,
    ruling: str | None = None,
    *,
    by: str | None = None,
    replaces: str | None = None,
    **settings: Unpack[Settings],
) -> Ruled:
    """Store a ruling on one row; an empty one withdraws it. It calls no model.

    Given a batch's output file as `batch`, it first takes in the rulings typed there, and then updates the file.
    With `replaces`, the ruling is refused unless that is the row's present one.
    """
    who = (by or "").strip() or this_user()
    async with open_store(settings) as store:
        found, out = await _find(store, batch, who)
        if (row is None) != (ruling is None) or not (row or out):
            raise InputError("Give a row's id and its ruling, or an output table with rulings typed into it.")
        with held(out.path) if out else nullcontext():
            if out:
                await out.take_in()
            if row is not None and ruling is not None:
                await _record(found, row, ruling.strip(), who, replaces)
            counts = await output.publish(found, out, with_failed=(await found.state())[0] == "finished")
    return Ruled(
        batch_id=found.id,
        taken=(out.taken if out else 0) + (row is not None),
        ruled=counts.get("ruled", 0),
        needs_review=counts.get("needs_review", 0),
        notes=tuple(each.message for each in counts["disclosures"] if each.code == "unread_ruling"),
    )


async def export_batch(batch: str, out: Path, **settings: Unpack[Settings]) -> None:
    """Write a stored batch's rows, with their rulings, as a new table."""
    async with open_store(settings) as store:
        found = await batches.find(store, batch)
        terms, protocol = await output.terms_of(found), protocol_named((await found.info()).protocol)
        shape = Shape.alone(output.columns_of(protocol, escalates=terms["escalate_below"] is not None), found.id)
        with closing(Results(shape, {})) as results, sheets.replacing(out) as draft:
            async for line in output.rows(found):
                results.add(line)
            results.write_alone(draft)


async def _find(store: Store, name: str | Path, who: str) -> tuple[Batch, OutFile | None]:
    path = Path(name)
    written = await rulings.written_to(store, str(path.resolve())) if path.is_file() else {}
    batch = await batches.find(store, written.get("batch_id", path.name if path.is_file() else str(name)))
    if not written:
        return batch, None
    scope = (await output.terms_of(batch))["scope"]
    return batch, OutFile(path, batch, scope, Shape(**written["shape"]), who=who)


async def _record(batch: Batch, row: str, ruling: str, who: str, replaces: str | None) -> None:
    async with aclosing(output.rows(batch)) as lines:
        line = await anext((each async for each in lines if row in (each["decision_id"], each["run_id"])), None)
    if line is None:
        raise NotFoundError(f"Batch {batch.id} has no result with the id or run id {row!r}.")
    if ruling and review.option_named(ruling, line) is None:
        raise InputError(
            f"{ruling!r} names no option. Use one of: {', '.join(each['id'] for each in line['options'])}."
        )
    if replaces is not None and replaces != (line["ruling"] or ""):
        raise ConflictError(f"{line['ruled_by'] or 'Someone'} has just ruled {line['ruling']!r} on this row.")
    given = {review.row_key(line["decision_id"]): Ruling(ruling, line.get("content", "")[:6])}
    await rulings.record(batch.store, (await output.terms_of(batch))["scope"], given, who)
