"""Commands on stored runs."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from .options import AsJson, ConsentFlag, Limits, Output, RunName, Watching, Where, flag


def runs(
    where: Where,
    limit: Annotated[
        int | None, flag("--limit", help="How many to list. Default: 20, or all with --json.", metavar="N", min=1)
    ] = None,
    search: Annotated[str, flag("--search", help="Words of a question, an answer or an id.", metavar="TEXT")] = "",
    json: AsJson = False,
) -> None:
    """List the stored runs, newest first."""
    from ..api.stored import list_runs
    from ..reports import listings
    from .session import show, wait_for

    listed = wait_for(list_runs(limit=limit or (None if json else 20), search=search, **where.settings()))
    show(listed, listings.runs(listed), "json" if json else "text")


def show(run: RunName, where: Where, output: Output) -> None:
    """Print a stored run's report."""
    from ..api.stored import load_result
    from . import session

    session.show_result(session.wait_for(load_result(run, **where.settings())), output.chosen, where)


def resume(
    run: RunName, limits: Limits, output: Output, watching: Watching, consent_confirmed: ConsentFlag = False
) -> None:
    """Go on with a run that stopped. Flags may raise a cap, or add models to substitute."""
    from ..api.resuming import resume_run
    from . import session

    result = session.drive(
        lambda options: resume_run(run, consent_confirmed=consent_confirmed, **options), limits, watching
    )
    session.finish(result, limits, output, watching)


def verify(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A stored run, or the folder of an exported one.")],
    where: Where,
    json: AsJson = False,
) -> None:
    """Replay a run offline, and check its hashes, prompts and result."""
    from ..api.audit import verify_run
    from ..reports import listings
    from . import session

    # An id always means the store, even beside an export that is named after it.
    exported = Path(run).is_dir() and not re.fullmatch(r"last|(\d{8}|[bk])-[0-9a-f]+", run)
    checked = session.wait_for(verify_run(Path(run) if exported else run, **where.settings()))
    session.show(checked, listings.verification(checked), "json" if json else "text")
    raise typer.Exit(0 if checked.ok else 1)


def export(
    run: RunName,
    where: Where,
    out: Annotated[Path | None, flag("--out", help="A new folder. Default: the run's id.", metavar="DIR")] = None,
) -> None:
    """Write a run's report, packet, prompts, replies and journal into a folder."""
    from ..api.audit import export_run
    from .session import wait_for

    print(wait_for(export_run(run, out, **where.settings())).absolute())


def cost(
    where: Where,
    since: Annotated[str | None, flag("--since", help="The first day, such as 2026-03-31.", metavar="DATE")] = None,
    by: Annotated[Literal["model", "day", "protocol", "batch"], flag("--by", help="Default: model.")] = "model",
    format: Annotated[Literal["text", "md", "csv", "json"], flag("--format", help="Default: text.")] = "text",
    json: AsJson = False,
) -> None:
    """Add up what the stored runs have cost."""
    from ..api.spending import cost as add_up
    from ..document import Block, Grid, Paragraph
    from ..engine.results import Usage
    from ..formats.sheets import as_csv
    from ..protocols.reporting import money
    from . import session

    spent = session.wait_for(add_up(by=by, since=since, **where.settings()))
    if format == "csv" and not json:
        rows = ({by: name, **dict(usage)} for name, usage in spent.groups.items())
        sys.stdout.write(as_csv(rows, [by, *Usage.model_fields]))
        return

    def cells(name: str, usage: Usage) -> list[str]:
        counts = (f"{each:,}" for each in (usage.calls, usage.input_tokens, usage.output_tokens))
        known = money(usage.known_cost_usd) + " + unknown" * (usage.cost_usd is None)
        return [name, *counts, known, money(usage.unsettled_usd) if usage.unsettled_calls else ""]

    head = (by.capitalize(), "Calls", "Tokens in", "Tokens out", "Cost", "Unsettled")
    blocks: list[Block] = [Grid(head, [cells(*each) for each in (*spent.groups.items(), ("In all", spent.total))])]
    note = "Unsettled is the most that calls with no known outcome may have cost. It is not in Cost."
    session.show(spent, blocks + [Paragraph(note)] * bool(spent.total.unsettled_calls), "json" if json else format)


def delete(run: RunName, where: Where) -> None:
    """Erase a run from the store, for good."""
    from ..api.stored import delete_run
    from .session import wait_for

    print(f"Deleted run {wait_for(delete_run(run, **where.settings()))}.")
