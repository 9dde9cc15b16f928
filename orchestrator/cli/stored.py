"""Commands on stored runs."""

import sys
from typing import Annotated

from .options import AsJson, Output, RunName, Where, flag


def runs(
    where: Where,
    limit: Annotated[
        int | None, flag("--limit", help="How many to list. Default: 20, or all with --json.", metavar="N", min=1)
    ] = None,
    json: AsJson = False,
) -> None:
    """List the stored runs, newest first."""
    from rich.console import Console

    from ..api.stored import list_runs
    from ..reports import formats, listings, terminal
    from .session import wait_for

    listed = wait_for(list_runs(limit=limit or (None if json else 20), **where.settings()))
    sys.stdout.write(formats.to_json(listed) if json else terminal.to_terminal(listings.runs(listed), Console()))


def show(run: RunName, where: Where, output: Output) -> None:
    """Print a stored run's report."""
    from ..api.stored import load_result
    from . import session

    session.show_result(session.wait_for(load_result(run, **where.settings())), output.chosen, where)
