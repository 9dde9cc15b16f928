"""The pool to use when none is named: the providers whose keys are set, else the embedded model."""

from itertools import zip_longest

from ...errors import InputError
from ...settings import Config, shipped
from ..results import Disclosure
from .adapters import Adapters, read_key
from .models import describe
from .provider import LoadsModels, ProviderError


def keyed_pool(config: Config) -> tuple[str, ...]:
    by_provider = []
    for name in shipped("providers"):
        provider = config.provider(name)
        if read_key(provider.api_key_env):
            lines = ([f"{name}/{model}" for model in line] for line in provider.default_models)
            by_provider.append([next((m for m in line if describe(m, config).price), None) for line in lines])
    # Providers alternate, so that neighbouring seats go to different families.
    return tuple(model for rank in zip_longest(*by_provider) for model in rank if model)


async def with_pool(config: Config, adapters: Adapters, *, embed: bool, load: bool) -> tuple[Config, list[Disclosure]]:
    """Fill in the config's pool. Without `load`, the first embedded model is named but not fetched."""
    if pool := config.pool or keyed_pool(config):
        return config.model_copy(update={"pool": pool}), []
    candidates = shipped("models")["embedded"]
    if not embed:
        raise InputError(
            "No model is configured and no provider's key is set. Set a key such as ANTHROPIC_API_KEY, "
            f"or name a model with -m. To use the embedded one, pass -m local/{candidates[-1]}."
        )
    passed_over: list[str] = []
    for candidate in candidates:
        try:
            if load and isinstance(local := adapters.get("local"), LoadsModels):
                await local.load(candidate)
        except ProviderError as error:
            passed_over.append(f"{candidate}: {error}")
            continue
        message = f"No key or pool was found, so the embedded model {candidate} sits in every seat."
        if not load:
            message = (
                f"No key or pool was found, so the first of these that can be had will run: {', '.join(candidates)}."
            )
        elif passed_over:
            message += f" It is the first that could be had; not {', '.join(candidates[: len(passed_over)])}."
        notice = Disclosure(code="embedded_model", message=message)
        return config.model_copy(update={"pool": (f"local/{candidate}",)}), [notice]
    raise InputError(
        "No provider's key is set, and no embedded model could be had. Set a key such as ANTHROPIC_API_KEY, "
        "or cure one of these:\n" + "\n".join(passed_over)
    )
