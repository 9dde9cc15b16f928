"""Going on with a run that stopped."""

import math
from typing import Any, Unpack

from ..engine.audit.verification import journal_problems
from ..engine.money.accounts import charged
from ..engine.money.budget import met_its_cap
from ..engine.protocol import Protocol
from ..engine.results import CONSENT, Result
from ..engine.runner import preview, stored_setup, table_of
from ..engine.setup import Setup
from ..errors import InputError, ReplayError
from ..protocols.registry import protocol_named
from ..settings import Settings, overlay
from ..store import Journal, StoredRun
from ..store.records import ENDED
from .running import Options, check_options, runner_for
from .session import session_for
from .stored import stored_result


async def resume_run(
    run: str, *, consent_confirmed: bool = False, protocol: Protocol[Any, Any] | None = None, **options: Unpack[Options]
) -> Result:
    """Go on from the journal, under the run's stored config. No journalled call is made again.

    Options may raise a cap, mend a provider or add models, which then substitute. A run that has ended is returned.
    """
    check_options(options)
    async with session_for(options) as session:
        store = session.store
        stored = await store.load(run)
        consent = consent_confirmed is True
        if stored.info.status in ENDED or (stored.info.status == "awaiting_consent" and not consent):
            return stored_result(stored, protocol)
        rules = resumable(stored, protocol)
        before = stored_setup(stored.setup, stored.entries)
        if options.get("models") and options.get("substitute") is None:
            options["substitute"] = True
        setup = before.amended(overlay(before.config, options))
        await setup.learn(store, stored.spec.protocol)
        runner = runner_for(setup, session, options)
        # Added models may be meant to replace ones that can no longer be reached.
        await runner.prepare(setup.spares or None)
        result: Result | None = await runner.resume(rules, stored.spec.run_id, {CONSENT: True} if consent else {})
        return result or stored_result(await store.load(stored.spec.run_id), protocol)


async def caps_to_finish(run: str, **settings: Unpack[Settings]) -> dict[str, float]:
    """For a run that met a cap, caps that should see it to its end, by option. Otherwise nothing."""
    async with session_for(settings) as session:
        stored = await session.store.load(run)
        if not met_its_cap((stored.result or {}).get("error")):
            return {}
        setup, protocol = stored_setup(stored.setup, stored.entries), protocol_named(stored.spec.protocol)
        caps, uncapped = setup.config, setup.config.model_copy(update={"max_cost": None, "max_tokens": None})
        setup = Setup(uncapped, setup.prompts, setup.spares)
        await setup.learn(session.store, protocol.name)
    spent = charged(Journal(stored.entries), setup)
    whole = preview(
        protocol, protocol.brief.model_validate(stored.spec.brief), table_of(stored.spec, setup)
    ).ample_caps()
    wanted = {"max_cost": math.ceil(100 * (spent.usd + max(whole.usd, spent.usd, 0.01))) / 100}
    wanted["max_tokens"] = spent.tokens + max(whole.tokens, spent.tokens)
    return {name: max(cap, 2 * old) for name, cap in wanted.items() if (old := getattr(caps, name)) is not None}


def resumable(stored: StoredRun, own: Protocol[Any, Any] | None = None) -> Protocol[Any, Any]:
    """The run's protocol, once it is sure that nothing would be paid for on top of an unsound record."""
    run_id, protocol = stored.spec.run_id, protocol_named(stored.spec.protocol, own)
    if protocol.rules < stored.spec.rules:
        raise InputError(
            f"Run {run_id} was made under version {stored.spec.rules} of the {protocol.name} rules, and these are "
            f"version {protocol.rules}. Upgrade to the version that began it, or start anew."
        )
    if problems := journal_problems(stored):
        raise ReplayError(f"Run {run_id} cannot be resumed, since its record is not sound: {problems[0]}")
    return protocol
