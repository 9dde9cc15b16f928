"""From a batch's keyword options to what is run, and on what terms."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from ..batch.plan import RunRecipe
from ..batch.result import Progress
from ..batch.runner import BatchSettings
from ..errors import InputError
from ..formats.documents import read_document
from ..formats.validation import validate
from ..protocols.panel.result import Domain, Stance
from ..protocols.poll.rules import Weights
from ..protocols.registry import PROTOCOLS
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


def parted(protocol: str, options: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """A batch's own options, checked and with their defaults, and those that every run takes."""
    own = BatchOptions.__annotations__.keys() - Options.__annotations__.keys()
    asked = _DEFAULTS | {name: value for name, value in options.items() if name in own and value is not None}
    _check(protocol, asked)
    return asked, {name: value for name, value in options.items() if name not in own}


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


def configs_of(asked: Mapping[str, Any], options: Options) -> dict[str, ConfigLike | None]:
    """By each panel's name."""
    if isinstance(named := asked.get("panels"), Mapping) and named:
        return dict(named)
    listed = list(named or [options.get("config")])
    names = [Path(each).stem if isinstance(each, str | Path) else "default" for each in listed]
    return dict(zip(names if len(set(names)) == len(names) else map(str, listed), listed, strict=True))


def recipe_of(protocol: str, asked: Mapping[str, Any], config: Config, options: Options) -> RunRecipe:
    own: dict[str, Any] = {}
    if protocol == "council":
        skeptics = len(config.tier(asked["tier"])) if asked.get("refute") else 0
        own = {"mode": asked["mode"], "if_warranted": asked.get("if_warranted", False), "skeptics": skeptics}
    elif protocol == "panel":
        own = {name: asked.get(name, False) for name in ("decision_domain", "stance", "inline")}
    seed = None if options.get("seed") is None else str(options["seed"])
    return RunRecipe(PROTOCOLS[protocol], own, asked.get("samples", 1), seed, options.get("rotation"))


def settings_of(asked: Mapping[str, Any], configs: Sequence[Config], options: Options, **more: Any) -> BatchSettings:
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
    councils = recipe_of("council", {**asked, "samples": 1}, configs[0], options)
    return BatchSettings(
        caps=caps,
        concurrency=asked.get(
            "concurrency", PROVIDER_BATCH_CONCURRENCY if asked.get("provider_batch") else CONCURRENCY
        ),
        consent=asked.get("consent_confirmed") is True,
        weights=weights,
        escalate=(asked["escalate_below"], councils) if "escalate_below" in asked else None,
        on_event=options.get("on_event"),
        **{name: asked[name] for name in ("keep_going", "provider_batch", "detach", "on_progress") if name in asked},
        **more,
    )
