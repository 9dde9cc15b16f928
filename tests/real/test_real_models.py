"""Whole runs on real models. The small ones exercise the machinery; nothing here judges their opinions."""

import json
import os
import sys
from contextlib import aclosing

import anyio
import pytest

from examples.extending.plugin.council_ollama import OllamaNative
from examples.extending.plugin.premortem import PREMORTEM
from orchestrator import (
    Config,
    Endpoint,
    convene,
    refute,
    run_batch,
    run_council,
    run_panel,
)
from orchestrator.engine.calls.pools import keyed_pool
from orchestrator.settings import shipped
from tests.lab import ROOT, SHARED, codes, rows_of
from tests.trees import project

EXAMPLE = ROOT / "examples/job-queue/decision.yaml"
EMBEDDED = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
SMALLEST = "local/HuggingFaceTB/SmolLM2-135M-Instruct"


def assert_full_council(result):
    assert (result.status, result.mode, len(result.opinions), len(result.reviews)) == ("complete", "standard", 3, 2)
    assert len(result.recommendation.split()) >= 8
    assert result.usage.output_tokens > 100


@pytest.mark.real_model
async def test_a_council_on_the_embedded_model():
    result = await run_council(EXAMPLE, models=[EMBEDDED])

    assert_full_council(result)
    assert "small_model" in codes(result)


@pytest.mark.real_model
@pytest.mark.skipif("COUNCIL_TEST_OLLAMA_URL" not in os.environ, reason="needs Ollama: source .ci/ollama")
async def test_a_council_on_ollama():
    provider = {"base_url": os.environ["COUNCIL_TEST_OLLAMA_URL"], "extra_body": {"temperature": 0.3}}
    result = await run_council(EXAMPLE, models=["ollama/smollm2-360m"], config={"providers": {"ollama": provider}})

    assert_full_council(result)
    assert result.usage.cost_usd == 0


@pytest.mark.real_model
@pytest.mark.skipif("COUNCIL_TEST_OLLAMA_URL" not in os.environ, reason="needs Ollama: source .ci/ollama")
async def test_the_example_protocol_through_the_example_plug_in():
    endpoint = Endpoint(name="native", base_url=os.environ["COUNCIL_TEST_OLLAMA_URL"].removesuffix("/v1"))
    async with aclosing(OllamaNative(endpoint)) as native:
        result = await convene(PREMORTEM, EXAMPLE, models=["native/smollm2-360m"], providers={"native": native})

    assert (result.status, len(result.causes), bool(result.precaution)) == ("complete", 3, True)


@pytest.mark.real_model
@pytest.mark.parametrize(("source", "stance"), [("example", "evaluative"), ("adr", "adversarial")])
async def test_a_panel_on_the_embedded_model(source, stance):
    decision = EXAMPLE
    if source == "adr":
        if not SHARED.is_dir():
            pytest.skip("needs the shared data")
        decision = json.loads(min((SHARED / "data/adr/decisions.jsonl").read_text().splitlines(), key=len))
    result = await run_panel(
        decision, decision_domain="design", stance=stance, consent_confirmed=True, models=[SMALLEST]
    )

    assert (result.status, len(result.axes), len(result.examinations)) == ("complete", 3, 6)
    assert all(len(axis.reason.split()) >= 8 for axis in result.axes)


@pytest.mark.real_model
async def test_a_refutation_of_ruffs_findings_on_the_embedded_model(tmp_path):
    repo, log = project(tmp_path / "repo", {"jobs.py": "def go():\n    return missing\n"}), tmp_path / "ruff.sarif"
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--output-format=sarif", "-o", log, repo]
    await anyio.run_process(command, check=False)
    for findings in (log, None):
        result = await refute(findings, repo=repo, task="T", evidence_dir=tmp_path, models=[SMALLEST], tier="S")

        assert (result.status, result.gate.passed) == ("complete", True)
        assert result.findings
        assert all(finding.votes or finding.outcome == "untested" for finding in result.findings)


@pytest.mark.real_model
@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared data")
async def test_part_of_a_real_batch_on_the_embedded_model(tmp_path):
    listed = rows_of(SHARED / "data/reasoning/decisions.jsonl")[:4]
    result = await run_batch(listed, out=tmp_path / "out.csv", protocol="poll", models=[SMALLEST])

    assert (result.status, result.complete, result.scored) == ("finished", 4, 4)


@pytest.mark.live
@pytest.mark.parametrize("name", [name for name, preset in shipped("providers").items() if "api_key_env" in preset])
async def test_a_council_on_a_live_api(name):
    pool = [model for model in keyed_pool(Config()) if model.startswith(f"{name}/")]
    if not pool:
        pytest.skip(f"no key for {name}")
    result = await run_council(EXAMPLE, models=pool[:1], max_cost=2)

    assert_full_council(result)
    assert result.usage.cost_usd > 0


@pytest.mark.real_model
def test_the_example_notebook():
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples/study/study.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=ROOT / "examples/study", timeout=1200)
    plan, study, arms, debate = (cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code")
    assert plan["text/plain"].endswith(", 0.0)")
    assert all(name in study["text/html"] and name in arms["text/plain"] for name in ("single", "poll", "debate"))
    assert "q2" in debate["text/plain"]


@pytest.mark.real_model
async def test_a_draft_on_the_embedded_model():
    document = {"text": "Customers need a copy of each invoice. We will send invoices by email."}
    result = await convene("draft", document=document, models=[SMALLEST])
    assert (result.status, len(result.decision["options"]), len(result.decision["evidence"])) == ("complete", 2, 1)
