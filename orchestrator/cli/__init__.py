"""The `council` command: a thin front over the API. Commands import what they need when they run."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import typer

from ..errors import CouncilError, InterruptedRunError, is_disk_full
from . import batch, by_hand, comparison, council, refutation, revision, serving, starter, stored
from .options import expanded

_COMMANDS: dict[str, Sequence[Any]] = {
    "Decide": [council.run, council.panel, council.revisit, council.follow_up, council.draft],
    "Review": [refutation.refute, refutation.gate, revision.revise],
    "Many decisions": [
        batch.batch,
        batch.batches,
        batch.rule,
        batch.cancel,
        batch.worker,
        comparison.compare,
        comparison.study,
    ],
    "Serve": [serving.serve, serving.mcp],
    "Stored runs": [stored.runs, stored.show, stored.resume, stored.verify, stored.export, stored.cost, stored.delete],
    "Set-up": [starter.init, starter.doctor],
    "Hand-run councils": [by_hand.prepare, by_hand.aggregate, by_hand.self_test],
}

_DISK_FULL = (
    "Error: a disk is full: that of the output, or of the folder for temporary files (TMPDIR). Free some space. "
    "Every reply received is in the store: `council show last` prints a result again, and a batch goes on when rerun."
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"council {version('council-orchestrator')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass


@cache
def command_line(only: str | None = None) -> Any:
    """With `only`, no other command gets its protocols' flags, which take time to load."""
    app = typer.Typer(
        name="council",
        help="Put a hard decision before isolated language models, and get an answer that you can audit.",
        no_args_is_help=True,
        callback=_root,
        pretty_exceptions_enable=False,  # a pretty traceback could show a key among the locals
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for group, commands in _COMMANDS.items():
        for command in commands:
            app.command(rich_help_panel=group)(expanded(command, with_protocols=only in (None, command.__name__)))
    ledger = typer.Typer(help="Keep the ledger for writers and reviewers that run elsewhere.", no_args_is_help=True)
    for command in (revision.record, revision.brief, revision.show):
        ledger.command()(expanded(command))
    app.add_typer(ledger, name="ledger", rich_help_panel="Review")
    return typer.main.get_command(app)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        # With many calls in flight, the default has the collector take a fifth of the time, mostly on imported code.
        gc.set_threshold(30_000, 5, 2)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")  # a paid result is printed whatever the locale
    try:
        try:
            only = next(iter(sys.argv[1:] if arguments is None else arguments), None)
            command_line(only)(arguments, prog_name="council")
        finally:
            _flush()
    except CouncilError as error:
        from ..document import visible

        print(visible(str(error) if isinstance(error, InterruptedRunError) else f"Error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception as error:
        if is_disk_full(error):
            print(_DISK_FULL, file=sys.stderr)
            sys.exit(3)
        if not (isinstance(error, OSError) and error.filename):
            raise
        print(f"Error: {error.filename!r}: {error.strerror}. Check the path.", file=sys.stderr)
        sys.exit(2)


def _flush() -> None:
    """Left to the interpreter's exit, a failure to write the output would be exit 120, with no word of the cause."""
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise
