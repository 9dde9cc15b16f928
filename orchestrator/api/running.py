"""From keyword options to a run of any protocol."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from ..decisions import Decision, Packet, build_packet, read_decision
from ..engine.calls.adapters import Adapters
from ..engine.calls.limits import SharedLimits
from ..engine.calls.pools import with_pool
from ..engine.calls.provider import Provider
from ..engine.events import Listener
from ..engine.money.budget import Budget, require_prices
from ..engine.money.estimates import Estimate
from ..engine.prompts.templates import Prompts
from ..engine.protocol import Brief, Protocol
from ..engine.results import Disclosure, reading_notices
from ..engine.rounds.run import Res
from ..engine.rounds.table import Table
from ..engine.runner import Runner, preview, rotation_key
from ..engine.setup import Setup
from ..errors import InputError
from ..formats.validation import validate
from ..settings import Config, Settings, load_config
from ..values import Value
from .session import Session, session_for

DecisionLike = Decision | Mapping[str, Any] | Path | str
"""A decision, its data, or the path of its file."""


class Options(Settings, total=False):
    """The keyword options that every run takes."""

    seed: str | int | None
    rotation: int | None
    providers: Mapping[str, Provider] | None
    on_event: Listener | None
    session: Session | None
    run_id: str | None
    """An id of your own for a new run."""


class Job(Value):
    """A run that is ready to start: its input is read and checked, and no model has been called."""

    protocol: Any
    brief: Any
    config: Config
    title: str
    decision_id: str | None = None
    notices: tuple[Disclosure, ...] = ()
    embed: bool = False
    """Whether the embedded model may stand in for a pool."""


class DryRun(Value):
    protocol: str
    rotation: int
    packet: Packet | None
    packet_digest: str | None
    estimate: Estimate
    fits_caps: bool
    disclosures: tuple[Disclosure, ...]

    def leaving_out(self, *stages: str) -> "DryRun":
        return self.model_copy(update={"estimate": self.estimate.model_copy(update={"left_out": stages})})


def configure(options: Options, *, use_found: bool = True) -> Config:
    check_options(options)
    return load_config(options, use_found=use_found)


def check_options(options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are: {', '.join(Options.__annotations__)}.")
    if (options.get("rotation") or 0) < 0:
        raise InputError("The rotation counts from 0.")
    if (name := options.get("run_id")) is not None and (name == "last" or not re.fullmatch(r"\w[\w-]{0,79}", name)):
        raise InputError("A run's id is up to 80 letters, digits and hyphens.")


def read(decision: DecisionLike, config: Config, root: Path | str | None) -> tuple[Decision, Packet, dict[str, Any]]:
    """A decision, its packet, and what a `Job` takes from them."""
    if isinstance(decision, str | Path):
        decision = read_decision(Path(decision))
    elif not isinstance(decision, Decision):
        decision = validate(Decision, dict(decision), "the decision")
    packet = build_packet(decision, root=Path(root) if root else None, rubric=config.rubric)
    notices = reading_notices(decision, packet)
    about = {"config": config, "title": packet.question, "decision_id": decision.id, "notices": notices}
    return decision, packet, about


async def set_up(
    config: Config, adapters: Adapters, job: Job | None = None, *, load: bool = False
) -> tuple[Setup, list[Disclosure]]:
    config, notices = await with_pool(config, adapters, embed=bool(job and job.embed), load=load)
    setup = Setup(config, Prompts.load(config.prompts, job.protocol.prompts if job else None))
    for model in setup.models.values():
        adapters.check_name(model.provider)
    require_prices(setup)
    return setup, [*notices, *(job.notices if job else ())]


def runner_for(setup: Setup, session: Session, options: Options) -> Runner:
    adapters = session.adapters(setup.config, options.get("providers"))
    limits = SharedLimits(Budget(setup.config), pacers=session.pacers)
    return Runner(setup, session.store, adapters, options.get("on_event"), limits)


async def _laid(job: Job, session: Session, options: Options, *, load: bool) -> tuple[Table, list[Disclosure]]:
    setup, notices = await set_up(job.config, session.adapters(job.config, options.get("providers")), job, load=load)
    rotation = options.get("rotation")
    if rotation is None:
        rotation = await session.store.next_rotation(rotation_key(job.protocol.name, setup.config.pool))
    return Table(setup, seed=str(options.get("seed")), rotation=rotation), notices


async def start(job: Job, options: Options) -> Any:
    async with session_for(options) as session:
        table, notices = await _laid(job, session, options, load=True)
        preview(job.protocol, job.brief, table)
        runner = runner_for(table.setup, session, options)
        await runner.prepare()
        seed = options.get("seed")
        return await runner.start(
            job.protocol,
            job.brief,
            title=job.title,
            decision_id=job.decision_id,
            seed=None if seed is None else str(seed),
            rotation=options.get("rotation"),
            notices=notices,
            run_id=options.get("run_id"),
        )


async def dry_run(job: Job, options: Options) -> DryRun:
    async with session_for(options) as session:
        table, notices = await _laid(job, session, options, load=False)
    estimate = preview(job.protocol, job.brief, table)
    packet = getattr(job.brief, "packet", None)
    return DryRun(
        protocol=job.protocol.name,
        rotation=table.rotation,
        packet=packet,
        packet_digest=packet.digest if packet else None,
        estimate=estimate,
        fits_caps=estimate.fits(table.config),
        disclosures=tuple(notices),
    )


async def run_protocol(
    protocol: Protocol[Brief, Res], brief: Brief, *, title: str = "", **options: Unpack[Options]
) -> Res:
    """Run a protocol of your own, with the journal, retries, budget and audit of the built-in ones."""
    result: Res = await start(Job(protocol=protocol, brief=brief, config=configure(options), title=title), options)
    return result
