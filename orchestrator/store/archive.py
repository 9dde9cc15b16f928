"""A stored run as two plain files, and back."""

import json
from pathlib import Path

from ..errors import InputError
from ..values import canon
from .journal import Entry, Key
from .records import RunInfo, RunSpec, StoredRun


def to_files(stored: StoredRun) -> dict[str, str]:
    """`result.json` is written by the caller, beside these."""
    run = {
        "format": 1,
        "info": stored.info.model_dump(mode="json"),
        "spec": stored.spec.model_dump(mode="json"),
        "setup": stored.setup,
        "seal": stored.seal,
    }
    entries = sorted(stored.entries, key=lambda entry: entry.key)
    lines = (canon({**entry.key._asdict(), "body": entry.body, "digest": entry.digest}) + "\n" for entry in entries)
    return {"run.json": json.dumps(run, indent=2, ensure_ascii=False) + "\n", "journal.jsonl": "".join(lines)}


def from_folder(folder: Path) -> StoredRun:
    path = folder / "run.json"
    try:
        run = json.loads(path.read_bytes())
        info, spec = RunInfo.model_validate(run["info"]), RunSpec.model_validate(run["spec"])
        setup, seal = run["setup"], run["seal"]
        path = folder / "result.json"
        result = dict(json.loads(path.read_bytes())) if seal else None
        path = folder / "journal.jsonl"
        rows = map(json.loads, path.read_bytes().splitlines())
        entries = tuple(
            Entry(Key(*(row[part] for part in Key._fields)), dict(row["body"]), row["digest"]) for row in rows
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: this is not as `council export` wrote it ({error}).") from None
    return StoredRun(info=info, spec=spec, setup=setup, entries=entries, result=result, seal=seal)
