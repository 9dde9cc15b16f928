"""The description of a protocol. The engine runs it, and the CLI and the servers read its options from here."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from ..decisions import Activation, Packet
from ..document import Block, Record
from ..errors import InputError
from ..formats.validation import validate
from ..settings import Config, Settings, load_config
from ..store.database import own_files
from ..values import Value
from ..workspace import Snapshot
from .calls.adapters import key_variables
from .money.estimates import Step
from .replies.schemas import schema_text
from .results import Disclosure, Result
from .rounds.run import ConsentNeededError, Res, Run
from .rounds.table import Table

Brief = TypeVar("Brief", bound=BaseModel)


@dataclass(frozen=True)
class Case:
    """What a brief is made from, beside the options. Without a decision, the packet is empty."""

    config: Config
    packet: Packet = field(default_factory=lambda: Packet(question=""))
    leading: str | None = None
    activation: Activation | None = None
    sample: int = 0
    snapshots: list[Snapshot] = field(default_factory=list)
    in_batch: bool = False
    own_files: Sequence[Path] = ()
    """The decision's file. It may hold `expected` or an outcome, so no snapshot may."""
    earlier: Mapping[str, Any] | None = None
    """The run that the decision follows up or revisits."""

    def snapshot(self, root: Path, *, without: Iterable[Path] = (), **more: Any) -> Snapshot:
        """Freeze a folder for the run. The copy is deleted if the run never begins."""
        if self.in_batch:
            raise InputError("a batch cannot look into a folder. Leave --repo out, or run each decision by itself.")
        folder, *ours = own_files(self.config.store)
        keys = key_variables(self.config)
        self.snapshots.append(
            Snapshot.take(root, folder, without=[*without, *ours, *self.own_files], key_variables=keys, **more)
        )
        return self.snapshots[-1]


@dataclass(frozen=True, kw_only=True)
class Protocol(Generic[Brief, Res]):
    name: str
    brief: type[Brief]
    """The model of the flow's input, which is stored with the run."""
    result: type[Res]
    """Every field has a default, since a run that stops has few of them."""
    flow: Callable[[Run, Brief], Awaitable[Res]]
    """It must depend on the brief and the run alone, because resuming and verifying run it again."""
    notices: Callable[[Config, Brief], Iterable[Disclosure]] | None = None
    """What the user should know before a run. A dry run shows them too."""
    plan: Callable[[Table, Brief], Sequence[Step]] | None = None
    """The rounds of a run in which nothing fails: for estimates, and to refuse what cannot fit."""
    prompts: Mapping[str, str] = field(default_factory=dict)
    """Templates by role, for a protocol defined outside this package."""
    replies: Mapping[str, type[BaseModel]] = field(default_factory=dict)
    """Each role's reply. A run keeps these shapes, so a field with a default can be added later."""
    rules: int = 1
    """Raise it when the same replies would give other prompts or another result. The flow reads `run.rules`."""

    description: str = ""
    options: type[BaseModel] = Value
    """Its fields become flags, request fields, tool arguments and form controls."""
    takes_decision: bool = True
    make_brief: Callable[[Case, Any], Brief | Mapping[str, Any]] | None = None
    """By default the brief is the packet, or holds it as `packet` beside the options."""
    title: Callable[[Brief], str] | None = None
    """By default, the question."""
    load_config: Callable[[Settings], Config] = load_config
    batch_key: Callable[[Config, Any], Mapping[str, Any]] | None = None
    """The settings that distinguish two batches of one file. By default, the options not at their defaults."""
    needs_consent: bool = False
    free_rounds: Sequence[str] = ()
    """The rounds that run without consent. A run pauses before any other."""
    served: Sequence[str] | None = None
    """The options that servers offer. By default free text is left out, since it could be a command or a path."""
    confine: Callable[[dict[str, Any], Callable[[Path | str], Path]], dict[str, Any]] | None = None
    """Changes a request's options on a server, given a function that keeps a path under the server's roots."""

    answer: str = "option"
    """The result's field that is compared with `expected`."""
    columns: Sequence[str | tuple[str, str]] | None = None
    """Fields for a batch's table, with a format for the items of a list. By default, all of the result's own."""
    report: Callable[[Res], Iterable[Block]] | None = None
    """A title and a body. Warnings, disclosures and the cost are added to it. By default it lists the fields."""
    record: Callable[[Res], Record] | None = None
    """Builds the decision record that `--format adr` writes."""
    exports: Mapping[str, Callable[[Res], object]] = field(default_factory=dict)
    """Further formats by name, each giving text or JSON data."""

    def __post_init__(self) -> None:
        for reply in self.replies.values():
            schema_text(reply)

    @property
    def own_fields(self) -> list[str]:
        return [name for name in self.result.model_fields if name not in Result.model_fields]

    def asks_before(self, round: str) -> bool:
        return self.needs_consent and round not in self.free_rounds

    def brief_for(self, case: Case, options: BaseModel, where: str) -> Brief:
        if self.make_brief:
            return validate(self.brief, self.make_brief(case, options), where)
        return validate(
            self.brief, case.packet if self.brief is Packet else {"packet": case.packet, **dict(options)}, where
        )

    async def play(self, run: Run, brief: Brief) -> Res:
        """Run the flow, and add the seats, usage and disclosures to its result. Then delete its snapshot."""
        try:
            result = await self.flow(run, brief)
        except ConsentNeededError:
            return run.stamp(self.result(**run.kept, status="awaiting_consent"))
        for _, value in brief:
            if isinstance(value, Snapshot):
                await run.act(value.discard)
        return run.stamp(result)
