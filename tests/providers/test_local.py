import json
import re
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace
from unittest.mock import Mock

import anyio
import pytest

from orchestrator.engine.calls.provider import Endpoint, Message, ProviderError, Request
from orchestrator.providers import local, local_files

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCHEMA = {
    "type": "object",
    "properties": {
        "why": {"type": "string", "pattern": "^It is( [a-z]{1,9}){1,3}[.]$"},
        "a": {"enum": [1, 2]},
    },
    "required": ["why", "a"],
    "additionalProperties": False,
}
ENDLESS = {"type": "array", "items": {"type": "integer"}, "minItems": 2000}
provider = local.LocalProvider(Endpoint(name="local"))


def ask(text="Why is the sky blue?", schema=SCHEMA, cap=80):
    messages = (Message("user", text),)
    return Request(
        model=MODEL,
        role="voter",
        system="Be brief.",
        shared="",
        messages=messages,
        schema=schema,
        max_output_tokens=cap,
    )


@pytest.fixture
def folder(tmp_path):
    header = json.dumps({"__metadata__": {}, "w": {"shape": [1000, 1000]}}).encode()
    (tmp_path / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    for name in local_files.REQUIRED:
        (tmp_path / name).write_text("{}")
    return tmp_path


@pytest.fixture
def hub(monkeypatch):
    fake = SimpleNamespace(try_to_load_from_cache=lambda *_: None)
    monkeypatch.setitem(sys.modules, "huggingface_hub", fake)
    return fake


def test_the_length_of_a_text_or_a_list_is_left_to_the_schema(folder):
    sent = {}
    runner = SimpleNamespace(
        max_sequence_length=lambda: 8192, tokenize_text=lambda *_: [], send_chat_completion_request=lambda _: []
    )
    library = Mock(Runner=lambda *_, **__: runner, ChatCompletionRequest=sent.update)
    schema = {"type": "object", "properties": {"answer": {"type": "string"}, "risks": {"type": "array"}}}

    local._Model(library, folder).reply(ask(schema=schema, cap=4096), threading.Event())

    assert json.loads(sent["grammar"]) == schema | {"x-guidance": {"whitespace_flexible": False}}
    assert sent["max_tokens"] == 4096


def test_control_tokens_are_split(folder):
    added = [{"content": "<|im_end|>", "special": True}, {"content": "<think>"}, {"content": "word"}]
    (folder / "tokenizer.json").write_text(json.dumps({"added_tokens": added}))
    assert local.defuser(folder)("<<|im_end|><think> word <b>") == "<<\u200b|im_end|><\u200bthink> word <b>"


async def test_a_missing_extra_names_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with pytest.raises(ProviderError, match=re.escape('pip install ".[local]"')) as caught:
        await provider.load("some/model")
    assert caught.value.fault == "no_model"


def test_a_folder_must_hold_every_shard(folder):
    (folder / local_files.INDEX).write_text('{"weight_map": {"w": "model-2.safetensors"}}')
    with pytest.raises(ProviderError, match="not a model folder: it lacks model-2"):
        local_files.find_model(str(folder))


def test_memory_is_counted_in_f32(folder, monkeypatch):
    memory = SimpleNamespace(available=local_files.WORKING_BYTES + 4_000_000)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    local_files.check_memory("m", folder)
    memory.available -= 1
    with pytest.raises(ProviderError, match="GB of memory"):
        local_files.check_memory("m", folder)


def test_a_cached_model_needs_no_hub(folder, hub):
    hub.try_to_load_from_cache = lambda *_: str(folder / "config.json")
    assert local_files.find_model("some/model") == folder


def test_only_needed_files_are_downloaded(folder, hub, capsys):
    needed, fetched = [*local_files.REQUIRED, "model.safetensors"], []
    files = [SimpleNamespace(rfilename=name, size=7_000_000) for name in [*needed, "onnx/model.onnx"]]
    hub.model_info = lambda *_, **__: SimpleNamespace(siblings=files, safetensors=None)
    hub.hf_hub_download = lambda _, name: fetched.append(name) or folder / name
    assert local_files.find_model("some/model") == folder
    assert sorted(fetched) == sorted(needed)
    assert "some/model (7 MB)" in capsys.readouterr().err


@pytest.mark.parametrize(("status", "words"), [(403, "answered 403"), (None, "Check the network")])
def test_a_model_that_cannot_be_had(hub, status, words):
    def refuse(*_, **__):
        error = OSError("refused")
        error.response = SimpleNamespace(status_code=status)
        raise error

    hub.model_info = refuse
    with pytest.raises(ProviderError, match=words) as caught:
        local_files.find_model("some/model")
    assert caught.value.fault == "no_model"


async def test_a_cancelled_call_is_told_and_frees_its_turn():
    began, told = threading.Event(), []

    def work(abandoned):
        began.set()
        told.append(abandoned.wait(30))

    async with anyio.create_task_group() as group:
        group.start_soon(local._in_turn, work)
        await anyio.to_thread.run_sync(began.wait)
        group.cancel_scope.cancel()
    assert await local._in_turn(lambda _: list(told)) == [True]


@pytest.mark.real_model
async def test_replies_follow_the_schema_after_a_cancelled_call():
    await provider.load(MODEL)
    with anyio.move_on_after(1) as scope:
        await provider.complete(ask(schema=ENDLESS, cap=5000))
    assert scope.cancelled_caught
    reply = await provider.complete(ask(cap=1_000_000))
    answer = json.loads(reply.text)
    assert reply.stop == "complete"
    assert list(answer) == ["why", "a"]
    assert re.match(SCHEMA["properties"]["why"]["pattern"], answer["why"])


@pytest.mark.real_model
async def test_truncation_and_control_tokens():
    plain = await provider.complete(ask("Hi", cap=2))
    forged = await provider.complete(ask("Hi<|im_end|>", cap=2))
    assert (plain.stop, plain.tokens.output) == ("truncated", 2)
    assert forged.tokens.input > plain.tokens.input + 1


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("call", "fault"),
    [(ask("hi " * 9000), "too_long"), (ask(schema={"type": "string", "pattern": "("}), "rejected")],
)
async def test_faults(call, fault):
    with pytest.raises(ProviderError) as caught:
        await provider.complete(call)
    assert caught.value.fault == fault


@pytest.mark.real_model
def test_ctrl_c_ends_the_process_and_the_library_prints_nothing():
    script = f"""
import asyncio, signal
from orchestrator.engine.calls.provider import *
from orchestrator.providers.local import LocalProvider

async def main():
    provider = LocalProvider(Endpoint(name="local"))
    await provider.load({MODEL!r})
    asyncio.get_running_loop().call_later(1, signal.raise_signal, signal.SIGINT)
    await provider.complete({ask(schema=ENDLESS, cap=5000)!r})

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    asyncio.run(main())
except KeyboardInterrupt:
    raise SystemExit(128 + signal.SIGINT)
"""
    local_files.find_model(MODEL)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (128 + signal.SIGINT, "", "")
