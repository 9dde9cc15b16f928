"""Checking keys, endpoints, model ids and prices. That is free, unless each model is also tried."""

from collections.abc import Callable, Sequence
from contextlib import aclosing
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Unpack

import anyio

from ..engine.calls import faults
from ..engine.calls.adapters import Adapters, key_variables
from ..engine.calls.machine import this_machine
from ..engine.calls.models import Model, describe
from ..engine.calls.pools import embedded_models, keyed_pool
from ..engine.calls.provider import ListsModels, ProviderError, Tokens
from ..engine.money.budget import Spend, price_lines
from ..errors import CouncilError
from ..settings import Config
from ..store import Store
from ..values import Value
from .live_check import most_spent, try_model
from .running import Options, configure

PATIENCE = 15


class Check(Value):
    subject: str
    outcome: Literal["ok", "warning", "fault"]
    message: str
    cure: str = ""


class Diagnosis(Value):
    ok: bool
    checks: tuple[Check, ...]


async def doctor(
    *, live: bool = False, on_cost: Callable[[str], object] | None = None, **options: Unpack[Options]
) -> Diagnosis:
    """Check all that a run under these options needs.

    With `live`, each model gets one tiny call, after `on_cost` has been told what that may cost.
    """
    config = configure(options)
    checks = [await _store(config)]
    names = config.pool or keyed_pool(config)
    if not names:
        machine = this_machine()
        names = (f"local/{embedded_models(machine)[0]}",)
        message = f"No key or pool: the embedded model runs. For this machine's {machine}, that is {names[0]}."
        cure = f"For real decisions, set one of {', '.join(key_variables(config))}, or name a pool."
        checks.append(Check(subject="pool", outcome="warning", message=message, cure=cure))
    models = [describe(name, config) for name in dict.fromkeys(filter(None, [*names, config.chair]))]
    async with aclosing(Adapters(config, options.get("providers"))) as adapters:
        for provider in dict.fromkeys(model.provider for model in models):
            checks += await _provider([model for model in models if model.provider == provider], adapters)
        if live:
            checks += await _live(models, adapters, config, on_cost)
    checks += [_price(model, config) for model in models]
    return Diagnosis(ok=all(check.outcome != "fault" for check in checks), checks=tuple(checks))


async def _live(
    models: Sequence[Model], adapters: Adapters, config: Config, on_cost: Callable[[str], object] | None
) -> list[Check]:
    most = sum(map(most_spent, models), Spend())
    unpriced = ", ".join(model.name for model in models if model.price is None)
    cost = f"One call to each model costs at most ${most.usd:.4f}" + (
        f", and what {unpriced} costs." if unpriced else "."
    )
    if not most.within(config) or (unpriced and config.max_cost is not None):
        return [Check(subject="live", outcome="fault", message=f"{cost} That may pass the cap, so none was made.")]
    if on_cost:
        on_cost(cost)
    tried = [(model, *await try_model(model, adapters)) for model in models]
    return [Check(subject=f"{m.name} live", outcome="ok" if ok else "fault", message=said) for m, ok, said in tried]


async def _store(config: Config) -> Check:
    try:
        async with Store.open(config.store) as store:
            await store.database.write(lambda _: None)
            return Check(subject="store", outcome="ok", message=store.database.name)
    except CouncilError as error:
        return Check(subject="store", outcome="fault", message=str(error))


async def _provider(models: Sequence[Model], adapters: Adapters) -> list[Check]:
    first = models[0]
    if first.via.api == "local":
        return [_local(model) for model in models]
    try:
        adapter = adapters.get(first.provider)
        if not isinstance(adapter, ListsModels):
            return [
                Check(
                    subject=first.provider,
                    outcome="warning",
                    message="Its adapter cannot list models. --live tries them.",
                )
            ]
        with anyio.fail_after(PATIENCE):
            served = await adapter.models()
    except CouncilError as error:
        return [Check(subject=first.provider, outcome="fault", message=str(error))]
    except TimeoutError:
        return [_unreachable(first, "transient", f"no answer within {PATIENCE} s")]
    except ProviderError as error:
        return [_unreachable(first, error.fault, adapters.redact(str(error)))]
    key = f"the key in ${first.via.api_key_env}" if first.via.api_key_env else "no key"
    answers = Check(subject=first.provider, outcome="ok", message=f"It lists {len(served)} models, given {key}.")
    return [answers, *(_served(model, [adapters.redact(name) for name in served]) for model in models)]


def _unreachable(model: Model, fault: str, words: str) -> Check:
    if fault in faults.BANS_PROVIDER or fault == "no_access":
        message = faults.explain("auth" if fault == "no_access" else fault, model, words).message
        return Check(subject=model.provider, outcome="fault", message=message)
    cure = f"Start the server, or check providers.{model.provider}.base_url ({model.via.base_url})."
    if model.via.api == "openai":
        cure += " It usually ends in /v1."
    return Check(subject=model.provider, outcome="fault", message=f"Its models cannot be listed: {words}", cure=cure)


def _served(model: Model, served: Sequence[str]) -> Check:
    # Gemini lists "models/NAME", Ollama "NAME:latest", and Anthropic an alias's dated id.
    plain = [name.removeprefix("models/").removesuffix(":latest") for name in served]
    if model.id in {*served, *plain} or any(name[:-9] == model.id and name[-8:].isdigit() for name in plain):
        return Check(subject=model.name, outcome="ok", message="It is served.")
    near = get_close_matches(model.id, plain, n=5, cutoff=0)
    cure = f"Use one that is, such as: {', '.join(near)}." if near else "Load a model into the server."
    return Check(subject=model.name, outcome="fault", message="It is not among the models served.", cure=cure)


def _local(model: Model) -> Check:
    if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
        cure = 'In a clone, run: pip install ".[local]"'
        return Check(subject=model.name, outcome="fault", message="The extra `local` is not installed.", cure=cure)
    source = "that folder" if Path(model.id).is_dir() else "the Hugging Face cache or hub, which was not checked"
    return Check(subject=model.name, outcome="ok", message=f"It runs in process, from {source}.")


def _price(model: Model, config: Config) -> Check:
    subject = f"{model.name} price"
    if model.price is None:
        return Check(
            subject=subject,
            outcome="warning" if config.max_cost is None else "fault",
            message="It is unknown, so costs cannot be shown or capped.",
            cure=f"Add this to the config, with the real prices:\n{price_lines(model.name)}",
        )
    prices = (1000 * model.price(Tokens(**{side: 1000})) for side in ("input", "output"))
    return Check(subject=subject, outcome="ok", message="${:g} in and ${:g} out, a million tokens.".format(*prices))
