"""The flags that commands share, in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..errors import InputError
from .protocol_flags import FlagsOf

if TYPE_CHECKING:
    from ..api.running import Options
    from ..decisions import Decision
    from ..settings import Settings


def flag(*names: str, help: str, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, show_default=False, **more)


RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, a start of it, or `last`.")]
AsJson = Annotated[bool, flag("--json", help="Print the result as JSON.", panel="Output")]
ConsentFlag = Annotated[bool, flag("--consent-confirmed", help="Consent to the calls that the run awaits.")]
ProtocolFlag = Annotated[
    str,
    flag(
        "--protocol",
        help="council (the default), or another that is installed, such as poll or debate.",
        metavar="NAME",
    ),
]
DryRunFlag = Annotated[bool, flag("--dry-run", help="Show the packet, seats, calls and cost. Call no model.")]


@dataclass(frozen=True)
class Where:
    config: Annotated[Path | None, flag("--config", help="A config file.", panel="Set-up", metavar="FILE")] = None
    store: Annotated[
        str | None, flag("--store", help="A file, or a PostgreSQL URL.", panel="Set-up", metavar="PATH_OR_URL")
    ] = None

    def settings(self) -> "Settings":
        return {"config": self.config, "store": self.store}


@dataclass(frozen=True)
class Limits(Where):
    """What a resume may change too."""

    model: Annotated[
        list[str] | None,
        flag("--model", "-m", help="A model of the pool. Repeatable.", panel="Models", metavar="PROVIDER/MODEL"),
    ] = None
    no_substitute: Annotated[
        bool, flag("--no-substitute", help="Never give a failed seat to another model.", panel="Models")
    ] = False
    max_cost: Annotated[float | None, flag("--max-cost", help="A hard cap.", panel="Limits", metavar="USD", min=0)] = (
        None
    )
    max_tokens: Annotated[
        int | None, flag("--max-tokens", help="A hard cap on tokens, in and out.", panel="Limits", metavar="N", min=1)
    ] = None
    max_parallel: Annotated[
        int | None, flag("--max-parallel", help="The most calls at once.", panel="Limits", metavar="N", min=1)
    ] = None

    def options(self) -> "Options":
        return {
            "config": self.config,
            "store": self.store,
            "models": self.model,
            "substitute": False if self.no_substitute else None,
            "max_cost": self.max_cost,
            "max_tokens": self.max_tokens,
            "max_parallel": self.max_parallel,
        }


@dataclass(frozen=True)
class Seating(Limits):
    chair: Annotated[
        str | None, flag("--chair", help="The chair or arbiter.", panel="Models", metavar="PROVIDER/MODEL")
    ] = None
    preset: Annotated[
        list[str] | None,
        flag(
            "--preset",
            help="Lenses and rubric (general, architecture, complexity-refactoring) or a pool (frontier, economy). "
            "Repeatable.",
            panel="Set-up",
            metavar="NAME",
        ),
    ] = None
    seed: Annotated[str | None, flag("--seed", help="Makes shuffles repeatable.", panel="Models")] = None
    rotation: Annotated[
        int | None,
        flag("--rotation", help="Which model takes which seat. Default: the next.", panel="Models", metavar="N", min=0),
    ] = None

    def options(self) -> "Options":
        return {
            **super().options(),
            "chair": self.chair,
            "preset": self.preset,
            "seed": self.seed,
            "rotation": self.rotation,
        }


_FORMAT = flag("--format", help="The report's format.", panel="Output")


@dataclass(frozen=True)
class Output:
    """For a stored run. A command that starts one offers only its own formats, so none is refused after paying."""

    format: Annotated[
        Literal["text", "md", "json", "html", "adr", "sarif", "code-scanning", "github", "patch"], _FORMAT
    ] = "text"
    json: AsJson = False

    @property
    def chosen(self) -> str:
        return "json" if self.json else self.format


@dataclass(frozen=True)
class DecisionOutput(Output):
    format: Annotated[Literal["text", "md", "json", "html", "adr"], _FORMAT] = "text"


@dataclass(frozen=True)
class RefutationOutput(Output):
    format: Annotated[Literal["text", "md", "json", "html", "sarif", "code-scanning", "github", "patch"], _FORMAT] = (
        "text"
    )


@dataclass(frozen=True)
class RevisionOutput(Output):
    format: Annotated[Literal["text", "md", "json", "html", "patch"], _FORMAT] = "text"


@dataclass(frozen=True)
class Watching:
    strict: Annotated[
        bool,
        flag("--strict", help="Exit 1 if the run is degraded, or a review is not clean in your files.", panel="Output"),
    ] = False
    quiet: Annotated[bool, flag("--quiet", "-q", help="Show no progress.", panel="Output")] = False
    log_json: Annotated[
        bool,
        flag("--log-json", help="Log each event as JSON on standard error.", panel="Output", envvar="COUNCIL_LOG_JSON"),
    ] = False


@dataclass(frozen=True)
class Asked:
    decision: Annotated[
        str | None,
        typer.Argument(
            metavar="[DECISION]", help="A YAML, JSON, TOML, Markdown or text file, or - for standard input."
        ),
    ] = None
    question: Annotated[str | None, flag("--question", help="The question, in place of a file.", panel="Decision")] = (
        None
    )
    option: Annotated[list[str] | None, flag("--option", help="An option. Repeatable.", panel="Decision")] = None
    evidence: Annotated[
        list[str] | None,
        flag(
            "--evidence",
            help="A file, FILE:10-40, a folder or a glob. Repeatable.",
            panel="Decision",
            metavar="[LABEL:]PATH",
        ),
    ] = None
    root: Annotated[
        Path | None, flag("--root", help="A folder that evidence may come from.", panel="Decision", metavar="DIR")
    ] = None

    def read(self) -> "Decision":
        from ..decisions import decision_from_flags, parse_decision, read_decision
        from ..decisions.evidence_flags import with_evidence
        from ..formats.text import read_input

        if self.decision is None:
            if self.question is None:
                raise InputError("Give a decision file, or --question. `council init` writes a file to start from.")
            return decision_from_flags(self.question, self.option or (), self.evidence or ())
        if self.question is not None or self.option:
            raise InputError("Give either a decision file, or --question with --option. Not both.")
        written = parse_decision(*read_input("-")) if self.decision == "-" else read_decision(Path(self.decision))
        return with_evidence(written, self.evidence or ())


def expanded(command: Callable[..., None], *, with_protocols: bool = True) -> Callable[..., None]:
    """The command with each group among its parameters opened into flags, which Typer cannot do itself."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    members: dict[str, Any] = {name: inspect.signature(group).parameters for name, group in groups.items()}
    for name, p in own.items():
        if isinstance(marker := getattr(p.annotation, "__metadata__", [None])[0], FlagsOf):
            groups[name] = lambda **flags: {key: value for key, value in flags.items() if value is not None}
            members[name] = {each.name: each for each in marker.parameters()} if with_protocols else {}
    flat = [p for name in own for p in (members[name].values() if name in groups else [own[name]])]

    @wraps(command)
    def call(**given: Any) -> None:
        _refuse_undecodable(given)
        built = {name: group(**{key: given.pop(key) for key in members[name]}) for name, group in groups.items()}
        command(**given, **built)

    call.__dict__["__signature__"] = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call


def _refuse_undecodable(given: dict[str, Any]) -> None:
    for name, value in given.items():
        try:
            " ".join(map(str, value if isinstance(value, list) else [value])).encode()
        except UnicodeError:
            raise InputError(f"The {name.replace('_', ' ')} given holds bytes that are not UTF-8 text.") from None
