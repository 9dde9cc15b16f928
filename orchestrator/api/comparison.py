"""Comparing panels, from Python."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import anyio

from ..analysis.result import Comparison
from ..analysis.study import Study
from ..batch import output, review
from ..errors import InputError, require_extra
from ..formats import streams
from ..formats.documents import read_document
from ..formats.writing import Output, write_files
from ..settings import Settings
from ..store import batches as stored
from ..store.batches import Batch
from .stored import open_store


async def compare(
    batches: Sequence[str | Path] | str | Path = (),
    *,
    votes: Path | str | None = None,
    decisions: Path | str | None = None,
    learn: Path | str | bool | None = None,
    max_error: float | None = None,
    audited: bool = False,
    seed: int = 0,
    **settings: Unpack[Settings],
) -> Comparison:
    """Set panels beside each other and beside their baselines. It calls no model.

    `batches` names stored batches, or their JSON Lines results. `votes` and `decisions` are files recorded elsewhere.
    With `learn` it fits a weighted vote, and given a path it writes the weights there.
    People's rulings serve as labels where a row has no `expected`. `audited` keeps only the rows that an audit drew.
    """
    require_extra("research", "numpy", "scipy")
    from ..analysis import comparison

    names = [batches] if isinstance(batches, str | Path) else list(batches)
    if not (names or votes) or (votes and not decisions):
        raise InputError("Name a stored batch (`council batches` lists them), or give --votes with --decisions.")
    if max_error is not None and not (learn and 0 < max_error < 1):
        raise InputError("--max-error takes a share between 0 and 1, such as 0.10, and needs --learn.")
    target = Path(learn) if isinstance(learn, str | Path) else None
    if target and target.exists() and not (target.suffix == ".json" and "weights" in str(read_document(target))):
        raise InputError(f"--learn {target}: it exists, and holds no weights. Name another file.")
    study = Study(only_audited=audited)
    if decisions:
        study.read_decisions(Path(decisions))
    if votes:
        study.read_votes(Path(votes))
    labels = _Labels()
    for name in names:
        await _add(study, labels, name, settings)
    work = partial(comparison.compare, study, with_learning=bool(learn), seed=seed, max_error=max_error)
    made = await anyio.to_thread.run_sync(work)
    if target and made.learned:
        write_files(
            [Output(path=target, text=made.learned.weights.model_dump_json(indent=2, exclude_none=True) + "\n")],
            force=True,
        )
    return made


class _Labels:
    """A name for each panel of each source. Two sources may use one name for different panels."""

    def __init__(self) -> None:
        self._given: dict[tuple[object, str], str] = {}
        self._used: Counter[str] = Counter()

    def of(self, source: object, row: dict[str, Any]) -> str:
        name = "escalation" if "escalated" in row else row["protocol"]
        name += "".join(f" {each.replace('_', '-')}" for each in row.get("ablations", ()))
        name += f" {row['panel']}" * (row["panel"] != "default")
        if (source, name) not in self._given:
            self._used[name] += 1
            self._given[source, name] = name + f" ({source})" * (self._used[name] > 1)
        return self._given[source, name]


async def _add(study: Study, labels: _Labels, name: str | Path, settings: Settings) -> None:
    rows = _lines(Path(name)) if Path(name).suffix == ".jsonl" and Path(name).is_file() else iter(())
    first = next(rows, None)
    if first and "run_id" in first[1]:
        for where, row in chain([first], rows):
            try:
                study.add(row, labels.of(name, row), review.label(row), name)
            except (KeyError, TypeError, AttributeError, ValueError) as error:
                raise InputError(f"{where}: this is no result as `council batch` writes it ({error!r}).") from None
        return
    async with open_store(settings) as store:
        # A file's name stands for all its batches.
        of_file = [info.batch_id for info in await stored.recent(store) if info.title == Path(name).name]
        for batch in [await stored.find(store, each) for each in of_file or [str(name)]]:
            study.notes[f"It uses {batch.id}."] = None
            async for row in _stored_rows(batch):
                study.add(row, labels.of(batch.id, row), review.label(row), batch.id)
            if (await batch.info()).runs.keys() & {"queued", "running", "interrupted"}:
                study.notes[f"Batch {batch.id} has runs with no result yet, which are left out."] = None


async def _stored_rows(batch: Batch) -> AsyncIterator[dict[str, Any]]:
    """The rows of its results file, with the time that each took where it is one run."""
    seconds = {item.run_id: item.seconds async for item in batch.items()}
    terms = await batch.terms()
    async for row in output.rows(batch):
        yield row if terms.get("pooled") or terms["weights"] else row | {"seconds": seconds.get(row["run_id"])}


def _lines(path: Path) -> Iterator[tuple[str, Any]]:
    for where, row in streams.json_lines(path):
        yield where, row if isinstance(row, dict) else {}
