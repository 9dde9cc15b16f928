"""What is known of a model, and the pool when none is named."""

import pytest

from orchestrator import Config, InputError, ProviderError, ScriptedProvider, Tokens, run_council
from orchestrator.engine.calls.adapters import key_variables
from orchestrator.engine.calls.models import describe
from orchestrator.engine.calls.pools import keyed_pool
from orchestrator.settings import shipped
from tests.lab import said
from tests.replies import DECISION, good


@pytest.mark.parametrize(
    ("name", "family", "small"),
    [
        ("openrouter/anthropic/claude-sonnet-5.5", "claude", False),
        ("groq/openai/gpt-oss-120b", "gpt", False),
        ("openai/o3-mini", "gpt", False),
        ("vllm/Qwen/Qwen2.5-7B-Instruct-1M", "qwen", False),
        ("ollama/qwen3:30b-a3b", "qwen", False),
        ("ollama/qwen3:0.6b", "qwen", True),
        ("local/models/SmolLM2-135M-Instruct/main", "smollm", True),
        ("ollama/phi4", "phi", False),
    ],
)
def test_family_and_size_come_from_the_name(name, family, small):
    model = describe(name, Config())

    assert (model.family, model.small) == (family, small)


def test_an_unknown_price_is_none_and_a_local_one_is_zero():
    config = Config(models={"lab/priced": {"input_price": 2, "output_price": 10}})
    names = ["lab/priced", "lab/other", "ollama/x", "openai/gpt-6-luna"]

    costs = [describe(name, config).cost(Tokens(input=1000, output=100)) for name in names]
    assert costs == [pytest.approx(0.003), None, 0, pytest.approx(0.00015)]


def test_the_default_pool_has_priced_models_of_each_provider_with_a_key(monkeypatch):
    assert keyed_pool(Config()) == ()
    for variable in key_variables(Config()):
        monkeypatch.setenv(variable, "x")
    pool = [describe(name, Config()) for name in keyed_pool(Config())]

    assert [model.provider for model in pool[:7]] == list(shipped("providers"))[:7]
    assert all(model.price for model in pool)


class Embedded(ScriptedProvider):
    def __init__(self, missing):
        super().__init__(good)
        self.missing = missing

    async def load(self, model):
        if model in self.missing:
            raise ProviderError("no_model", "the hub refuses it")


@pytest.mark.parametrize("missing", [0, 1])
async def test_the_first_embedded_model_that_can_be_had_is_used_and_named(missing):
    listed = shipped("models")["embedded"]
    result = await run_council(DECISION, providers={"local": Embedded(listed[:missing])})

    assert {seat.model for seat in result.seats} == {f"local/{listed[missing]}"}
    assert listed[missing] in said(result, "embedded_model")


async def test_with_no_embedded_model_the_error_gives_each_cause():
    with pytest.raises(InputError, match=r"(?s)ANTHROPIC_API_KEY.*360M-Instruct: the hub refuses it"):
        await run_council(DECISION, providers={"local": Embedded(shipped("models")["embedded"])})


def test_an_effort_that_the_wire_format_lacks_is_refused():
    config = Config(models={"anthropic/claude-opus-5-5": {"effort": "minimal"}})

    with pytest.raises(InputError, match="has no effort 'minimal'"):
        describe("anthropic/claude-opus-5-5", config)


@pytest.mark.parametrize(("model", "smallest"), [("claude-sonnet-5-5", 512), ("claude-haiku-4-5", 4096)])
def test_each_model_has_its_own_smallest_cached_prefix(model, smallest):
    described = describe(f"anthropic/{model}", Config())

    assert (described.caching_pays(smallest - 1, 3), described.caching_pays(smallest, 3)) == (False, True)
