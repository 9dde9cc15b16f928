"""What tokens cost: by the config, else by the genai-prices list. An unknown price is None, never 0."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from ...settings import ModelConfig
from ..calls.provider import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

Price = Callable[[Tokens], float]

# What Anthropic and OpenAI charge for cached input at most, as shares of the input price.
CACHE_READ = 0.1
CACHE_WRITE = 1.25


def free(_tokens: Tokens) -> float:
    return 0.0


def configured(model: ModelConfig, *, caches: bool) -> Price | None:
    plain, output = model.input_price, model.output_price
    if plain is None or output is None:
        return None
    read, write = model.cache_read_price, model.cache_write_price
    read_price = plain * (CACHE_READ if caches else 1) if read is None else read
    write_price = plain * (CACHE_WRITE if caches else 1) if write is None else write

    def price(tokens: Tokens) -> float:
        uncached = max(0, tokens.input - tokens.cached - tokens.cache_written)
        of_input = uncached * plain + tokens.cached * read_price + tokens.cache_written * write_price
        return (of_input + tokens.output * output) / 1e6

    return price


def listed(price_list: str | None, model: str) -> Price | None:
    if not (found := _look_up(price_list, model)):
        return None
    from genai_prices import Usage

    provider, info = found

    def price(tokens: Tokens) -> float:
        usage = Usage(
            input_tokens=max(tokens.input, tokens.cached + tokens.cache_written),
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_written,
        )
        return float(info.calc_price(usage, provider).total_price)

    return price


def listed_window(price_list: str | None, model: str) -> int | None:
    found = _look_up(price_list, model)
    return found[1].context_window if found else None


@cache
def _look_up(price_list: str | None, model: str) -> "tuple[Provider, ModelInfo] | None":
    if price_list is None:
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(model, None, price_list, None)
    except LookupError:
        return None
