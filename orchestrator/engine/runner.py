"""Starting, resuming and closing runs."""

import secrets
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import anyio

from ..errors import InputError, StoreError
from ..store import Entry, Journal, Key, RunSpec, Store
from ..store.records import ENDED
from ..values import canon, sha256
from .calls.adapters import Adapters
from .calls.caller import Caller
from .calls.limits import SharedLimits
from .calls.provider import LoadsModels, ProviderError
from .events import Events, Listener
from .money import accounts
from .money.budget import require_prices
from .money.estimates import SMALL_CONTEXT, Estimate, estimate
from .protocol import Brief, Protocol
from .results import CONSENT, UNRECOGNISED, Disclosure
from .rounds.run import Res, Run, StoppedError
from .rounds.table import Table
from .setup import Setup

AMENDMENT = "amendment"
TOLD_FIRST = (SMALL_CONTEXT, UNRECOGNISED)
"""The notices that the user hears before the first call."""


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(6)}"


def rotation_key(protocol: str, pool: Sequence[str]) -> str:
    return sha256(protocol, *pool)


def stored_setup(stored: Mapping[str, Any], entries: Iterable[Entry]) -> Setup:
    """A run's setup as its latest resume left it."""
    return Setup.restore(stored, _amendment(entries))


def _amendment(entries: Iterable[Entry]) -> Mapping[str, Any] | None:
    amendments = sorted((e for e in entries if e.key[:2] == ("note", AMENDMENT)), key=lambda entry: entry.key)
    return amendments[-1].body if amendments else None


def table_of(spec: RunSpec, setup: Setup) -> Table:
    return Table(setup, spec.protocol, seed=spec.seed, rotation=spec.rotation, rules=spec.rules)


def preview(protocol: Protocol[Brief, Res], brief: Brief, table: Table) -> Estimate:
    return estimate(table, protocol.plan(table, brief) if protocol.plan else ())


def scripted_notices(setup: Setup, adapters: Adapters) -> list[Disclosure]:
    names = ", ".join(name for name, model in setup.models.items() if adapters.is_scripted(model.provider))
    message = f"No model wrote the replies of {names}: they are scripted."
    return [Disclosure(code="scripted", message=message)] if names else []


class Runner:
    """Starts and resumes runs of one setup, which share its adapters, pacing, budget and bans."""

    def __init__(
        self,
        setup: Setup,
        store: Store,
        adapters: Adapters,
        listener: Listener | None = None,
        limits: SharedLimits | None = None,
    ) -> None:
        require_prices(setup)
        self.setup = setup
        self.store = store
        self.caller = Caller(setup.config, adapters, limits)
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
        run_id: str | None = None,
        consent: bool = False,
    ) -> Res:
        spec = RunSpec(
            run_id=run_id or new_run_id(),
            protocol=protocol.name,
            rules=protocol.rules,
            decision_id=decision_id,
            brief=brief.model_dump(mode="json", exclude_defaults=True),
            seed=secrets.token_hex(16) if seed is None else seed,
            rotation=rotation or 0,
            setup=self.setup.digest,
            notices=tuple(notice.model_dump() for notice in (*notices, *scripted_notices(self.setup, self._adapters))),
        )
        self._adapters.refuse_keys(canon(spec.brief) + self.setup.body)
        pool = rotation_key(protocol.name, self.setup.config.pool) if rotation is None else None
        spec, journal = await self.store.create(spec, title=title, setup=self.setup.body, pool=pool)
        if consent:
            await journal.write({Key("note", CONSENT): {"value": True}})
        return await self._run_flow(protocol, brief, spec, journal, self.setup)

    async def resume(
        self,
        protocol: Protocol[Brief, Res],
        run_id: str,
        grants: Mapping[str, Any],
        *,
        unless: Collection[str] = ENDED,
        count_spent: bool = True,
    ) -> Res | None:
        """Run the flow of a stored run, `unless` it has one of these statuses. `grants` are for it to `recall`.

        A batch has counted what its runs spent before, and so goes without `count_spent`.
        """
        if not (claimed := await self.store.claim(run_id, unless=unless)):
            return None
        spec, journal = claimed
        setup, latest = self.setup, _amendment(journal)
        if latest and set(latest["spares"]) - set(setup.models):  # an earlier resume added these models
            setup = Setup(setup.config, setup.prompts, tuple(dict.fromkeys([*latest["spares"], *setup.spares])))
        if latest != setup.settings if latest else spec.setup != setup.digest:
            journal.stage({Key("note", AMENDMENT, attempt=len(journal.of_kind("note")) + 1): setup.settings})
        granted = {Key("note", name): {"value": value} for name, value in grants.items()}
        journal.stage({key: body for key, body in granted.items() if key not in journal})
        if count_spent:
            self.caller.limits.budget.spent += accounts.charged(journal, setup)
        return await self._run_flow(protocol, protocol.brief.model_validate(spec.brief), spec, journal, setup)

    async def _run_flow(
        self,
        protocol: Protocol[Brief, Res],
        brief: Brief,
        spec: RunSpec,
        journal: Journal,
        setup: Setup,
    ) -> Res:
        events = Events(spec.run_id, self._listener, is_live=True)
        table, began = table_of(spec, setup), time.monotonic()
        run = Run(spec, table, journal, events, protocol.asks_before, self.caller, self.store)
        events.emit("run.started", detail=protocol.name)
        for notice in spec.notices:
            if notice["code"] in TOLD_FIRST:
                events.emit("run.warning", detail=notice["message"])
        try:
            try:
                result = await protocol.play(run, brief)
            except StoppedError as stop:
                await run.record_stop(str(stop))
                result = run.stamp(protocol.result(**run.kept, status="failed", error=str(stop)))
            answer = result.headline or str(getattr(result, protocol.answer, None) or "")
            await self.store.close(spec, journal, result.model_dump(mode="json"), answer)
        except BaseException:
            # A failure here must not hide the first error, and a dead owner's lease is freed anyway.
            with anyio.CancelScope(shield=True), suppress(StoreError):
                await self.store.close(spec, journal, None)
            events.emit("run.interrupted")
            raise
        finally:
            run.close()
        totals = result.usage.model_dump(include={"input_tokens", "output_tokens", "cost_usd"})
        events.emit("run.ended", detail=result.status, seconds=round(time.monotonic() - began, 3), **totals)
        return result
