"""Batches, from Python."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, Literal, Unpack, get_args

import anyio

from ..batch import output
from ..batch.conductor import Conductor, Terms
from ..batch.plan import Order, Panel, Plan
from ..batch.result import BatchResult, Progress
from ..decisions import Decision
from ..decisions.many import Placed, read_decisions
from ..engine.adapters import Adapters
from ..engine.provider import TakesBatches
from ..errors import InputError
from ..formats.documents import read_document
from ..formats.validation import validate
from ..protocols.panel.result import Domain, Stance
from ..protocols.poll.rules import Weights
from ..protocols.registry import PROTOCOLS
from ..settings import Config, Settings
from ..store import Store, batches
from ..store.batches import Batch, BatchInfo
from ..values import digest
from .running import Options, configure, set_up
from .stored import open_store
from .worker import require_cluster

ConfigLike = Config | Mapping[str, Any] | Path | str

CONCURRENCY = 32
SPOOLED_CONCURRENCY = 2500


class _Asked(Options, total=False):
    panels: Mapping[str, ConfigLike] | Sequence[Path | str] | None
    samples: int
    concurrency: int | None
    root: Path | str | None
    keep_going: bool
    provider_batch: bool
    cluster: bool
    detach: bool
    dry_run: bool
    on_progress: Callable[[Progress], object] | None


class BatchOptions(_Asked, total=False):
    """The options of every run, and those of `council batch` under the same names. `panels` holds several configs."""

    mode: Literal["standard", "lightweight"]
    if_warranted: bool
    refute: bool
    tier: str
    decision_domain: Domain | None
    stance: Stance
    consent_confirmed: bool
    inline: bool
    weights: Weights | Path | str | None
    escalate_below: float | None


_DEFAULTS = {"mode": "standard", "tier": "Standard", "stance": "evaluative"}
_OWN_OPTIONS = {
    "council": ("mode", "if_warranted", "refute", "tier"),
    "panel": ("decision_domain", "stance", "consent_confirmed", "inline"),
    "poll": ("weights", "escalate_below"),
}


async def run_batch(
    decisions: Path | str | Iterable[Decision | Mapping[str, Any]],
    *,
    out: Path | str | None = None,
    protocol: Literal["council", "panel", "poll"] = "council",
    **options: Unpack[BatchOptions],
) -> BatchResult:
    """Run every decision of a file, a folder or an iterable. The same call again resumes, and pays for nothing twice.

    The input is checked whole before the first call. The rows go to `out`, and `batch_rows` reads them from the store.
    """
    given: dict[str, Any] = dict(options)
    asked = {
        name: given.pop(name)
        for name in BatchOptions.__annotations__.keys() & given.keys() - Options.__annotations__.keys()
    }
    asked = _DEFAULTS | {name: value for name, value in asked.items() if value is not None}
    _check(protocol, asked)
    common: Any = given
    configs = {name: configure(common | {"config": each}) for name, each in _configs(asked, common).items()}
    path = Path(decisions) if isinstance(decisions, str | Path) else None
    target = Path(out) if out else None
    if target and not asked.get("dry_run"):
        output.check_out(target, path)
    first = next(iter(configs.values()))
    order = _order(protocol, asked, first, common)
    terms = _terms(asked, list(configs.values()), common, title=path.name if path else "from Python", out=target)
    own_files = [Path(each) for each in _configs(asked, common).values() if isinstance(each, str | Path)]
    source = read_decisions(path, without=own_files) if path else _listed(decisions)

    async with AsyncExitStack() as stack:
        panels = [await _panel(stack, name, config, terms, common) for name, config in configs.items()]
        plan = Plan(stack.enter_context(TemporaryFile("w+", encoding="utf-8", newline="\n")))  # noqa: SIM115
        if not ("concurrency" in asked or terms.provider_batch or asked.get("cluster")):
            # More decisions than the providers take calls would only all finish late.
            calls = {
                model.provider: model.via.max_concurrency for each in panels for model in each.setup.models.values()
            }
            terms = replace(terms, concurrency=min(terms.concurrency, sum(calls.values())))
        root = Path(asked["root"]) if "root" in asked else None
        await anyio.to_thread.run_sync(partial(plan.read, source, order, panels, root))
        if not plan.decisions:
            raise InputError(f"{path or 'The batch'}: it holds no decision.")
        if terms.escalate:
            plan.check_fit(terms.escalate[1], panels)
        _require_distinct(panels)
        identity: list[object] = [
            str(path.resolve()) if path else [row.id for row in plan.rows()],
            protocol,
            dict(order.asked),
        ]
        identity += [[panel.setup.voice for panel in panels], order.samples, order.seed, order.rotation]
        batch = Batch(await stack.enter_async_context(Store.open(first.store)), f"batch-{digest(identity)[:10]}")
        conductor = (_cluster(batch.store) if asked.get("cluster") else Conductor)(batch, plan, order, panels, terms)
        return conductor.planned() if asked.get("dry_run") else await conductor.conduct()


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


async def batch_rows(batch: str, **settings: Unpack[Settings]) -> AsyncIterator[dict[str, Any]]:
    """The result of each of a batch's runs that has one, in the input's order."""
    async with open_store(settings) as store:
        async for row in output.lines(await batches.find(store, batch)):
            yield row


def _cluster(store: Store) -> type[Conductor]:
    require_cluster(store)
    from ..batch.cluster.conductor import ClusterConductor

    return ClusterConductor


def _check(protocol: str, asked: Mapping[str, Any]) -> None:
    if protocol not in _OWN_OPTIONS:
        raise InputError(f"A batch's protocol is one of {', '.join(_OWN_OPTIONS)}, not {protocol!r}.")
    fitting = {protocol, *(["council"] if "escalate_below" in asked else [])}
    for owner, names in _OWN_OPTIONS.items():
        for name in names if owner not in fitting else ():
            if asked.get(name, False) is not False and asked[name] != _DEFAULTS.get(name):
                raise InputError(
                    f"--{name.replace('_', '-')} belongs to --protocol {owner}, and this batch is a {protocol}."
                )
    if protocol == "panel" and "decision_domain" not in asked:
        raise InputError(f"A panel needs --decision-domain: one of {', '.join(get_args(Domain))}.")
    if asked.get("detach") and not (asked.get("cluster") and "escalate_below" not in asked):
        raise InputError(
            "--detach needs --cluster, and cannot go with --escalate-below, which acts between two stages."
        )
    if asked.get("cluster") and asked.get("provider_batch"):
        raise InputError("--provider-batch only waits for the providers, so it needs no --cluster. Choose one.")
    if min(asked.get("samples", 1), asked.get("concurrency", 1)) < 1:
        raise InputError("--samples and --concurrency count from 1.")
    if "escalate_below" in asked and not ("weights" in asked and 0 <= asked["escalate_below"] <= 1):
        raise InputError(
            "--escalate-below takes a probability from 0 to 1, and needs --weights from `compare --learn`."
        )


def _configs(asked: Mapping[str, Any], options: Options) -> dict[str, ConfigLike | None]:
    """By each panel's name."""
    if isinstance(named := asked.get("panels"), Mapping) and named:
        return dict(named)
    listed = list(named or [options.get("config")])
    names = [Path(each).stem if isinstance(each, str | Path) else "default" for each in listed]
    return dict(zip(names if len(set(names)) == len(names) else map(str, listed), listed, strict=True))


def _order(protocol: str, asked: Mapping[str, Any], config: Config, options: Options) -> Order:
    own: dict[str, Any] = {}
    if protocol == "council":
        skeptics = len(config.tier(asked["tier"])) if asked.get("refute") else 0
        own = {"mode": asked["mode"], "if_warranted": asked.get("if_warranted", False), "skeptics": skeptics}
    elif protocol == "panel":
        own = {name: asked.get(name, False) for name in ("decision_domain", "stance", "inline")}
    seed = None if options.get("seed") is None else str(options["seed"])
    return Order(PROTOCOLS[protocol], own, asked.get("samples", 1), seed, options.get("rotation"))


def _terms(asked: Mapping[str, Any], configs: Sequence[Config], options: Options, **more: Any) -> Terms:
    # One budget holds for the whole batch: the tightest that any of its configs sets.
    limits = {
        name: [getattr(config, name) for config in configs] for name in ("max_cost", "max_tokens", "max_parallel")
    }
    caps = Config(
        **{name: min((each for each in given if each is not None), default=None) for name, given in limits.items()}
    )
    weights = asked.get("weights")
    if isinstance(weights, str | Path):
        weights = validate(Weights, read_document(Path(weights)), str(weights))
    councils = _order("council", {**asked, "samples": 1}, configs[0], options)
    return Terms(
        caps=caps,
        concurrency=asked.get("concurrency", SPOOLED_CONCURRENCY if asked.get("provider_batch") else CONCURRENCY),
        consent=asked.get("consent_confirmed") is True,
        weights=weights,
        escalate=(asked["escalate_below"], councils) if "escalate_below" in asked else None,
        on_event=options.get("on_event"),
        **{name: asked[name] for name in ("keep_going", "provider_batch", "detach", "on_progress") if name in asked},
        **more,
    )


async def _panel(stack: AsyncExitStack, name: str, config: Config, terms: Terms, options: Options) -> Panel:
    config = config.model_copy(update={"max_cost": terms.caps.max_cost, "max_tokens": terms.caps.max_tokens})
    adapters = await stack.enter_async_context(aclosing(Adapters(config, options.get("providers"))))
    setup, _ = await set_up(config, adapters)
    adapters.refuse_keys(setup.body)
    for model in setup.models.values():
        if terms.weights and model.name in setup.config.pool and terms.weights.of(model.name) is None:
            raise InputError(f"--weights has no weight for {model.name}, only for {', '.join(terms.weights.weights)}.")
        is_foreign = terms.provider_batch and model.via.api not in ("openai", "anthropic")
        if is_foreign and not isinstance(adapters.get(model.provider), TakesBatches):
            raise InputError(f"--provider-batch: {model.provider} has no batch API. Leave the flag or the model out.")
    return Panel(name, setup, adapters)


def _require_distinct(panels: Sequence[Panel]) -> None:
    seen: dict[object, str] = {}
    for panel in panels:
        if (twin := seen.setdefault((panel.setup.voice, panel.setup.config.rubric), panel.name)) != panel.name:
            raise InputError(f"The configs {twin} and {panel.name} give the same panel. To repeat one, use --samples.")


def _listed(decisions: Any) -> Iterator[Placed]:
    for number, each in enumerate(decisions, 1):
        where = f"decision {number}"
        yield where, each if isinstance(each, Decision) else validate(Decision, each, where)
