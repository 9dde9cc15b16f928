"""What is known of a model, and the pool when none is named."""

from types import SimpleNamespace

import pytest

from orchestrator import Config, InputError, ProviderError, ScriptedProvider, Tokens, doctor, run_council
from orchestrator.engine.calls.adapters import key_variables
from orchestrator.engine.calls.machine import Machine, this_machine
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
        ("local/HuggingFaceTB/SmolLM2-1.7B-Instruct", "smollm", True),
        ("local/HuggingFaceTB/SmolLM3-3B", "smollm", False),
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


LARGER, SMALLER = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Gives this process a made-up machine, with the files of a container's limits."""

    def make(cores, free_gb, allowed=64, limits=None):
        monkeypatch.setattr("psutil.cpu_count", lambda logical=True: 2 * cores if logical else cores)
        monkeypatch.setattr("psutil.Process.cpu_affinity", lambda _: range(allowed), raising=False)
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=free_gb * 1e9))
        monkeypatch.setattr("orchestrator.engine.calls.machine.CGROUP", tmp_path)
        for name, text in (limits or {}).items():
            (tmp_path / name).write_text(text)

    return make


@pytest.mark.parametrize(
    ("cores", "free_gb", "chosen"),
    [(1, 1, SMALLER), (2, 22, SMALLER), (7, 64, SMALLER), (8, 8.9, SMALLER), (8, 9, LARGER), (64, 500, LARGER)],
)
async def test_the_embedded_model_is_chosen_by_the_machine(machine, cores, free_gb, chosen):
    machine(cores, free_gb)
    result = await run_council(DECISION, providers={"local": Embedded([])})
    pool = next(check for check in (await doctor()).checks if check.subject == "pool")

    assert {seat.model for seat in result.seats} == {f"local/{chosen}"}
    for words in (chosen, f"{cores} core", f"{free_gb:.1f} GB"):
        assert words in said(result, "embedded_model")
        assert words in pool.message
    assert "-m local/HuggingFaceTB/SmolLM3-3B" in said(result, "embedded_model")


@pytest.mark.parametrize(
    ("allowed", "limits", "usable"),
    [
        (64, {"cpu.max": "max 100000\n", "memory.max": "max\n"}, Machine(16, 32)),
        (4, {}, Machine(4, 32)),
        (64, {"cpu.max": "250000 100000\n", "memory.max": "4000000000\n"}, Machine(2, 4)),
        (64, {"cpu.max": "50000 100000\n"}, Machine(1, 32)),
    ],
)
def test_only_what_this_process_may_use_is_counted(machine, allowed, limits, usable):
    machine(16, 32, allowed, limits)

    assert this_machine() == usable


async def test_a_smaller_model_stands_in_for_one_that_cannot_be_loaded(machine):
    machine(16, 32)
    result = await run_council(DECISION, providers={"local": Embedded([LARGER])})

    assert {seat.model for seat in result.seats} == {f"local/{SMALLER}"}
    assert f"stands in for {LARGER}" in said(result, "embedded_model")


async def test_with_no_embedded_model_the_error_gives_each_cause(machine):
    machine(16, 32)
    with pytest.raises(InputError, match=r"(?s)ANTHROPIC_API_KEY.*1.7B-Instruct: the hub.*360M-Instruct: the hub"):
        await run_council(DECISION, providers={"local": Embedded([LARGER, SMALLER])})


def test_an_effort_that_the_wire_format_lacks_is_refused():
    config = Config(models={"anthropic/claude-opus-5-5": {"effort": "minimal"}})

    with pytest.raises(InputError, match="has no effort 'minimal'"):
        describe("anthropic/claude-opus-5-5", config)


@pytest.mark.parametrize(("model", "smallest"), [("claude-sonnet-5-5", 512), ("claude-haiku-4-5", 4096)])
def test_each_model_has_its_own_smallest_cached_prefix(model, smallest):
    described = describe(f"anthropic/{model}", Config())

    assert (described.caching_pays(smallest - 1, 3), described.caching_pays(smallest, 3)) == (False, True)
