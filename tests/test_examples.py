import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import anyio
import pytest
from mcp import Client, StdioServerParameters

from examples.extending.plugin.premortem import PREMORTEM
from orchestrator import (
    ScriptedProvider,
    convene,
    render,
    run_batch,
    verify_run,
)
from tests.lab import ROOT, decisions, rows_of
from tests.loopback import Raw
from tests.replies import DECISION, good

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "job-queue/decision.yaml"],
        ["run", "refactoring/decision.yaml", "--preset", "complexity-refactoring"],
        ["panel", "api-versioning.md", "--decision-domain", "design", "--consent-confirmed"],
    ],
)
def test_the_decisions(lab, council, monkeypatch, arguments):
    monkeypatch.chdir(EXAMPLES)
    assert council(*arguments, "--config", lab.config_file(), "--json").json["status"] == "complete"


def test_the_spreadsheet(lab, council, tmp_path):
    ran = council(
        "batch", EXAMPLES / "decisions.csv", "--out", tmp_path / "o.csv", "--config", lab.config_file(), "--json"
    )
    assert ran.json["scored"] == 3


def scripted():
    script = ScriptedProvider({"seer": {"cause": "As Claude, I fear lock waits."}, "guard": {"precaution": "Measure."}})
    return script, {"models": ["fake/a", "fake/b"], "providers": {"fake": script}}


async def test_a_protocol_that_is_not_installed_runs_and_can_be_audited():
    script, given = scripted()
    result = await convene(PREMORTEM, EXAMPLES / "job-queue/decision.yaml", seers=4, **given)

    assert (result.precaution, len(script.requests), "Claude" in script.requests[-1].text) == ("Measure.", 5, False)
    checked = await verify_run(result.run_id, protocol=PREMORTEM)
    assert (checked.ok, checked.replayed) == (True, True)
    assert "## Precaution\n\nMeasure.\n\n## Causes" in render(result, protocol=PREMORTEM)


async def test_a_protocol_that_is_not_installed_runs_a_batch(tmp_path):
    script, given = scripted()
    listed = [{"question": "Ship it?", "expected": "Measure."}, {"question": "Wait?", "expected": "Pray."}]
    for _ in range(2):
        result = await run_batch(listed, protocol=PREMORTEM, seers=2, out=tmp_path / "o.csv", **given)

    assert (result.complete, result.correct, len(script.requests)) == (2, 1, 6)
    assert (tmp_path / "o.csv").read_text().startswith("decision_id,panel,sample,status,precaution,question,causes,")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = shutil.copytree(EXAMPLES / "extending/plugin", tmp_path_factory.mktemp("built") / "plugin")
    subprocess.run([sys.executable, "-m", "build", "-nw"], cwd=source, check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


@pytest.mark.slow
async def test_an_installed_protocol_is_on_every_front(wheel, lab, serve, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(wheel))
    lab.script = lambda call: (
        {"cause": "Locks."} if "cause" in call.schema["properties"] else {"precaution": "Measure."}
    )
    command, config = [sys.executable, "-m", "orchestrator"], ["--config", str(lab.config_file())]
    out, own = tmp_path / "o.jsonl", ["--protocol", "premortem", "--seers", "2", *config]

    def calls():
        made, lab.calls[:] = len(lab.calls), []
        return made

    await anyio.run_process([*command, "batch", lab.write_lines("in.jsonl", decisions(2)), "--out", out, *own])
    assert ([row["precaution"] for row in rows_of(out)], calls()) == (["Measure."] * 2, 6)
    assert b"Precaution\nMeasure." in (await anyio.run_process([*command, "run", "--question", "Ship?", *own])).stdout
    assert calls() == 3

    server = serve()
    asked = {"protocol": "premortem", "decision": DECISION, "seers": 4}
    run_id = server.client.post("/api/runs", json=asked).json()["run_id"]
    assert (server.ended(run_id)["answer"], calls()) == ("Measure.", 5)
    assert server.client.post("/api/runs", json=asked | {"seers": 1}).status_code == 422

    assert 'name="premortem.seers" value="3"' in server.client.get("/").text
    form = {"question": "Ship?", "protocol": "premortem", "premortem.seers": "5", "council.mode": "standard"}
    assert "6 calls" in server.client.post("/estimate", data=form).text
    page = server.client.post("/start", data=form).headers["location"]
    server.ended(page.rpartition("/")[2])
    assert ("Measure." in server.client.get(page).text, calls()) == (True, 6)

    started = StdioServerParameters(command=command[0], args=[*command[1:], "mcp", *config], env=dict(os.environ))
    async with Client(started) as client:
        run = (await client.call_tool("start_premortem", {"decision": DECISION, "seers": 2})).structured_content
        status = (await client.call_tool("run_status", {"run_id": run["run_id"]})).structured_content
    assert (status["answer"], calls()) == ("Measure.", 3)


@pytest.mark.slow
def test_an_installed_provider_is_found(wheel, lab):
    def chat(method, path, headers, data):
        body = json.loads(data)
        text = json.dumps(good(SimpleNamespace(schema=body["format"], text=body["messages"][-1]["content"])))
        answer = {"message": {"content": text}, "done_reason": "stop", "prompt_eval_count": 9000, "eval_count": 1}
        return Raw(json.dumps(answer), "application/json")

    lab.other = chat
    config = lab.write("c.json", {"providers": {"ollama-native": {"base_url": lab.url("anthropic")}}})
    command = ["run", EXAMPLES / "job-queue/decision.yaml", "-m", "ollama-native/big", "--config", config, "--json"]
    environment = os.environ | {"PYTHONPATH": str(wheel)}
    ran = subprocess.run(
        [sys.executable, "-m", "orchestrator", *command], env=environment, capture_output=True, check=True
    )
    assert json.loads(ran.stdout)["usage"]["output_tokens"] == 6
