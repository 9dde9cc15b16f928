"""`council init` and `council doctor`."""

from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from .options import AsJson, Seating, flag

_STARTERS = {"council.toml": "starter_config.toml", "decision.yaml": "starter_decision.yaml"}


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    force: Annotated[bool, flag("--force", help="Replace files that exist.")] = False,
) -> None:
    """Write a starter config and decision."""
    from ..formats.writing import Output, write_files

    shipped = files("orchestrator.configs")
    outputs = [
        Output(path=folder / name, text=(shipped / source).read_text("utf-8")) for name, source in _STARTERS.items()
    ]
    write_files(outputs, force=force)
    config, decision = (output.path for output in outputs)
    print(f"Wrote {config} and {decision}. Edit them, then: council run {decision} --dry-run")


def doctor(
    seating: Seating,
    json: AsJson = False,
    live: Annotated[
        bool, typer.Option("--live", help="Also make one tiny call to each model, after showing the cost.")
    ] = False,
) -> None:
    """Check keys, endpoints, model ids and prices. Without --live it calls no model."""
    from ..api.doctor import doctor as examine
    from ..document import Block, Bullets, Code, Span, Tone
    from . import session

    diagnosis = session.wait_for(examine(live=live, on_cost=partial(typer.echo, err=True), **seating.options()))
    tones: dict[str, Tone] = {"ok": "good", "warning": "warn", "fault": "bad"}
    lines = [(Span(c.outcome, tones[c.outcome]), f" {c.subject}: {c.message}") for c in diagnosis.checks]
    blocks: list[Block] = [Bullets(lines), *(Code(f"{c.subject}: {c.cure}") for c in diagnosis.checks if c.cure)]
    session.show(diagnosis, blocks, "json" if json else "text")
    raise typer.Exit(0 if diagnosis.ok else 1)
