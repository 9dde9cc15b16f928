"""What is known of a model before it is called: its family, size, limits and price."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...errors import InputError
from ...settings import Config, ModelConfig, ProviderConfig, shipped
from ..money import prices
from .provider import Tokens

SMALL_OUTPUT_CAP = 1024
SMALLEST_CACHED_PREFIX = 1024

_PARAMETERS = re.compile(r"(?<![a-z\d.])(?:(\d+(?:\.\d+)?)b|(\d{2,3})m)(?![a-z])")


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    provider: str
    id: str
    via: ProviderConfig
    family: str
    small: bool
    context_window: int | None
    max_output_tokens: int
    effort: str | None
    price: prices.Price | None
    temperature: float | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)

    def cost(self, tokens: Tokens) -> float | None:
        return self.price(tokens) if self.price else None

    def caching_pays(self, prefix_tokens: int, readers: int) -> bool:
        """Whether one cache write and the later reads cost less than sending the prefix to each reader."""
        if not caches(self.via) or readers < 2 or prefix_tokens < _smallest_cached(self.id):
            return False
        if self.price is None:
            return True
        write = self.price(Tokens(input=prefix_tokens, cache_written=prefix_tokens))
        read = self.price(Tokens(input=prefix_tokens, cached=prefix_tokens))
        return write + (readers - 1) * read < readers * self.price(Tokens(input=prefix_tokens))


def caches(provider: ProviderConfig) -> bool:
    return provider.speaks_anthropic if provider.prompt_cache is None else provider.prompt_cache


def _smallest_cached(model_id: str) -> int:
    known = shipped("models")["smallest_cached_prefix"].items()
    return int(next((size for start, size in known if model_id.startswith(start)), SMALLEST_CACHED_PREFIX))


def describe(name: str, config: Config) -> Model:
    provider, _, model_id = name.partition("/")
    via, own = config.provider(provider), config.models.get(name, ModelConfig())
    if via.speaks_anthropic and own.effort in ("none", "minimal"):
        raise InputError(f'models."{name}".effort: the Anthropic format has no effort {own.effort!r}. Use "low".')
    small = is_small(model_id) if own.small is None else own.small
    return Model(
        name=name,
        provider=provider,
        id=model_id,
        via=via,
        family=own.family or family_of(model_id),
        small=small,
        context_window=own.context_window or prices.listed_window(via.price_list, model_id) or _window(model_id),
        max_output_tokens=own.max_output_tokens or (SMALL_OUTPUT_CAP if small else via.max_output_tokens),
        effort=own.effort,
        temperature=own.temperature,
        extra_body=own.extra_body,
        price=prices.configured(own, caches=caches(via))
        or (prices.free if via.free else prices.listed(via.price_list, model_id)),
    )


def family_of(model_id: str) -> str:
    """Infer the family from the model's name, not its provider, since one gateway serves many families."""
    parts = [re.findall(r"[a-z]+\d*", part) for part in reversed(model_id.lower().split("/"))]
    words = [word for part in parts for word in part]
    for word in words:
        for family, signs in shipped("models")["families"].items():
            if word in signs or word.rstrip("0123456789") in signs:
                return str(family)
    return words[0].rstrip("0123456789") if words else model_id


def is_small(model_id: str) -> bool:
    sizes = [float(b) if b else int(m) / 1000 for b, m in _PARAMETERS.findall(model_id.lower())]
    return bool(max(sizes) <= shipped("models")["small_up_to_billions"]) if sizes else "smollm" in model_id.lower()


def _window(model_id: str) -> int | None:
    name = model_id.lower().rpartition("/")[2]
    return next((size for start, size in shipped("models")["context_windows"].items() if name.startswith(start)), None)
