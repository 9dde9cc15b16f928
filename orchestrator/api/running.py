"""From keyword options to a run of any protocol."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, cast

import anyio
from pydantic import BaseModel

from ..decisions import Decision, Packet, build_packet, read_decision
from ..engine.calls.adapters import Adapters
from ..engine.calls.limits import SharedLimits
from ..engine.calls.pools import with_pool
from ..engine.calls.provider import Provider
from ..engine.events import Event, Listener
from ..engine.money.budget import Budget, require_prices
from ..engine.money.estimates import Estimate, context_warnings
from ..engine.prompts.templates import Prompts
from ..engine.protocol import Brief, Case, Protocol
from ..engine.results import CONSENT, Disclosure, reading_notices
from ..engine.rounds.run import Res
from ..engine.rounds.table import Table
from ..engine.runner import Runner, preview, rotation_key
from ..engine.setup import Setup
from ..errors import InputError
from ..formats.validation import validate
from ..protocols.options import take_options
from ..protocols.registry import AnyProtocol, protocol_named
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
    consent: bool = False


class DryRun(Value):
    protocol: str
    rotation: int
    packet: Packet | None
    packet_digest: str | None
    estimate: Estimate
    fits_caps: bool
    disclosures: tuple[Disclosure, ...]


def configure(options: Options, protocol: AnyProtocol | None = None) -> Config:
    check_options(options)
    return (protocol.load_config if protocol else load_config)(options)


def check_options(options: Options) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are: {', '.join(Options.__annotations__)}.")
    if (options.get("rotation") or 0) < 0:
        raise InputError("The rotation counts from 0.")
    if (name := options.get("run_id")) is not None and (name == "last" or not re.fullmatch(r"\w[\w-]{0,79}", name)):
        raise InputError("A run's id is up to 80 letters, digits and hyphens.")


def _sequel(decision: Decision) -> list[Disclosure]:
    if not decision.earlier:
        return []
    if "conditions" in decision.earlier:
        return [
            Disclosure(code="revisit", message=f"This revisits run {decision.earlier['run_id']}, blind to its answer.")
        ]
    return [
        Disclosure(code="follow_up", message=f"This follows up run {decision.earlier['run_id']}, and reads its answer.")
    ]


def _job(protocol: AnyProtocol, decision: DecisionLike | None, root: Path | None, case: Case, own: BaseModel) -> Job:
    about: dict[str, Any] = {}
    if (decision is None) == protocol.takes_decision:
        raise InputError(f"A {protocol.name} takes {'a' if protocol.takes_decision else 'no'} decision.")
    if decision is not None:
        if isinstance(decision, str | Path):
            decision = read_decision(Path(decision))
        elif not isinstance(decision, Decision):
            decision = validate(Decision, dict(decision), "the decision")
        packet = build_packet(decision, root=root, rubric=case.config.rubric)
        case = replace(
            case, packet=packet, leading=decision.leading, activation=decision.activation, own_files=decision.own_files
        )
        case = replace(case, earlier=decision.earlier)
        about = {
            "decision_id": decision.id,
            "notices": [*reading_notices(decision, packet), *_sequel(decision)],
            "embed": True,
        }
    brief = protocol.brief_for(case, own, "the options")
    if protocol.notices:
        about["notices"] = [*about.get("notices", ()), *protocol.notices(case.config, brief)]
    title = protocol.title(brief) if protocol.title else case.packet.question
    return Job(protocol=protocol, brief=brief, config=case.config, title=title, **about)


@asynccontextmanager
async def _prepared(protocol: AnyProtocol, decision: DecisionLike | None, options: Any) -> AsyncIterator[Job]:
    """It leaves in `options` those that every run takes. A snapshot is the run's once that has begun."""
    consent = options.get(CONSENT) is True
    (own,) = take_options([protocol], options)
    root = options.pop("root", None)
    case, listener = Case(configure(options, protocol)), options.get("on_event")

    def hear(event: Event) -> None:
        case.snapshots.clear()
        if listener:
            listener(event)

    options["on_event"] = hear
    try:
        job = await anyio.to_thread.run_sync(_job, protocol, decision, Path(root) if root else None, case, own)
        yield job.model_copy(update={"consent": consent})
    finally:
        for snapshot in case.snapshots:
            snapshot.discard()


async def convene(protocol: Protocol[Any, Res] | str, decision: DecisionLike | None = None, /, **options: Any) -> Res:
    """Run any protocol: an installed one by its name, or your own. It takes its own options and those of every run."""
    async with _prepared(protocol_named(protocol), decision, options) as job:
        result: Res = await start(job, cast(Options, options))
        return result


async def estimate_run(protocol: AnyProtocol | str, decision: DecisionLike | None = None, /, **options: Any) -> DryRun:
    """The packet, seats, calls and cost of `convene`, with no model called."""
    async with _prepared(protocol_named(protocol), decision, options) as job, session_for(options) as session:
        table, notices = await _table_for(job, session, cast(Options, options), load=False)
        estimate = preview(job.protocol, job.brief, table)
    packet = job.brief if isinstance(job.brief, Packet) else getattr(job.brief, "packet", None)
    return DryRun(
        protocol=job.protocol.name,
        rotation=table.rotation,
        packet=packet,
        packet_digest=packet.digest if packet else None,
        estimate=estimate,
        fits_caps=estimate.fits(table.config),
        disclosures=(*notices, *context_warnings(table.setup, estimate)),
    )


async def set_up(
    config: Config, adapters: Adapters, protocols: Sequence[AnyProtocol], *, embed: bool = False, load: bool = False
) -> tuple[Setup, list[Disclosure]]:
    config, notices = await with_pool(config, adapters, embed=embed, load=load)
    setup = Setup(config, Prompts.load(config.prompts, protocols))
    for model in setup.models.values():
        adapters.check_name(model.provider)
    require_prices(setup)
    return setup, notices


def runner_for(setup: Setup, session: Session, options: Options) -> Runner:
    adapters = session.adapters(setup.config, options.get("providers"))
    limits = SharedLimits(Budget(setup.config), pacers=session.pacers)
    return Runner(setup, session.store, adapters, options.get("on_event"), limits)


async def _table_for(job: Job, session: Session, options: Options, *, load: bool) -> tuple[Table, list[Disclosure]]:
    adapters = session.adapters(job.config, options.get("providers"))
    setup, notices = await set_up(job.config, adapters, [job.protocol], embed=job.embed, load=load)
    await setup.learn(session.store, job.protocol.name)
    rotation = options.get("rotation")
    if rotation is None:
        rotation = await session.store.next_rotation(rotation_key(job.protocol.name, setup.config.pool))
    return Table(setup, job.protocol.name, seed=str(options.get("seed")), rotation=rotation), [*notices, *job.notices]


async def start(job: Job, options: Options) -> Any:
    async with session_for(options) as session:
        table, notices = await _table_for(job, session, options, load=True)
        notices += context_warnings(table.setup, preview(job.protocol, job.brief, table))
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
            consent=job.consent,
        )


async def run_protocol(
    protocol: Protocol[Brief, Res],
    brief: Brief,
    *,
    title: str = "",
    consent_confirmed: bool = False,
    **options: Unpack[Options],
) -> Res:
    """`convene`, for a brief that you have made yourself."""
    config, title = configure(options, protocol), title or (protocol.title(brief) if protocol.title else "")
    notices = tuple(protocol.notices(config, brief)) if protocol.notices else ()
    job = Job(
        protocol=protocol, brief=brief, config=config, title=title, notices=notices, consent=consent_confirmed is True
    )
    result: Res = await start(job, options)
    return result
