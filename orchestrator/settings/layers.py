"""Flags outrank COUNCIL_* variables, then --config, ./council.toml, the user's config and the defaults."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from importlib.resources import files
from pathlib import Path
from typing import Any, TypedDict

import platformdirs

from ..errors import InputError
from ..formats.documents import read_document
from ..formats.validation import validate
from .config import ENDPOINT_KEYS, SIGNED_IN, Config, merge
from .shipped import shipped

Layer = dict[str, Any]

FOUND_CONFIG = Path("council.toml")
VARIABLES = ("pool", "chair", "preset", "store", "prompts", "max_cost", "max_tokens", "max_parallel")

# A ./council.toml may come from a stranger's repository, so it may not run things or redirect keys, prompts or writes.
_TRUSTED_KEYS = ("store", "prompts", "tools", "sandbox", "chat_models")
_TRUSTED_PROVIDER_KEYS = (*ENDPOINT_KEYS, "extra_body")


class Settings(TypedDict, total=False):
    """The keyword options that shape a config. None means not given."""

    config: Config | Mapping[str, Any] | Path | str | None
    preset: str | Sequence[str] | None
    models: Sequence[str] | None
    chair: str | None
    store: Path | str | None
    substitute: bool | None
    max_cost: float | None
    max_tokens: int | None
    max_parallel: int | None


def user_config() -> Path:
    return platformdirs.user_config_path("council") / "config.toml"


def preset_names() -> list[str]:
    found = files("orchestrator.configs.presets").iterdir()
    return sorted(item.name.removesuffix(".toml") for item in found if item.name.endswith(".toml"))


def load_config(settings: Settings, *, use_found: bool = True) -> Config:
    layers = [_preset("general")]
    if user_config().is_file():
        layers += _with_preset(_read(user_config()))
    named = settings.get("config") or os.environ.get("COUNCIL_CONFIG")
    is_named = isinstance(named, str | Path) and Path(named).resolve() == FOUND_CONFIG.resolve()
    found = _distrusted(_read(FOUND_CONFIG)) if use_found and FOUND_CONFIG.is_file() and not is_named else {}
    above = [*_given(named), *_with_preset(_variables()), *_flags(settings)]
    config = validate(Config, reduce(merge, [*layers, *_with_preset(found), *above]), "the config")
    for key in ("pool", "chair", "fallbacks"):
        if found.get(key) and not any(key in layer for layer in above):
            names = [found[key]] if key == "chair" else found[key]
            programs = [name for name in names if config.provider(name.partition("/")[0]).api == "command"]
            _refuse([f"{key} to the program {name}" for name in programs])
    return config


def overlay(config: Config, settings: Settings) -> Config:
    """Apply the explicit settings over a stored run's config. Config files that were not named are ignored."""
    layers = [config.model_dump(exclude_unset=True), *_given(settings.get("config")), *_flags(settings)]
    return validate(Config, reduce(merge, layers), "the config")


def _checked(data: object, where: str) -> Layer:
    return validate(Config, data, where).model_dump(exclude_unset=True)


def _read(path: Path) -> Layer:
    layer = _checked(read_document(path), str(path))
    for key in ("store", "prompts"):
        if layer.get(key) and "://" not in str(layer[key]):
            layer[key] = str(path.absolute().parent / Path(layer[key]).expanduser())
    if folders := layer.get("sandbox", {}).get("read_only"):
        layer["sandbox"]["read_only"] = [path.absolute().parent / folder.expanduser() for folder in folders]
    return layer


def _given(config: Config | Mapping[str, Any] | Path | str | None) -> list[Layer]:
    if config is None:
        return []
    if isinstance(config, Config):
        return _with_preset(config.model_dump(exclude_unset=True))
    return _with_preset(_checked(dict(config), "config") if isinstance(config, Mapping) else _read(Path(config)))


def _distrusted(layer: Layer) -> Layer:
    refused = [key for key in _TRUSTED_KEYS if key in layer]
    for name, provider in layer.get("providers", {}).items():
        refused += [f"providers.{name}.{key}" for key in _TRUSTED_PROVIDER_KEYS if key in provider]
        refused += [f"providers.{name}.api"] * (provider.get("api") in SIGNED_IN)
    refused += [f'models."{name}".extra_body' for name, own in layer.get("models", {}).items() if "extra_body" in own]
    _refuse(refused)
    return layer


def _refuse(refused: Sequence[str]) -> None:
    if refused:
        raise InputError(
            f"./{FOUND_CONFIG} sets {', '.join(refused)}, which a file that was merely found may not. "
            f"If you trust it, pass it with --config {FOUND_CONFIG}."
        )


def _variables() -> Layer:
    layer: Layer = {}
    for key in VARIABLES:
        name = f"COUNCIL_{key.upper()}"
        if value := os.environ.get(name, "").strip():
            layer |= _checked({key: value.split(",") if key == "pool" else value}, f"${name}")
    return layer


def _flags(settings: Settings) -> Iterator[Layer]:
    presets = settings.get("preset") or ()
    yield from map(_preset, [presets] if isinstance(presets, str) else presets)
    given: Layer = {key: settings.get(key) for key in Settings.__annotations__.keys() - {"config", "preset"}}
    models = given.pop("models")
    given["pool"] = [models] if isinstance(models, str) else models or None
    given["store"] = given["store"] and str(given["store"])
    yield _checked({key: value for key, value in given.items() if value is not None}, "the options")


def _preset(name: str) -> Layer:
    if name not in preset_names():
        raise InputError(f"There is no preset {name!r}. Choose one of: {', '.join(preset_names())}.")
    return shipped(f"presets/{name}")


def _with_preset(layer: Layer) -> list[Layer]:
    """The layer, after the preset that it names, so that the layer overrides its preset."""
    name = layer.pop("preset", None)
    return [_preset(name), layer] if name else [layer]
