import json
import os
import sys

from mcp import Client, StdioServerParameters

from tests.replies import DECISION
from tests.trees import FINDING, fail, objection, project


async def test_the_real_client_runs_a_council_a_panel_a_refutation_and_a_ledger(lab, tmp_path):
    arguments = [
        "-m",
        "orchestrator",
        "mcp",
        "--config",
        str(lab.config_file()),
        "--root",
        str(project(tmp_path / "repo")),
    ]
    progress = []

    async def note(done, total, message):
        progress.append(done)

    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:

        async def call(name, **given):
            answer = await client.call_tool(name, given, progress_callback=note)
            assert not answer.is_error, answer.content
            return answer.structured_content

        async def finished(name, **given):
            run_id = (await call(name, **given))["run_id"]
            await call("run_status", run_id=run_id)
            return json.loads((await call("run_result", run_id=run_id, format="json"))["result"])

        earlier = await finished("start_council", decision=DECISION)
        revisited = await finished("revisit_run", run_id=earlier["run_id"], evidence=["A lock was added."])
        assert revisited["revisit"]["earlier"]["option"] == "postgres"
        lab.calls.clear()

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {"decision_domain", "stance", "consent_confirmed"} <= tools["start_panel"].input_schema[
            "properties"
        ].keys()
        assert (await call("estimate", decision={"question": "Which?", "options": ["a", "b"]}))["calls"] == 6
        assert ((await finished("start_council", decision=DECISION))["option"], progress[-1]) == ("postgres", 6)

        paused = await finished("start_panel", decision=DECISION, decision_domain="design")
        assert (paused["status"], len(paused["axes"]), lab.of("advocate")) == ("awaiting_consent", 4, [])
        assert (await finished("resume_run", run_id=paused["run_id"], consent_confirmed=True))["confidence"] == "HIGH"

        assert (await finished("start_refutation", task="T", findings=[FINDING]))["findings"][0][
            "outcome"
        ] == "survived"
        refused = await client.call_tool("start_refutation", {"task": "T", "repo": ".."})
        assert (refused.is_error, "outside the server's roots" in refused.content[0].text) == (True, True)

        turn = {"node": "n", "role": "critic", **fail(objection(3))}
        assert (await call("ledger_record", implementation="w", dispatch=turn))["next"] == "writer"
        assert "1. [open]" in (await call("ledger_brief", implementation="w", node="n", role="writer"))["text"]
