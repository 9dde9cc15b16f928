import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from examples.extending.premortem import PREMORTEM
from orchestrator import ScriptedProvider, build_packet, read_decision, run_protocol, verify_run
from tests.lab import ROOT
from tests.loopback import Raw
from tests.replies import good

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


async def test_the_protocol_is_short_and_can_be_audited():
    script = ScriptedProvider({"seer": {"cause": "As Claude, I fear lock waits."}, "guard": {"precaution": "Measure."}})
    packet = build_packet(read_decision(EXAMPLES / "job-queue/decision.yaml"))
    result = await run_protocol(PREMORTEM, packet, models=["fake/a", "fake/b"], providers={"fake": script})

    assert (result.precaution, "Claude" in script.requests[-1].text) == ("Measure.", False)
    checked = await verify_run(result.run_id, protocol=PREMORTEM)
    assert (checked.ok, checked.replayed) == (True, True)
    assert len((EXAMPLES / "extending/premortem.py").read_text().splitlines()) < 60


@pytest.mark.slow
def test_the_plug_in_is_found_once_it_is_installed(lab, tmp_path):
    def chat(method, path, headers, data):
        body = json.loads(data)
        text = json.dumps(good(SimpleNamespace(schema=body["format"], text=body["messages"][-1]["content"])))
        answer = {"message": {"content": text}, "done_reason": "stop", "prompt_eval_count": 9000, "eval_count": 1}
        return Raw(json.dumps(answer), "application/json")

    source = shutil.copytree(EXAMPLES / "extending/plugin", tmp_path / "plugin")
    subprocess.run([sys.executable, "-m", "build", "-nw"], cwd=source, check=True, capture_output=True)
    lab.other = chat
    config = lab.write("c.json", {"providers": {"ollama-native": {"base_url": lab.url("anthropic")}}})
    command = ["run", EXAMPLES / "job-queue/decision.yaml", "-m", "ollama-native/big", "--config", config, "--json"]
    environment = os.environ | {"PYTHONPATH": str(next(source.glob("dist/*.whl")))}
    ran = subprocess.run(
        [sys.executable, "-m", "orchestrator", *command], env=environment, capture_output=True, check=True
    )
    assert json.loads(ran.stdout)["usage"]["output_tokens"] == 6
