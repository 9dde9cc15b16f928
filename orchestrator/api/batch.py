"""Batches, from Python."""

import shutil
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, closing
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, Unpack

import anyio

from ..batch import out_file, review
from ..batch.identity import as_begun, batch_id
from ..batch.out_file import OutFile
from ..batch.out_table import BESIDE, Shape
from ..batch.output import columns_of, rows
from ..batch.plan import PanelSetup, Plan, RunRecipe
from ..batch.provider_queue import has_batch_api
from ..batch.result import BatchResult
from ..batch.runner import BatchRunner, BatchSettings
from ..batch.scratch import Scratch
from ..decisions import Decision
from ..engine.calls.adapters import Adapters
from ..engine.calls.provider import ProviderError
from ..engine.results import Disclosure
from ..errors import InputError
from ..formats import sheets
from ..formats.tables import Table
from ..protocols.council.protocol import COUNCIL
from ..protocols.poll.flow import POLL
from ..protocols.registry import AnyProtocol, protocol_named
from ..settings import Config, Settings
from ..store import Store, batches
from ..store.batches import Batch, BatchInfo
from ..values import digest, sha256
from .batch_input import read_input
from .batch_options import BatchOptions, configs_of, parted, settings_of
from .batch_scoring import judge, scoring_notices
from .running import Options, configure, set_up
from .stored import open_store
from .worker import require_cluster

_SAME_FOR_A_JUDGE = ("providers", "on_event", "store", "cluster", "provider_batch", "concurrency", "session")


async def run_batch(
    decisions: Path | str | Iterable[Decision | Mapping[str, Any]],
    *,
    out: Path | str | None = None,
    protocol: AnyProtocol | str = "council",
    **options: Unpack[BatchOptions],
) -> BatchResult:
    """Run every decision of a file, a folder or an iterable. The same call again resumes, and pays for nothing twice.

    The input is checked whole before the first call. The rows go to `out`, and `batch_rows` reads them from the store.
    """
    recipes, asked, common = parted(protocol_named(protocol), options)
    recipe, named = recipes[0], configs_of(asked, common)
    configs = {name: configure(common | {"config": each}, recipe.protocol) for name, each in named.items()}
    path = Path(decisions) if isinstance(decisions, str | Path) else None
    if target := Path(out) if out and not asked.get("dry_run") else None:
        out_file.check_out(target, path)
    first = next(iter(configs.values()))
    own_files = [Path(each) for each in named.values() if isinstance(each, str | Path)]
    source = await anyio.to_thread.run_sync(read_input, decisions, asked, [*own_files, *filter(None, [target])])
    table = source.layout.table if source.layout and source.shared and target and sheets.is_table(target) else None
    if table and (len(configs) > 1 or (recipe.samples > 1 and recipe.protocol is not POLL)):
        raise InputError(
            "Your own table has one answer a row. For several configs or samples, give --out a .jsonl file."
        )
    about = {"title": path.name if path else "from Python", "on_event": common.get("on_event")}
    settings = settings_of(asked, list(configs.values()), recipes, is_own_table=bool(table), **about)

    async with AsyncExitStack() as stack:
        if target:
            stack.enter_context(out_file.held(target))
        if table:  # The user may save the sheet while the batch runs.
            copy = shutil.copy(table.path, stack.enter_context(TemporaryDirectory()))
            table = replace(table, path=Path(copy))
        panels: Sequence[PanelSetup] = [
            await _panel(stack, name, config, recipe, settings, common) for name, config in configs.items()
        ]
        if settings.provider_batch:
            await _require_batch_apis(panels, ask=not asked.get("dry_run"))
        file = stack.enter_context(TemporaryFile("w+", encoding="utf-8", newline="\n"))  # noqa: SIM115
        plan = Plan(file, stack.enter_context(closing(Scratch())), source.shared)
        for panel in panels:
            panel.adapters.refuse_keys(source.shared.model_dump_json() if source.shared else "")
        if not ("concurrency" in asked or settings.provider_batch or asked.get("cluster")):
            # More decisions than the providers take calls would only all finish late.
            calls = {
                model.provider: model.via.max_concurrency for each in panels for model in each.setup.models.values()
            }
            settings = replace(settings, concurrency=min(settings.concurrency, sum(calls.values())))
        root = Path(asked["root"]) if "root" in asked else None
        await anyio.to_thread.run_sync(partial(plan.read, source.entries, recipe, panels, root, asked.get("limit")))
        if not plan.decisions:
            raise InputError(f"{path or 'The batch'}: it holds no decision.")
        if settings.escalate:
            plan.check_fit(settings.escalate[1], panels)
        _require_distinct(panels, recipe.protocol.name)
        store = await stack.enter_async_context(open_store(common | {"store": first.store}))
        origin: object = str(path.resolve()) if path else [row.id for row in plan.rows()]
        if source.shared:
            origin = [origin, source.shared.question]
        notices: list[Disclosure] = []
        if not asked.get("fresh"):
            panels, notices = await as_begun(store, origin, plan, recipes, panels)
        for panel in panels:
            await panel.setup.learn(store, recipe.protocol.name)
        notices += [*source.notices, *plan.notices, *plan.context_warnings(recipe, panels)]
        batch = Batch(store, batch_id(origin, recipe, panels))
        earlier = await batch.terms()
        scope, audit = earlier.get("scope", batch.id if earlier else digest(origin)), earlier.get("audit", "")
        if "audit" in asked:
            audit = review.audit_cutoff(scope, (row.id for row in plan.rows()), asked["audit"])
        notices += await anyio.to_thread.run_sync(scoring_notices, plan, recipe, asked.get("score"))
        settings = replace(settings, notices=notices, scope=scope, audit=audit, judge=earlier.get("judge", ""))
        if settings.score == "judge":
            config = panels[0].setup.config
            model = asked.get("judge") or config.chair or config.pool[0]
            panels[0].adapters.check_name(model.partition("/")[0])
            same = {name: each for name, each in (common | asked).items() if name in _SAME_FOR_A_JUDGE}
            settings = replace(settings, grade=judge(run_batch, model, config, settings.caps, same))
        if target:
            shape = _shape(plan, recipe, panels, settings, table)
            settings = replace(
                settings, out=OutFile(target, batch, scope, shape, (table, plan.places) if table else None)
            )
        runner = (_cluster(batch.store) if asked.get("cluster") else BatchRunner)(batch, plan, recipe, panels, settings)
        return await (runner.planned() if asked.get("dry_run") else runner.run())


async def list_batches(**settings: Unpack[Settings]) -> list[BatchInfo]:
    """The stored batches, newest first."""
    async with open_store(settings) as store:
        return await batches.recent(store)


async def cancel_batch(batch: str, **settings: Unpack[Settings]) -> BatchInfo:
    """Let a batch begin no more decisions. Those under way finish, and the same command resumes it."""
    async with open_store(settings) as store:
        found = await batches.find(store, batch)
        await found.mark("cancelled", "It was cancelled.")
        return await found.info()


async def batch_info(batch: str, **settings: Unpack[Settings]) -> BatchInfo:
    async with open_store(settings) as store:
        return await (await batches.find(store, batch)).info()


async def batch_rows(batch: str, **settings: Unpack[Settings]) -> AsyncGenerator[dict[str, Any], None]:
    """A batch's rows as JSON Lines would hold them, in the input's order."""
    async with open_store(settings) as store:
        async for row in rows(await batches.find(store, batch)):
            yield row


def _cluster(store: Store) -> type[BatchRunner]:
    require_cluster(store)
    from ..batch.cluster.runner import ClusterBatchRunner

    return ClusterBatchRunner


async def _panel(
    stack: AsyncExitStack, name: str, config: Config, recipe: RunRecipe, settings: BatchSettings, options: Options
) -> PanelSetup:
    config = config.model_copy(update={"max_cost": settings.caps.max_cost, "max_tokens": settings.caps.max_tokens})
    adapters = await stack.enter_async_context(aclosing(Adapters(config, options.get("providers"))))
    # A later command may escalate a poll, and its councils then need their prompts.
    setup, _ = await set_up(config, adapters, [COUNCIL, recipe.protocol])
    adapters.refuse_keys(setup.body)
    for model in setup.models.values():
        if settings.weights and model.name in setup.config.pool and settings.weights.of(model.name) is None:
            raise InputError(
                f"--weights has no weight for {model.name}, only for {', '.join(settings.weights.weights)}."
            )
    return PanelSetup(name, setup, adapters)


async def _require_batch_apis(panels: Sequence[PanelSetup], *, ask: bool) -> None:
    for panel in panels:
        for name, via in {model.provider: model.via for model in panel.setup.models.values()}.items():
            try:
                lacks = via.batch_api is False or (ask and not await has_batch_api(via, panel.adapters.get(name)))
            except ProviderError as error:
                raise InputError(f"{name} cannot be used: {error}.") from None
            if lacks:
                raise InputError(f"--provider-batch: {name} has no batch API. Leave the flag or the model out.")


def _require_distinct(panels: Sequence[PanelSetup], protocol: str) -> None:
    seen: dict[object, str] = {}
    for panel in panels:
        key = panel.setup.fingerprint(protocol), panel.setup.config.rubric
        if (twin := seen.setdefault(key, panel.name)) != panel.name:
            raise InputError(f"The configs {twin} and {panel.name} give the same panel. To repeat one, use --samples.")


def _shape(
    plan: Plan, recipe: RunRecipe, panels: Sequence[PanelSetup], settings: BatchSettings, table: Table | None
) -> Shape:
    protocol = recipe.protocol
    if table:
        stamp = reduce(sha256, plan.places.values(), out_file.file_digest(table.path))[:6]
        beside = tuple(table.header[: 1 + max(at for at, name in enumerate(table.header) if name)])
        return Shape(fields=BESIDE, stamp=stamp, beside=beside, answer=protocol.answer)
    origin = [plan.digest, [panel.name for panel in panels], recipe.samples, settings.pooled]
    return Shape.alone(columns_of(protocol, escalates=bool(settings.escalate)), origin)
