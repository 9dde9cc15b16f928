"""The shipped providers and presets against the SDKs' types and the price list."""

import tomllib
from pathlib import Path
from typing import get_args

import pytest
from anthropic.types import Model
from openai.types import ChatModel

from orchestrator.engine.calls.models import describe
from orchestrator.settings import Config, shipped

CONFIG = Config()
IN_SDK = {"anthropic": get_args(get_args(Model)[0]), "openai": get_args(ChatModel)}
DEFAULTS = [
    f"{name}/{model}"
    for name in shipped("providers")
    for line in CONFIG.provider(name).default_models
    for model in line
]


@pytest.mark.parametrize("name", DEFAULTS)
def test_a_default_model_is_known(name):
    model = describe(name, CONFIG)
    assert model.id in IN_SDK[model.provider] if model.provider in IN_SDK else model.price


@pytest.mark.parametrize("preset", ["frontier", "economy"])
def test_a_presets_models_are_priced(preset):
    table = tomllib.loads((Path(__file__).parents[2] / "configs" / "presets" / f"{preset}.toml").read_text())
    for name in filter(None, [*table["pool"], table.get("chair")]):
        assert describe(name, CONFIG).price, name


def test_openrouter_is_held_to_routes_that_take_the_schema():
    assert CONFIG.provider("openrouter").extra_body == {"provider": {"require_parameters": True}}
