"""Going on with a run that stopped."""

from typing import Any, Unpack

from ..engine.audit.verification import journal_problems
from ..engine.protocol import Protocol
from ..engine.results import CONSENT, Result
from ..engine.runner import ENDED, stored_setup
from ..errors import InputError, ReplayError
from ..protocols.registry import protocol_named
from ..settings import overlay
from ..store import StoredRun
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
        runner = runner_for(setup, session, options)
        # Added models may be meant to replace ones that can no longer be reached.
        await runner.prepare(setup.spares or None)
        result: Result | None = await runner.resume(rules, stored.spec.run_id, {CONSENT: True} if consent else {})
        return result or stored_result(await store.load(stored.spec.run_id), protocol)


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
