"""`council init`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from .options import flag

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
