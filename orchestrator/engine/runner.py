"""Starting, resuming and closing runs."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import anyio

from ..errors import InputError, StoreError
from ..store import Entry, Journal, Key, RunSpec, Store, StoredRun
from ..values import canon, sha256
from . import accounts
from .adapters import Adapters
from .budget import require_prices
from .calls import Caller
from .estimates import Estimate, estimate
from .events import Events, Listener
from .protocol import Brief, Protocol
from .provider import LoadsModels, ProviderError
from .results import Disclosure
from .run import Res, Run, StoppedError
from .setup import Setup
from .table import Table

AMENDMENT = "amendment"


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(6)}"


def rotation_key(protocol: str, pool: Sequence[str]) -> str:
    return sha256(protocol, *pool)


def stored_setup(stored: Mapping[str, Any], entries: Iterable[Entry]) -> Setup:
    """A run's setup as its latest resume left it."""
    amendments = sorted((e for e in entries if e.key[:2] == ("note", AMENDMENT)), key=lambda entry: entry.key)
    return Setup.restore(stored, amendments[-1].body if amendments else None)


def preview(protocol: Protocol[Brief, Res], brief: Brief, table: Table) -> Estimate:
    return estimate(table, protocol.plan(table, brief) if protocol.plan else ())


class Runner:
    """Runs under one setup. They share its adapters, pacing, budget and bans."""

    def __init__(self, setup: Setup, store: Store, adapters: Adapters, listener: Listener | None = None) -> None:
        require_prices(setup)
        self.setup = setup
        self.store = store
        self.caller = Caller(setup.config, adapters)
        self._adapters = adapters
        self._listener = listener

    async def prepare(self, only: Sequence[str] | None = None) -> None:
        """Refuse now what would fail later: an unknown provider, a missing key, a model that cannot be loaded."""
        for model in (self.setup.models[name] for name in only or self.setup.models):
            try:
                if isinstance(adapter := self._adapters.get(model.provider), LoadsModels):
                    await adapter.load(model.id)
            except ProviderError as error:
                raise InputError(f"{model.name} cannot be used: {str(error).rstrip('.')}.") from None

    async def start(
        self,
        protocol: Protocol[Brief, Res],
        brief: Brief,
        *,
        title: str,
        decision_id: str | None = None,
        seed: str | None = None,
        rotation: int | None = None,
        notices: Sequence[Disclosure] = (),
    ) -> Res:
        spec = RunSpec(
            run_id=new_run_id(),
            protocol=protocol.name,
            rules=protocol.rules,
            decision_id=decision_id,
            brief=brief.model_dump(mode="json", exclude_defaults=True),
            seed=secrets.token_hex(16) if seed is None else seed,
            rotation=rotation or 0,
            setup=self.setup.digest,
            notices=tuple(notice.model_dump() for notice in (*notices, *self._scripted())),
        )
        self._refuse_keys(spec)
        pool = rotation_key(protocol.name, self.setup.config.pool) if rotation is None else None
        spec, journal = await self.store.create(spec, title=title, setup=self.setup.body, pool=pool)
        return await self._drive(protocol, brief, spec, journal, {})

    async def resume(self, protocol: Protocol[Brief, Res], stored: StoredRun, grants: Mapping[str, Any]) -> Res:
        """Run the flow again. `grants` are for it to `recall`."""
        journal = await self.store.claim(stored.spec.run_id)
        notes: dict[Key, Mapping[str, Any]] = {Key("note", name): {"value": value} for name, value in grants.items()}
        notes = {key: body for key, body in notes.items() if key not in journal}
        if self.setup.settings != stored_setup(stored.setup, journal).settings:
            notes[Key("note", AMENDMENT, attempt=len(journal.of_kind("note")) + 1)] = self.setup.settings
        self.caller.budget.spent += accounts.charged(journal, self.setup)
        return await self._drive(
            protocol, protocol.brief.model_validate(stored.spec.brief), stored.spec, journal, notes
        )

    async def _drive(
        self,
        protocol: Protocol[Brief, Res],
        brief: Brief,
        spec: RunSpec,
        journal: Journal,
        notes: Mapping[Key, Mapping[str, Any]],
    ) -> Res:
        events = Events(spec.run_id, self._listener)
        table = Table(self.setup, seed=spec.seed, rotation=spec.rotation)
        run = Run(spec, table, journal, events, self.caller, self.store)
        events.emit("run.started", detail=protocol.name)
        try:
            if notes:
                await journal.write(notes)
            try:
                result = run.stamp(await protocol.flow(run, brief))
            except StoppedError as stop:
                await run.record_stop(str(stop))
                result = run.stamp(protocol.result(**run.kept, status="failed", error=str(stop)))
            await self.store.close(spec, journal, result.model_dump(mode="json"), result.headline)
        except BaseException:
            await self._let_go(spec, journal)
            events.emit("run.interrupted")
            raise
        events.emit("run.ended", detail=result.status)
        return result

    async def _let_go(self, spec: RunSpec, journal: Journal) -> None:
        with anyio.CancelScope(shield=True):
            try:
                await self.store.close(spec, journal, None)
            except StoreError:
                return  # the error on its way up is the one to tell, and a dead owner's lease is free anyway

    def _scripted(self) -> list[Disclosure]:
        adapters = {name: self._adapters.get(model.provider) for name, model in self.setup.models.items()}
        names = ", ".join(name for name, adapter in adapters.items() if getattr(adapter, "scripted", False))
        return (
            [Disclosure(code="scripted", message=f"No model wrote the replies of {names}: they are scripted.")]
            if names
            else []
        )

    def _refuse_keys(self, spec: RunSpec) -> None:
        if self._adapters.secrets:
            text = canon(spec.brief) + self.setup.body
            if held := [variable for variable, key in self._adapters.secrets.items() if key in text]:
                raise InputError(
                    f"The input or the config holds the key in ${held[0]}, which would be stored and sent to "
                    "every model. Take it out."
                )
