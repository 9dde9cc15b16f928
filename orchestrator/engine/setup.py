"""The config and the prompts that a run is stored with, and how a resume may amend them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

from ..errors import StoreError
from ..settings import Config, ModelConfig
from ..store import Store
from ..values import canon, digest, sha256
from .calls.models import Model, describe
from .money.bills import bills
from .money.history import History
from .prompts.templates import PRESET_TEXTS, Prompts

# A resume may change only these. The other settings decide the seating and the prompts.
_AMENDABLE = ("providers", "models", "retry", "substitute", "max_cost", "max_tokens", "max_parallel", "tools")
RUNS_TO_LEARN_FROM = 60


class Setup:
    def __init__(self, config: Config, prompts: Prompts, spares: tuple[str, ...] = ()) -> None:
        self.prompts = prompts
        self.spares = spares
        """Models added by a resume. They only substitute."""
        self.history = History()
        """What stored runs say of these models. It shapes estimates, and never a prompt."""
        names = dict.fromkeys([*config.pool, *([config.chair] if config.chair else []), *spares, *config.fallbacks])
        self.models = {name: describe(name, config) for name in names}
        self.config = _pinned(config, self.models)

    @classmethod
    def restore(cls, stored: Mapping[str, Any], amendment: Mapping[str, Any] | None = None) -> Self:
        latest = amendment or stored
        return cls(Config.model_validate(latest["config"]), Prompts(stored), tuple(latest["spares"]))

    async def learn(self, store: Store, protocol: str) -> None:
        with suppress(StoreError, KeyError, TypeError):  # A damaged run must not keep others from starting.
            recent = store.calls(protocol=protocol, latest=RUNS_TO_LEARN_FROM)
            self.history = History.of([calls async for _, journal in recent for calls in bills(journal).values()])

    @cached_property
    def seated(self) -> dict[str, Model]:
        """The models, without those that are only fallbacks."""
        idle = {*self.config.fallbacks} - {*self.config.pool, self.config.chair, *self.spares}
        return {name: model for name, model in self.models.items() if name not in idle}

    @cached_property
    def settings(self) -> dict[str, Any]:
        config = self.config.model_dump(mode="json", exclude_unset=True, exclude={"store", "prompts"})
        return {"config": config, "spares": list(self.spares)}

    @cached_property
    def body(self) -> str:
        return canon(self.settings | self.prompts.stored)

    @cached_property
    def digest(self) -> str:
        return sha256(self.body)

    def fingerprint(self, protocol: str) -> str:
        """A digest of what shapes the models' tasks and answers. Limits, prices and addresses are no part of it."""
        config = self.config.model_dump(mode="json", include={"pool", "chair", "lenses", "members", "reviewers"})
        models = {
            name: [model.family, model.small, model.effort, model.max_output_tokens, model.via.extra_body]
            + [model.temperature, model.extra_body] * (model.temperature is not None or bool(model.extra_body))
            for name, model in self.seated.items()
        }
        return sha256(canon([config, models, self.prompts.used_by(protocol)]))

    def own_wording(self, protocols: Iterable[str], today: "Setup") -> dict[str, str]:
        """Identifies the templates, lenses and rubric that the user chose, in a form that survives an upgrade."""
        used = {name for protocol in protocols for name in today.prompts.protocols[protocol]["templates"]}
        texts: dict[str, Any] = {name: text for name, text in self.prompts.sources.items() if name in used}
        texts |= self.config.model_dump(mode="json", include=set(PRESET_TEXTS))
        chosen = {name: self.prompts.shipped.get(digest(text), digest(text)) for name, text in texts.items()}
        return {name: choice for name, choice in chosen.items() if choice}

    def worded_as(self, earlier: "Setup") -> "Setup":
        """These models and limits, with an earlier setup's prompts, lenses and rubric."""
        texts = {name: getattr(earlier.config, name) for name in PRESET_TEXTS}
        return Setup(self.config.model_copy(update=texts), earlier.prompts, self.spares)

    def amended(self, wanted: Config) -> "Setup":
        changes = {key: getattr(wanted, key) for key in _AMENDABLE if key in wanted.model_fields_set}
        config = _pinned(self.config.model_copy(update=changes), self.models)
        added = [name for name in (*wanted.pool, wanted.chair) if name and name not in self.seated]
        return Setup(config, self.prompts, tuple(dict.fromkeys([*self.spares, *added])))


def _pinned(config: Config, models: Mapping[str, Model]) -> Config:
    """Write down what was inferred from each name, since a later version may infer otherwise."""
    tables = {
        name: config.models.get(name, ModelConfig()).model_copy(update={"family": model.family, "small": model.small})
        for name, model in models.items()
    }
    return config.model_copy(update={"models": config.models | tables})
