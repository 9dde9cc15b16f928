"""Verifying a run, and exporting it for someone else to verify."""

import re
from pathlib import Path
from typing import Any, Unpack

from ..engine.audit.verification import Verification, verify
from ..engine.protocol import Protocol
from ..engine.runner import stored_setup, table_of
from ..errors import InputError
from ..formats.writing import Output, write_files
from ..protocols.council.export import hand_run_files
from ..protocols.council.result import CouncilResult
from ..protocols.registry import installed, packet_of
from ..reports.formats import render, to_json
from ..reports.markdown import to_markdown
from ..reports.transcript import exchanges, transcript
from ..settings import Settings
from ..store import StoredRun, archive
from .stored import load_run, stored_result


async def verify_run(
    run: str | Path, *, protocol: Protocol[Any, Any] | None = None, **settings: Unpack[Settings]
) -> Verification:
    """Replay a stored run, or an exported one given as a `Path`, with no model called."""
    stored = archive.from_folder(run) if isinstance(run, Path) else await load_run(run, settings)
    return await verify(stored, protocol or installed().get(stored.spec.protocol))


async def export_run(run: str, folder: Path | str | None = None, **settings: Unpack[Settings]) -> Path:
    """Write all of a run into a new folder, named after the run by default. It holds no key."""
    stored = await load_run(run, settings)
    target = Path(folder or stored.spec.run_id)
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{target} exists already. Name a new or empty folder.")
    files = archive.to_files(stored) | _readable(stored)
    write_files([Output(path=target / name, text=text, private=True) for name, text in files.items()])
    return target


def _readable(stored: StoredRun) -> dict[str, str]:
    files = {}
    for number, exchange in enumerate(exchanges(stored), 1):
        name = re.sub(r"[^\w-]+", "_", f"{exchange.key.round[:60]}-{exchange.key.seat[:60]}")
        files[f"calls/{number:03}-{name}.md"] = to_markdown(transcript(exchange))
    if packet := packet_of(stored):
        files["packet.json"] = to_json(packet.model_dump(exclude_defaults=True))
    if stored.result is not None:
        files["result.json"] = to_json(stored.result)
    if stored.result is not None and stored.spec.protocol in installed():
        result = stored_result(stored)
        files["report.md"] = render(result, "md")
        if packet and isinstance(result, CouncilResult):
            table = table_of(stored.spec, stored_setup(stored.setup, stored.entries))
            files |= hand_run_files(table, packet, result)
    return files
