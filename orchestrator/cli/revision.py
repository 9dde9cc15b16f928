"""`council revise` and `council ledger`."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from .options import AsJson, DryRunFlag, RevisionOutput, Seating, Watching, Where, flag
from .protocol_flags import FlagsOf

Implementation = Annotated[
    str, typer.Argument(metavar="IMPLEMENTATION", help="Your name for one piece of work, or a run's id.")
]


@dataclass(frozen=True)
class Bounds:
    bound: Annotated[int | None, flag("--bound", help="Rounds of neglect that end a node.", metavar="N", min=1)] = None
    max_rounds: Annotated[int | None, flag("--max-rounds", help="Writer rounds a node.", metavar="N", min=1)] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}


def revise(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="The file or folder to work on.")],
    own: Annotated[dict[str, Any], FlagsOf("revision", without=("path",))],
    seating: Seating,
    output: RevisionOutput,
    watching: Watching,
    dry_run: DryRunFlag = False,
) -> None:
    """Have a writer and critics revise a private copy, until no objection is open."""
    from .session import hold

    hold("revision", None, own | {"path": path}, seating, output, watching, dry_run=dry_run)


def record(
    implementation: Implementation,
    bounds: Bounds,
    where: Where,
    file: Annotated[str, typer.Argument(metavar="[FILE]", help="The dispatch as JSON. Default: standard input.")] = "-",
) -> None:
    """Take in a writer's or a critic's turn, and print whose turn is next, as JSON."""
    from ..api.ledger import ledger_record
    from ..formats.documents import parse_document
    from ..formats.text import read_input
    from . import session

    text, name = read_input(file)
    dispatch: Any = parse_document(text, "json", name)
    recorded = session.wait_for(ledger_record(implementation, dispatch, **bounds.given(), **where.settings()))
    session.show(recorded, (), "json")
    raise typer.Exit(int(recorded.next in ("bound_exhausted", "max_rounds")))


def brief(
    implementation: Implementation,
    where: Where,
    node: Annotated[str, flag("--node", help="The reviewing stage.", metavar="NAME")],
    role: Annotated[Literal["writer", "critic"], flag("--role", help="Who will read it.")],
    json: AsJson = False,
) -> None:
    """Print the numbered list of objections for a node's next writer or critic."""
    from ..api.ledger import ledger_brief
    from ..document import visible
    from ..reports.formats import to_json
    from .session import wait_for

    made = wait_for(ledger_brief(implementation, node=node, role=role, **where.settings()))
    sys.stdout.write(to_json(made) if json else f"{visible(made.text) or 'There are no objections.'}\n")


def show(implementation: Implementation, bounds: Bounds, where: Where, json: AsJson = False) -> None:
    """Print a ledger, round by round."""
    from ..api.ledger import ledger_show
    from ..protocols.revision.report import ledger
    from . import session

    shown = session.wait_for(ledger_show(implementation, **bounds.given(), **where.settings()))
    session.show(shown, ledger(shown), "json" if json else "text")
