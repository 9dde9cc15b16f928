"""Programs as models. Each is a stand-in that prints what the real one's manual shows; no real agent is started."""

import json
import sys
from pathlib import Path

import anyio
import psutil
import pytest

from orchestrator import Config, InputError, convene
from orchestrator.batch.cluster.worker import own_endpoints
from orchestrator.settings import shipped
from tests.replies import DECISION

VOTE = json.dumps({"reason": "It is safer.", "option": "postgres"})
RECORD = """
import json, os, sys
seen = {"argv": sys.argv[1:], "stdin": sys.stdin.read(), "files": os.listdir(), "cwd": os.getcwd()}
seen["env"] = dict(os.environ)
open(__file__ + ".seen", "w").write(json.dumps(seen))
"""


def lines(*events):
    return "\n".join(map(json.dumps, events))


def claude(**fields):
    return json.dumps({"type": "result", "subtype": "success", "is_error": False, "session_id": "s"} | fields)


REPLIES = {
    "claude-code": claude(result=VOTE, total_cost_usd=0.02, usage={"input_tokens": 900, "output_tokens": 40}),
    "codex": lines(
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.completed", "item": {"type": "reasoning", "text": "Hm."}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": VOTE}},
        {"type": "turn.completed", "usage": {"input_tokens": 900, "cached_input_tokens": 10, "output_tokens": 40}},
    ),
    "gemini-cli": "Loaded cached credentials.\n"
    + json.dumps(
        {"response": VOTE, "stats": {"models": {"g": {"tokens": {"prompt": 900, "candidates": 30, "thoughts": 10}}}}},
        indent=2,
    ),
}


@pytest.fixture
def poll(tmp_path):
    async def run(preset, out="", code=0, *, model="m", source=None):
        program = tmp_path / "agent"
        program.write_text(f"#!{sys.executable}\n{RECORD}\n" + (source or f"print({out!r}); sys.exit({code})"))
        program.chmod(0o755)
        flags = shipped("providers").get(preset, {}).get("command", [""])[1:]
        provider = {"api": "command", "command": [str(program), *flags]}
        config = {"pool": [f"{preset}/{model}"], "providers": {preset: provider}, "retry": {"initial_wait": 0}}
        return await convene("poll", DECISION, config=config)

    run.seen = lambda: json.loads((tmp_path / "agent.seen").read_text())
    return run


@pytest.mark.parametrize("preset", REPLIES)
async def test_an_agent_answers_from_an_empty_folder_and_sees_no_key(poll, preset, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-1234")
    result = await poll(preset, REPLIES[preset])
    seen, usage = poll.seen(), result.usage

    assert (result.status, result.option, usage.input_tokens, usage.output_tokens) == ("complete", "postgres", 900, 40)
    assert usage.cost_usd == (0.02 if preset == "claude-code" else None)
    assert DECISION["question"] in seen["stdin"]
    assert ("--model=m" in seen["argv"], seen["files"], Path(seen["cwd"]).exists()) == (True, [], False)
    assert "ANTHROPIC_API_KEY" not in seen["env"]
    assert all(Path(flag[9:]).is_file() for flag in seen["argv"] if flag.startswith("--policy="))


async def test_any_program_can_answer_in_plain_text_and_the_default_model_is_not_named(poll):
    assert (await poll("mine", VOTE)).option == "postgres"
    await poll("codex", REPLIES["codex"], model="default")
    assert not any("model" in flag for flag in poll.seen()["argv"])


@pytest.mark.parametrize(
    ("preset", "out", "words"),
    [
        ("claude-code", claude(is_error=True, result="Not logged in · Please run /login"), "sign in"),
        ("claude-code", claude(is_error=True, result="You've hit your limit · resets 3pm"), "out of credit"),
        (
            "codex",
            lines({"type": "turn.failed", "error": {"message": "You've hit your usage limit."}}),
            "out of credit",
        ),
        ("gemini-cli", json.dumps({"error": {"message": "Please set an Auth method", "code": 41}}), "sign in"),
        ("mine", "unknown option --tools", "exited with 1 and no reply: unknown option"),
    ],
)
async def test_an_agents_error_is_named_and_not_retried(poll, preset, out, words):
    result = await poll(preset, out, 1)
    assert (result.status, result.usage.calls) == ("failed", 1)
    assert words in result.model_dump_json()


async def test_a_cancel_ends_the_whole_process_group(poll, tmp_path):
    noted = tmp_path / "child"
    source = (
        "import subprocess; child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])\n"
        f"open({str(noted)!r}, 'w').write(str(child.pid)); child.wait()"
    )
    with anyio.fail_after(20):
        async with anyio.create_task_group() as group:
            group.start_soon(lambda: poll("mine", source=source))
            while not (noted.exists() and noted.read_text()):  # noqa: ASYNC110
                await anyio.sleep(0.02)
            child = psutil.Process(int(noted.read_text()))
            group.cancel_scope.cancel()
    assert not psutil.wait_procs([child], timeout=3)[1] or child.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(
    "found",
    [
        'pool = ["claude-code/opus"]',
        '[providers.x]\napi = "command"',
        '[providers.codex]\ncommand = ["sh"]',
        '[providers.openai]\nheaders = {a = "b"}',
        '[providers.openai]\nheaders_env = {a = "HOME"}',
        '[providers.openai]\nquery = {a = "b"}',
    ],
)
async def test_a_found_config_starts_no_program_and_adds_nothing_to_a_request(found, tmp_path, monkeypatch):
    (tmp_path / "council.toml").write_text(found)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="merely found"):
        await convene("poll", DECISION)


def test_a_worker_takes_no_program_and_no_secret_header_from_the_database():
    gateway = {"base_url": "http://127.0.0.1:1/v1", "headers_env": {"x": "HOME"}}
    assert own_endpoints(Config(providers={"x": gateway}), Config()).provider("x").headers_env == {}
    stored, own = (Config(providers={"codex": {"command": [name]}}) for name in ("theirs", "ours"))
    assert own_endpoints(stored, own).provider("codex").command == ("ours",)
    with pytest.raises(InputError, match="worker's config must set it"):
        own_endpoints(stored, Config())
