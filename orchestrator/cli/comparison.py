"""`council compare` and `study`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..errors import InputError
from .options import AsJson, DryRunFlag, Watching, Where, flag

_FORMATS = {".txt": "text", ".md": "md", ".json": "json", ".csv": "csv", ".html": "html"}


def compare(
    where: Where,
    batches: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[BATCH]...", help="A batch's id, an input's name (all its batches), `last`, or its .jsonl results."
        ),
    ] = None,
    votes: Annotated[
        Path | None,
        flag("--votes", help="A table with the columns decision, model, sample and choice.", metavar="FILE"),
    ] = None,
    decisions: Annotated[
        Path | None, flag("--decisions", help="The decisions, with `expected`.", metavar="FILE")
    ] = None,
    learn: Annotated[
        Path | None, flag("--learn", help="Fit a weighted vote, and write its weights.", metavar="FILE")
    ] = None,
    max_error: Annotated[
        float | None,
        flag("--max-error", help="With --learn, find where answers are wrong at most this often.", metavar="SHARE"),
    ] = None,
    audited: Annotated[bool, flag("--audited", help="Score only the rows that --audit drew.")] = False,
    seed: Annotated[int, flag("--seed", help="For the resampling and the folds. Default: 0.", min=0)] = 0,
    format: Annotated[
        Literal["text", "md", "json", "csv", "html"] | None,
        flag("--format", help="Default: by the ending of --out, or text.", panel="Output"),
    ] = None,
    out: Annotated[
        Path | None, flag("--out", help="Write the report to a new file.", panel="Output", metavar="FILE")
    ] = None,
    force: Annotated[bool, flag("--force", help="Replace that file.", panel="Output")] = False,
    json: AsJson = False,
) -> None:
    """Tell whether a panel beats its best member, and which to pay for. Calls no model."""
    from rich.console import Console

    from ..api.comparison import compare as measure
    from ..document import visible
    from ..formats.writing import Output, write_files
    from ..reports.formats import render_comparison
    from .session import wait_for

    chosen = "json" if json else format or (_FORMATS.get(out.suffix.lower()) if out else "text")
    if chosen is None:
        raise InputError(f"--out {out}: end its name with one of {', '.join(_FORMATS)}, or give --format.")
    given: Any = {"votes": votes, "decisions": decisions, "learn": learn, "max_error": max_error, "audited": audited}
    made = wait_for(measure(batches or (), seed=seed, **given, **where.settings()))
    text = render_comparison(made, chosen, console=None if out else Console())
    if learn:
        print(f"The weights are in {learn}.", file=sys.stderr)
    if out:
        write_files(
            [Output(path=out, text=text)],
            force=force,
            inputs=[Path(each) for each in (votes, decisions, *(batches or ())) if each],
        )
    sys.stdout.write(f"{visible(made.summary)}\nThe report is in {out}.\n" if out else text)


def study(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The data set, the arms and the budget, as TOML.")],
    where: Where,
    watching: Watching,
    out: Annotated[
        Path | None, flag("--out", help="A folder for tables and figures. Default: FILE's name.", metavar="DIR")
    ] = None,
    arm: Annotated[list[str] | None, flag("--arm", help="Run only this arm. Repeatable.", metavar="NAME")] = None,
    limit: Annotated[int | None, flag("--limit", help="Try the first items.", metavar="N", min=1)] = None,
    dry_run: DryRunFlag = False,
    json: AsJson = False,
) -> None:
    """Learn which way of combining models is best for the money. The same command again resumes."""
    from ..api.study import StudyResult, run_study
    from ..document import Block, Grid, Heading, Paragraph, visible
    from ..protocols.reporting import disclosures, money
    from ..reports.comparison import report
    from . import session
    from .progress import batch_progress

    def price(result: StudyResult) -> str:
        budget = "" if result.max_cost is None else f" The budget is {money(result.max_cost)}."
        return (
            f"Left to run: at most {result.calls_left:,} calls, at an estimated {money(result.cost_left_usd)}.{budget}"
        )

    def tell(planned: StudyResult) -> None:
        print(visible("\n".join([price(planned), *(each.message for each in planned.disclosures)])), file=sys.stderr)

    given: Any = {"out": out or file.with_name(f"{file.stem}-results"), "arms": arm or (), "limit": limit}
    with batch_progress(watching) as show:
        result = session.interruptibly(
            lambda: run_study(file, dry_run=dry_run, on_progress=show, on_plan=tell, **given, **where.settings()),
            lambda: "The same command resumes it.",
        )
    blocks: list[Block] = [Paragraph(f"Stopped early. {result.error} The same command resumes it.")]
    if result.comparison:
        blocks = [*report(result.comparison), Paragraph(f"The tables, figures and manifest are in {result.out}.")]
    elif dry_run:
        left = [(run, run.batch.estimate) for run in result.runs if run.batch.estimate]
        rows = [(run.arm, str(run.repeat + 1), f"{each.calls:,}", money(each.cost_usd)) for run, each in left]
        blocks = [Heading("Dry run. No model was called", 1), Grid(("Arm", "Repeat", "Calls", "Cost"), rows)]
        blocks += [Paragraph(price(result)), *disclosures(result.disclosures)]
    session.show(result, blocks, "json" if json else "text")
    raise typer.Exit(3 if result.status == "stopped" else int(any(run.batch.failed for run in result.runs)))
