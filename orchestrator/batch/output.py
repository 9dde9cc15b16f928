"""A batch's rows, read from the store: the output file, and the closing count."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..engine.results import Disclosure, Usage
from ..errors import InputError
from ..formats import sheets, streams, tables
from ..store.batches import Batch, Item

Line = dict[str, Any]

_FIRST = ("decision_id", "panel", "sample", "status")
_LAST = ("expected", "correct", "tags", "question", "disclosures", "error", "calls", "cost_usd", "run_id")


def check_out(out: Path, source: Path | None) -> None:
    """Refuse an output file that is not new, empty or an earlier batch's output, since it will be replaced."""
    if out.suffix.lower() not in sheets.SUFFIXES:
        raise InputError(f"--out {out}: end its name with .jsonl, .csv, .tsv or .xlsx.")
    if out.is_symlink() or (
        out.exists() and (not out.is_file() or (source and source.exists() and out.samefile(source)))
    ):
        raise InputError(f"--out {out}: it is the input, a link or a folder. Name a plain file to write.")
    if out.exists() and out.stat().st_size and not _is_ours(out):
        raise InputError(f"--out {out}: it exists, and holds something other than results. Name another, or remove it.")
    with sheets.writing(probe := out.with_name(f".{out.stem}.probe.jsonl")):
        pass
    probe.unlink()


def _is_ours(out: Path) -> bool:
    try:
        if sheets.is_table(out):
            next(tables.read_table(out, lambda cells: {*_FIRST, *_LAST} <= set(cells), ""), None)
            return True
        return {"format", "run_id", "decision_id", "protocol", "panel"} <= set(json.loads(next(streams.lines(out), "")))
    except (InputError, ValueError, TypeError):
        return False


def line(item: Item, result: Mapping[str, Any], answer: str = "option") -> Line:
    expected = item.scoring["expected"]
    is_scored = expected is not None and result["status"] in ("complete", "degraded")
    about = {"panel": item.panel, "sample": item.sample, "question": result.get("question", item.title), **item.scoring}
    return {**result, **about, "correct": result.get(answer) == expected if is_scored else None}


async def lines(batch: Batch, answer: str) -> AsyncIterator[Line]:
    async for item in batch.items(results=True):
        if item.result:
            yield line(item, item.result, answer)


async def publish(
    rows: AsyncIterator[Line], out: Path | None, own: Sequence[str | tuple[str, str]], *, with_failed: bool
) -> dict[str, Any]:
    """Rewrite the output file and return the counts. A stopped batch omits its failures, which a resume retries."""
    counts, failures, usage = Counter[str](), Counter[str](), Usage()
    disclosed: dict[str, Any] = {}
    patterns = dict(each for each in own if isinstance(each, tuple)) | {"disclosures": "{code}"}
    columns = list(dict.fromkeys([*_FIRST, *(each if isinstance(each, str) else each[0] for each in own), *_LAST]))
    with sheets.writing(out, columns) if out else nullcontext(lambda row: None) as write:
        async for row in rows:
            usage += Usage(**row["usage"])
            if row["status"] == "awaiting_consent" or (row["status"] == "failed" and not with_failed):
                continue
            write(_flat(row, patterns) if out and sheets.is_table(out) else row)
            counts.update({row["status"]: 1, "scored": row["correct"] is not None, "correct": bool(row["correct"])})
            for disclosure in row["disclosures"]:
                disclosed.setdefault(disclosure["code"], {"rows": 0, "example": disclosure["message"]})
            for code in {disclosure["code"] for disclosure in row["disclosures"]}:
                disclosed[code]["rows"] += 1
            if row["status"] == "failed" and (row["error"] in failures or len(failures) < 100):
                failures[row["error"]] += 1
    summed = [
        Disclosure(code=code, message="{example} (Rows with this code: {rows:,}.)".format(**each))
        for code, each in disclosed.items()
    ]
    numbers = {name: int(number) for name, number in counts.items()}
    return {**numbers, "failures": dict(failures.most_common(3)), "usage": usage, "disclosures": summed}


def _flat(row: Line, patterns: Mapping[str, str]) -> Line:
    flat: Line = row | row["usage"]
    for name in patterns.keys() & row.keys():
        flat[name] = [patterns[name].format(**each) for each in row[name]]
    return flat
