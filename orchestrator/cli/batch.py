"""`council batch`, `batches`, `cancel` and `worker`."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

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
    weights: Annotated[
        Path | None,
        flag("--weights", help="Weigh the votes, as `compare --learn` wrote.", panel="Poll", metavar="FILE"),
    ] = None
    escalate_below: Annotated[
        float | None,
        flag("--escalate-below", help="Hold a council where the vote is less sure.", panel="Poll", metavar="P"),
    ] = None


def batch(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="JSON Lines, CSV, TSV or xlsx, or a folder of decisions.")
    ],
    batching: Batching,
    own: Annotated[dict[str, Any], FlagsOf(without=("repo", "repo_label"))],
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
    given: dict[str, Any] = {"out": out, "protocol": protocol, **asdict(batching), **own}
    with batch_progress(watching) as show:
        result = session.interruptibly(
            lambda: run_batch(file, on_progress=show, **given, **panels.options()),
            lambda: "The same command resumes it.",
        )
    session.show(result, report(result), "json" if json else "text")
    if result.status in (*_EXIT_CODES, "running") or result.failed:
        more = ", with --consent-confirmed" * (result.status == "awaiting_consent")
        print(f"To go on, run the same command again{more}.", file=sys.stderr)
    raise typer.Exit(_EXIT_CODES.get(result.status, int(bool(result.failed or (watching.strict and result.degraded)))))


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
