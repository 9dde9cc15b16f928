"""The pool to use when none is named: the providers whose keys are set, else the embedded model."""

from itertools import zip_longest

from ...errors import InputError
from ...settings import Config, shipped
from ..results import Disclosure
from .adapters import Adapters, read_key
from .machine import Machine, this_machine
from .models import describe
from .provider import LoadsModels, ProviderError


def _default_lines(config: Config) -> list[list[str]]:
    """For each line of models at a provider whose key is set, those with a known price, best first."""
    keyed = {name: each for name in shipped("providers") if read_key((each := config.provider(name)).api_key_env)}
    joining = {name: each for name, each in keyed.items() if each.default_models and not each.default_if_alone}
    by_provider = [
        [[f"{name}/{model}" for model in line] for line in provider.default_models]
        for name, provider in (joining or keyed).items()
    ]
    # Providers alternate, so that neighbouring seats go to different families.
    lines = (line or [] for rank in zip_longest(*by_provider) for line in rank)
    return [priced for line in lines if (priced := [name for name in line if describe(name, config).price])]


def keyed_pool(config: Config) -> tuple[str, ...]:
    return tuple(line[0] for line in _default_lines(config))


def embedded_models(machine: Machine) -> list[str]:
    """The embedded models that suit a machine, best first. The last one has no minimum, so there is always one."""
    return [
        entry["model"]
        for entry in shipped("models")["embedded"]
        if machine.cores >= entry.get("cores", 0) and machine.free_gb >= entry.get("free_gb", 0)
    ]


async def with_pool(config: Config, adapters: Adapters, *, embed: bool, load: bool) -> tuple[Config, list[Disclosure]]:
    """Fill in the config's pool. Without `load`, the embedded model is named but not fetched."""
    if config.pool:
        return config, []
    if lines := _default_lines(config):
        fallbacks = config.fallbacks or tuple(name for line in lines for name in line[1:])
        return config.model_copy(update={"pool": tuple(line[0] for line in lines), "fallbacks": fallbacks}), []
    machine = this_machine()
    candidates = embedded_models(machine)
    if not embed:
        raise InputError(
            "No model is configured and no provider's key is set. Set a key such as ANTHROPIC_API_KEY, "
            f"or name a model with -m. To use the embedded one, pass -m local/{candidates[0]}."
        )
    passed_over: list[str] = []
    for candidate in candidates:
        try:
            if load and isinstance(local := adapters.get("local"), LoadsModels):
                await local.load(candidate)
        except ProviderError as error:
            passed_over.append(f"{candidate}: {error}")
            continue
        why = f"It was chosen for this machine's {machine}."
        if passed_over:
            why = f"It stands in for {', '.join(candidates[: len(passed_over)])}, which could not be loaded."
        message = f"No key or pool was found, so the embedded model {candidate} sits in every seat."
        better = f"For better answers, set a key, or pass -m {shipped('models')['better']}, which is much slower."
        notice = Disclosure(code="embedded_model", message=f"{message} {why} {better}")
        return config.model_copy(update={"pool": (f"local/{candidate}",)}), [notice]
    raise InputError(
        "No provider's key is set, and no embedded model could be had. Set a key such as ANTHROPIC_API_KEY, "
        "or cure one of these:\n" + "\n".join(passed_over)
    )
