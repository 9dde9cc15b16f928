"""From a batch's keyword options to what is run, and on what terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args

from ..batch.plan import RunRecipe
from ..batch.result import Progress
from ..batch.runner import BatchSettings
from ..batch.scoring import Method
from ..decisions import Decision
from ..engine.results import CONSENT
from ..errors import InputError
from ..formats.documents import read_document
from ..formats.validation import validate
from ..protocols.council.protocol import COUNCIL
from ..protocols.options import take_options
from ..protocols.panel.result import Domain, Stance
from ..protocols.poll.flow import POLL
from ..protocols.poll.result import EarlyStop
from ..protocols.poll.rules import Weights
from ..protocols.registry import AnyProtocol, installed
from ..settings import Config
from .running import Options

ConfigLike = Config | Mapping[str, Any] | Path | str

CONCURRENCY = 32
PROVIDER_BATCH_CONCURRENCY = 2500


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
    fresh: bool
    weights: Weights | Path | str | None
    escalate_below: float | None
    escalate: bool | None
    question: str | None
    options: Sequence[str] | None
    evidence: Sequence[str] | None
    template: Decision | Path | str | None
    map: Mapping[str, str] | Sequence[str] | None
    columns: Sequence[str] | None
    hide: Sequence[str] | None
    sheet: str | None
    limit: int | None
    audit: int | None
    score: Method | None
    judge: str | None
    pool_samples: bool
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
    stop_early: bool
    rounds: int
    layers: int
    no_review: bool
    no_blinding: bool
    no_lenses: bool
    fixed_order: bool
    no_chair: bool
    tools: Sequence[str]
    allow_run: bool
    sandbox_read: Sequence[Path | str]


def parted(protocol: AnyProtocol, options: Mapping[str, Any]) -> tuple[list[RunRecipe], dict[str, Any], Any]:
    """What is run for each decision and for an escalation, a batch's own options, and those that every run takes."""
    given, own = dict(options), _Asked.__annotations__.keys() - Options.__annotations__.keys()
    own -= protocol.options.model_fields.keys()
    asked = {name: value for name in own if (value := given.pop(name, None)) is not None}
    if isinstance(weights := asked.get("weights"), str | Path):
        asked["weights"] = weights = validate(Weights, read_document(Path(weights)), str(weights))
    threshold = weights.threshold if weights else None
    if asked.pop("escalate", False):
        if threshold is None or "escalate_below" in asked:
            raise InputError("--escalate needs --weights from `compare --learn --max-error`, and no --escalate-below.")
        asked["escalate_below"] = min(threshold, 1)
    _check(protocol, asked)
    asked["consent"] = given.get(CONSENT) is True
    protocols = [protocol, *[COUNCIL] * ("escalate_below" in asked)]
    seed, rotation = None if given.get("seed") is None else str(given["seed"]), given.get("rotation")
    stages = zip(protocols, take_options(protocols, given), (asked.get("samples", 1), 1), strict=False)
    recipes = [RunRecipe(*stage, seed, rotation) for stage in stages]
    if protocol is POLL and dict(recipes[0].options)["stop_early"]:
        terms = {"weights": weights, "threshold": asked.get("escalate_below", threshold)}
        recipes[0] = replace(
            recipes[0], options=EarlyStop(stop_early=True, samples=recipes[0].samples, **terms), samples=1
        )
    return recipes, asked, given


def _check(protocol: AnyProtocol, asked: Mapping[str, Any]) -> None:
    if not protocol.takes_decision:
        raise InputError(f"A batch's protocol takes a decision, and a {protocol.name} does not.")
    if protocol.name != POLL.name and (stray := sorted(asked.keys() & {"weights", "escalate_below"})):
        raise InputError(f"--{stray[-1].replace('_', '-')} belongs to --protocol poll, and this is a {protocol.name}.")
    if asked.get("cluster") and installed().get(protocol.name) is not protocol:
        raise InputError(f"--cluster: workers find a protocol by its name, so {protocol.name} must be installed.")
    if asked.get("detach") and not (asked.get("cluster") and "escalate_below" not in asked):
        raise InputError(
            "--detach needs --cluster, and cannot go with --escalate-below, which acts between two stages."
        )
    if asked.get("cluster") and asked.get("provider_batch"):
        raise InputError("--provider-batch only waits for the providers, so it needs no --cluster. Choose one.")
    if min(asked.get("samples", 1), asked.get("concurrency", 1), asked.get("limit", 1)) < 1:
        raise InputError("--samples, --concurrency and --limit count from 1.")
    if asked.get("score", "exact") not in get_args(Method) or ("judge" in asked and asked.get("score") != "judge"):
        raise InputError("--score is exact, number or judge, and --judge goes with the last.")
    if not 0 <= asked.get("escalate_below", 0) <= 1:
        raise InputError("--escalate-below takes a probability from 0 to 1.")


def configs_of(asked: Mapping[str, Any], options: Options) -> dict[str, ConfigLike | None]:
    """By each panel's name."""
    if isinstance(named := asked.get("panels"), Mapping) and named:
        return dict(named)
    listed = list(named or [options.get("config")])
    names = [Path(each).stem if isinstance(each, str | Path) else "default" for each in listed]
    return dict(zip(names if len(set(names)) == len(names) else map(str, listed), listed, strict=True))


def settings_of(
    asked: Mapping[str, Any],
    configs: Sequence[Config],
    recipes: Sequence[RunRecipe],
    *,
    is_own_table: bool,
    **more: Any,
) -> BatchSettings:
    # One budget holds for the whole batch: the tightest that any of its configs sets.
    limits = {
        name: [getattr(config, name) for config in configs] for name in ("max_cost", "max_tokens", "max_parallel")
    }
    caps = Config(
        **{name: min((each for each in given if each is not None), default=None) for name, given in limits.items()}
    )
    weights = asked.get("weights")
    more["escalate"] = (asked["escalate_below"], recipes[1]) if recipes[1:] else None
    more["pooled"] = recipes[0].protocol is POLL and bool(
        weights or recipes[1:] or is_own_table or asked.get("pool_samples")
    )
    more["votes_each"] = asked.get("samples", 1)
    at_once = PROVIDER_BATCH_CONCURRENCY if asked.get("provider_batch") else CONCURRENCY
    plain = asked.keys() & {"keep_going", "provider_batch", "detach", "on_progress", "consent", "score"}
    more |= {name: asked[name] for name in plain}
    return BatchSettings(caps=caps, concurrency=asked.get("concurrency", at_once), weights=weights, **more)
