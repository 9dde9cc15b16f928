"""Running one of a batch's runs in this process, and deciding when the batch should stop."""

from collections.abc import Mapping
from typing import Any

import anyio

from ..engine.calls.faults import UNUSABLE
from ..engine.results import Result
from ..engine.runner import Runner
from ..errors import ReplayError, RunBusyError
from ..protocols.registry import AnyProtocol
from ..store.records import ENDED

FAILURES_IN_A_ROW = 25
POLL_SECONDS = 1.0


class StopRule:
    """Stops a batch when going on would only add failures or permanently degraded results."""

    def __init__(self, *, keep_going: bool) -> None:
        self.cause: str | None = None
        self._keep_going = keep_going
        self._failures = 0

    def record_result(self, runner: Runner, result: Result, *, is_retry: bool) -> None:
        failed, caller = result.status == "failed", runner.caller
        # Runs that failed before come first in a resume, and may well fail again.
        self._failures = self._failures + (not is_retry) if failed else 0
        dead = [ban for model in runner.setup.models.values() if (ban := caller.ban_on(model))]
        if caller.limits.spent_budget:
            self.cause = self.cause or caller.limits.spent_budget
        elif len(dead) == len(runner.setup.models):
            self.cause = self.cause or dead[0].message
        elif dead and not (self._keep_going or self._falls_back(runner)):
            self.cause = self.cause or f"{dead[0].message} With --keep-going, the other models take its seats."
        elif self._failures >= FAILURES_IN_A_ROW and not self._keep_going:
            self.cause = self.cause or f"{self._failures} decisions failed in a row. The last: {result.error}"

    @staticmethod
    def _falls_back(runner: Runner) -> bool:
        """Whether each model that is out is one that the key cannot use, and a fallback is left."""
        setup = runner.setup
        bans = {name: runner.caller.ban_on(model) for name, model in setup.models.items()}
        is_left = any(not bans[name] for name in setup.config.fallbacks)
        return is_left and all(ban.fault in UNUSABLE for ban in bans.values() if ban)


async def settle(runner: Runner, protocol: AnyProtocol, run_id: str, grants: Mapping[str, Any]) -> Result | None:
    """Run until it ends or stops. If another batch is running it, wait for that and do not run it again."""
    unless = ENDED if grants else (*ENDED, "awaiting_consent")
    while True:
        try:
            return await runner.resume(protocol, run_id, grants, unless=unless, count_spent=False)
        except RunBusyError:
            await anyio.sleep(POLL_SECONDS)
        except ReplayError as error:
            await runner.store.give_up(run_id, f"Run {run_id} cannot go on. {error}")
            return None
