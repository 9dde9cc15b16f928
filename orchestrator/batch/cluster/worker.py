"""A worker: each decision is one DBOS step, which runs the unchanged flow against the shared journal."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import anyio
from anyio.from_thread import BlockingPortal
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer
from sqlalchemy.exc import DBAPIError

from ...engine.calls.adapters import Adapters
from ...engine.calls.limits import SharedLimits
from ...engine.calls.provider import Provider
from ...engine.concurrency import at_once
from ...engine.events import Listener
from ...engine.runner import Runner
from ...engine.setup import Setup
from ...errors import InputError, StoreError
from ...protocols.registry import protocol_named
from ...settings import Config, ProviderConfig, shipped
from ...settings.config import ENDPOINT_KEYS, SIGNED_IN
from ...store import Store, cluster, owners, postgres
from ...store.batches import Batch
from .. import local
from . import dispatch, shared

POLL_SECONDS = 0.05
HOUSEKEEPING_SECONDS = 1.0
DRAIN_SECONDS = 24 * 3600

_ENDPOINT = ("api", *ENDPOINT_KEYS)


@dataclass(frozen=True)
class _Submission:
    """What the runs of one submission share in this process."""

    runners: Mapping[str, Runner]
    stop_rule: local.StopRule
    connections: AsyncExitStack


@dataclass
class Worker:
    store: Store
    config: Config
    concurrency: int
    providers: Mapping[str, Provider] | None
    listener: Listener | None
    tell: Callable[[str], object]

    def __post_init__(self) -> None:
        self._slots = anyio.Semaphore(self.concurrency)
        self._submissions: dict[str, _Submission] = {}
        self._joining = anyio.Lock()
        self._busy: Counter[str] = Counter()
        self._idle: set[str] = set()

    async def work(self, until: anyio.Event) -> None:
        """Once `until` is set, it finishes the decisions that it holds and takes no more."""
        client = await anyio.to_thread.run_sync(dispatch.client_for, self.store)

        async def serve() -> None:
            await until.wait()
            self.tell("Draining: the decisions under way are being finished.")
            stop = partial(DBOS.destroy, workflow_completion_timeout_sec=DRAIN_SECONDS)
            await anyio.to_thread.run_sync(stop, abandon_on_cancel=True)

        try:
            async with BlockingPortal() as portal:
                await anyio.to_thread.run_sync(self._launch, portal)
                self.tell(f"Working for {self.store.database.name}, {self.concurrency} decisions at once.")
                await at_once([serve], beside=[partial(self._housekeeping, client)])
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(partial(DBOS.destroy, destroy_registry=True))
                await self._close_submissions()
                client.destroy()

    def _launch(self, portal: BlockingPortal) -> None:
        owner = self.store.owner
        if heartbeat := self.store.heartbeat:
            heartbeat.slots = self.concurrency
            heartbeat.beat()
        DBOS(
            config={
                "name": "council",
                "system_database_url": dispatch.url_of(self.store),
                "executor_id": owner,
                "application_version": dispatch.VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 4,
                "sys_db_idle_transaction_timeout_sec": postgres.IDLE_SECONDS,
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
        )

        @DBOS.step(name="run")
        def run(*names: str) -> None:
            portal.call(partial(self._decide, *names))

        @DBOS.workflow(name=dispatch.WORKFLOW, max_recovery_attempts=None)
        def decide(batch_id: str, submission: str, run_id: str, panel: str) -> None:
            run(batch_id, submission, run_id, panel)

        DBOS.launch()
        # DBOS has one limit for all workers. A smaller worker keeps to its own with a semaphore.
        most = max(self.store.database.read_now(cluster.slots), default=self.concurrency)
        DBOS.register_queue(
            dispatch.QUEUE, worker_concurrency=most, polling_interval_sec=POLL_SECONDS, on_conflict="always_update"
        )

    async def _decide(self, batch_id: str, submission: str, run_id: str, panel: str) -> None:
        batch, database = Batch(self.store, batch_id), self.store.database
        place: dict[str, Any] = {"batch_id": batch_id, "submission": submission, "run_id": run_id}
        async with self._slots:
            self._busy[submission] += 1
            try:
                if not (due := await database.read(partial(cluster.due, **place))):
                    return
                terms, run = due
                joined = await self._submission(batch_id, terms)
                stop_rule, runner, protocol = joined.stop_rule, joined.runners[panel], protocol_named(run.protocol)
                if not stop_rule.cause and (result := await local.settle(runner, protocol, run_id, terms["grants"])):
                    stop_rule.record_result(runner, result, is_retry=run.status == "failed")
                await (
                    batch.mark("stopped", stop_rule.cause)
                    if stop_rule.cause
                    else database.write(partial(cluster.settle, **place))
                )
            except StoreError as error:  # its lease is lost, or the database is: the run is queued again
                self.tell(str(error))
            except Exception as error:
                self.tell(cause := f"The worker in {owners.describe(self.store.owner)} cannot go on: {error}")
                await batch.mark("stopped", cause)
            finally:
                self._busy -= Counter([submission])

    async def _submission(self, batch_id: str, terms: Mapping[str, Any]) -> _Submission:
        async with self._joining:
            if terms["cluster"] not in self._submissions:
                budget = shared.SharedBudget(Config(**terms["caps"]), self.store, batch_id)
                limits, runners = SharedLimits(budget, schedule=partial(shared.schedule, self.store)), {}
                async with AsyncExitStack() as stack:
                    for panel, digest in terms["panels"].items():
                        setup = Setup.restore(await self.store.setup(digest))
                        adapters = Adapters(own_endpoints(setup.config, self.config), self.providers)
                        stack.push_async_callback(adapters.aclose)
                        runners[panel] = Runner(setup, self.store, adapters, self.listener, limits)
                        await runners[panel].prepare()
                    stop_rule = local.StopRule(keep_going=terms["keep_going"])
                    self._submissions[terms["cluster"]] = _Submission(runners, stop_rule, stack.pop_all())
                self.tell(f"Joined {batch_id}.")
            return self._submissions[terms["cluster"]]

    async def _close_submissions(self, but: Collection[str] = ()) -> None:
        for joined in [self._submissions.pop(name) for name in list(self._submissions) if name not in but]:
            await joined.connections.aclose()

    async def _housekeeping(self, client: DBOSClient) -> None:
        """Recover from dead workers and close finished batches. Every worker does this, so none is special."""
        database = self.store.database
        while True:
            await anyio.sleep(HOUSEKEEPING_SECONDS)
            with suppress(StoreError, DBAPIError):
                await anyio.to_thread.run_sync(self._adopt, client)
                await database.write(cluster.charge_dead_workers, lock="holds")
                going = await database.read(cluster.running)
                await self._close_submissions(but={*self._busy, *(terms["cluster"] for terms in going.values())})
                for batch_id, terms in going.items():
                    await self._check_on(client, batch_id, terms["cluster"])

    def _adopt(self, client: DBOSClient) -> None:
        """Queue a dead worker's workflows again, since DBOS does not notice that it died."""
        held = client.list_workflows(status="PENDING", queue_name=dispatch.QUEUE, load_input=False, load_output=False)
        executors = {workflow.executor_id for workflow in held}
        dead = self.store.database.read_now(
            lambda connection: {e for e in executors if not owners.is_alive(connection, e)}
        )
        if orphans := [workflow.workflow_id for workflow in held if workflow.executor_id in dead]:
            client.resume_workflows(orphans, queue_name=dispatch.QUEUE)
            self.tell(f"Adopted {len(orphans)} decisions of a worker that is gone.")

    async def _check_on(self, client: DBOSClient, batch_id: str, submission: str) -> None:
        """Close a batch that is done, and queue again what an interrupted step or command left behind."""
        if not await self.store.database.read(partial(cluster.unsettled, batch_id=batch_id)):
            await Batch(self.store, batch_id).mark("finished", only_from=["running"])
            await self.store.database.write(owners.forget_commits)
            return
        asked: Any = {"workflow_id_prefix": f"{batch_id}/{submission}/", "status": ["ENQUEUED", "PENDING"], "limit": 1}
        if await anyio.to_thread.run_sync(partial(client.list_workflows, **asked, load_input=False, load_output=False)):
            self._idle.discard(submission)
        elif submission in self._idle:  # idle at two checks in a row, so its command is not about to queue it
            await dispatch.enqueue(self.store, client, batch_id, submission)
        else:
            self._idle.add(submission)


def own_endpoints(stored: Config, own: Config) -> Config:
    """A batch's config, with this worker's endpoints. No config in the database can send a worker's key anywhere,
    or make it start a program of that config's choice.
    """
    providers = dict(own.providers)
    for name, provider in stored.providers.items():
        settings = provider.model_dump(exclude_unset=True)
        endpoint = {key: value for key in _ENDPOINT if (value := settings.pop(key, None)) is not None}
        if name in own.providers:
            endpoint = own.providers[name].model_dump(exclude_unset=True, include=set(_ENDPOINT))
        elif any(shipped("providers").get(name, {}).get(key) != value for key, value in endpoint.items()):
            if stored.provider(name).api in SIGNED_IN:
                raise InputError(f"providers.{name} signs in or starts a program, so this worker's config must set it.")
            endpoint |= {"api_key_env": None, "base_url_env": None, "headers_env": {}}
        providers[name] = ProviderConfig(**settings, **endpoint)
    return stored.model_copy(update={"providers": providers})
