"""`council batch`, `batches`, `rule`, `cancel` and `worker`."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..errors import InputError
from .options import AsJson, DryRunFlag, ProtocolFlag, Seating, Watching, Where, flag
from .protocol_flags import FlagsOf

_EXIT_CODES = {"stopped": 3, "cancelled": 3, "awaiting_consent": 4}


@dataclass(frozen=True)
class Panels(Seating):
    config: Annotated[
        list[Path] | None,
        flag("--config", help="A config file. Repeat it to run several panels.", panel="Set-up", metavar="FILE"),
    ] = None  # type: ignore[assignment]

    def options(self) -> Any:
        return {**super().options(), "config": None, "panels": self.config}


@dataclass(frozen=True)
class Batching:
    samples: Annotated[int, flag("--samples", help="Runs of each decision.", metavar="N", min=1)] = 1
    concurrency: Annotated[
        int | None, flag("--concurrency", help="Decisions at once. Default: 32.", metavar="N", min=1)
    ] = None
    root: Annotated[Path | None, flag("--root", help="A folder that evidence may come from.", metavar="DIR")] = None
    provider_batch: Annotated[
        bool, flag("--provider-batch", help="Use the half-price batch APIs. A round may take a day.")
    ] = False
    keep_going: Annotated[
        bool, flag("--keep-going", help="Go on with substitutes when an account is dead, and past many failures.")
    ] = False
    cluster: Annotated[
        bool, flag("--cluster", help="Have the store's workers run it, each at its own concurrency.")
    ] = False
    detach: Annotated[bool, flag("--detach", help="Queue it for them, and return. The same command collects it.")] = (
        False
    )
    dry_run: DryRunFlag = False
    fresh: Annotated[bool, flag("--fresh", help="After an upgrade, ask again with today's prompts.")] = False
    score: Annotated[
        Literal["exact", "number", "judge"] | None,
        flag("--score", help="How an open answer is held against `expected`. Default: exact."),
    ] = None
    judge: Annotated[
        str | None, flag("--judge", help="The judge. Default: the chair or first model.", metavar="PROVIDER/MODEL")
    ] = None
    weights: Annotated[
        Path | None,
        flag("--weights", help="Weigh the votes, as `compare --learn` wrote.", panel="Poll", metavar="FILE"),
    ] = None
    escalate_below: Annotated[
        float | None,
        flag("--escalate-below", help="Hold a council where the vote is less sure.", panel="Poll", metavar="P"),
    ] = None
    escalate: Annotated[
        bool, flag("--escalate", help="Hold a council below the threshold that --weights holds.", panel="Poll")
    ] = False


def _of_sheet(name: str, help: str, metavar: str, **more: Any) -> Any:
    return flag(name, help=help, panel="Your own sheet", metavar=metavar, **more)


@dataclass(frozen=True)
class OwnSheet:
    question: Annotated[str | None, _of_sheet("--question", "The question for every row.", "TEXT")] = None
    options: Annotated[list[str] | None, _of_sheet("--option", "An option for every row. Repeatable.", "TEXT")] = None
    evidence: Annotated[
        list[str] | None, _of_sheet("--evidence", "Evidence for every row. Repeatable.", "[LABEL:]PATH")
    ] = None
    template: Annotated[Path | None, _of_sheet("--template", "A decision with all that rows share.", "FILE")] = None
    map: Annotated[
        list[str] | None,
        _of_sheet("--map", "The column of id, question, context, options, expected or tags.", "FIELD=COLUMN"),
    ] = None
    columns: Annotated[list[str] | None, _of_sheet("--columns", "Show seats only these columns.", "A,B")] = None
    hide: Annotated[list[str] | None, _of_sheet("--hide", "Keep these columns from seats.", "A,B")] = None
    sheet: Annotated[str | None, _of_sheet("--sheet", "Which sheet of a workbook.", "NAME")] = None
    limit: Annotated[int | None, _of_sheet("--limit", "Try the first rows. A full run reuses them.", "N", min=1)] = None
    audit: Annotated[int | None, _of_sheet("--audit", "Mark so many random rows for review.", "N", min=0)] = None


def batch(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines, CSV, TSV or xlsx, or a folder of decisions.")
    ],
    batching: Batching,
    own_sheet: OwnSheet,
    own: Annotated[
        dict[str, Any], FlagsOf(without=("repo", "repo_label", "escalate", "score", "judge", *OwnSheet.__annotations__))
    ],
    panels: Panels,
    watching: Watching,
    out: Annotated[
        Path | None, flag("--out", help="The results, as .jsonl, .csv, .tsv or .xlsx.", metavar="FILE")
    ] = None,
    protocol: ProtocolFlag = "council",
    json: AsJson = False,
) -> None:
    """Run many decisions. The same command again resumes, and pays for nothing twice."""
    from ..api.batch import run_batch
    from ..reports.batch import report
    from . import session
    from .progress import batch_progress

    if not (out or batching.dry_run):
        raise InputError("Name a file for the results with --out, such as results.csv.")
    given: dict[str, Any] = {"out": out, "protocol": protocol, **asdict(batching), **asdict(own_sheet), **own}
    with batch_progress(watching) as show:
        result = session.interruptibly(
            lambda: run_batch(file, on_progress=show, **given, **panels.options()),
            lambda: "The same command resumes it.",
        )
    session.show(result, report(result), "json" if json else "text")
    if result.status in (*_EXIT_CODES, "running") or result.failed:
        more = ", with --consent-confirmed" * (result.status == "awaiting_consent")
        print(f"To go on, run the same command again{more}.", file=sys.stderr)
    is_short = result.failed or (watching.strict and result.degraded)
    is_unread = any(each.code == "unread_ruling" for each in result.disclosures)
    raise typer.Exit(_EXIT_CODES.get(result.status, int(bool(is_short or is_unread))))


def rule(
    batch: Annotated[str, typer.Argument(metavar="OUTPUT", help="A batch's output file, or its id or `last`.")],
    where: Where,
    row: Annotated[str | None, typer.Argument(metavar="[ROW]", help="A row's id or run id.")] = None,
    ruling: Annotated[str | None, typer.Argument(metavar="[RULING]", help="An option. Empty withdraws it.")] = None,
    by: Annotated[str | None, flag("--by", help="Who rules. Default: your login name.", metavar="NAME")] = None,
    json: AsJson = False,
) -> None:
    """Take in the rulings typed into an output, or give one. Calls no model."""
    from ..api.ruling import rule as record
    from ..document import Paragraph
    from . import session

    ruled = session.wait_for(record(batch, row, ruling, by=by, **where.settings()))
    counts = (
        f"Rulings stored now: {ruled.taken:,}. In all: {ruled.ruled:,}. Rows left to review: {ruled.needs_review:,}."
    )
    session.show(ruled, map(Paragraph, (counts, *ruled.notes)), "json" if json else "text")
    raise typer.Exit(int(bool(ruled.notes)))


def batches(where: Where, json: AsJson = False) -> None:
    """List the stored batches, newest first."""
    from ..api.batch import list_batches
    from ..reports.batch import listing
    from . import session

    listed = session.wait_for(list_batches(**where.settings()))
    session.show(listed, listing(listed), "json" if json else "text")


def cancel(
    batch: Annotated[str, typer.Argument(metavar="BATCH", help="A batch's id, its file's name, or `last`.")],
    where: Where,
) -> None:
    """Let a running batch begin no more decisions. Its command resumes it."""
    from ..api.batch import cancel_batch
    from .session import wait_for

    info = wait_for(cancel_batch(batch, **where.settings()))
    print(f"Batch {info.batch_id} is {info.status}.")


def worker(
    where: Where,
    concurrency: Annotated[int, flag("--concurrency", help="Decisions at once. Default: 32.", metavar="N", min=1)] = 32,
    log_json: Annotated[bool, flag("--log-json", help="Log each event as JSON on standard error.")] = False,
) -> None:
    """Run the decisions of cluster batches. SIGTERM drains it, and a second signal ends it at once."""
    from ..api.worker import run_worker
    from ..document import visible
    from . import session
    from .progress import progress

    def tell(notice: str) -> None:
        print(visible(notice), file=sys.stderr)

    with progress(Watching(quiet=True, log_json=log_json)):
        session.until_signalled(
            lambda drain: run_worker(concurrency=concurrency, until=drain, on_notice=tell, **where.settings()),
            lambda: "Other workers adopt its decisions.",
            drains=True,
        )
