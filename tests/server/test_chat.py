"""The council as a model, through the real openai SDK and the `llm` command."""

import json
import os
import subprocess
import threading
import time

import openai
import pytest

from tests.lab import POOL, priced
from tests.loopback import Error
from tests.replies import by_role, role_of

ASK = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Which store?"}]},
]
ANSWER = "Move the invoices to a database."
TOKEN = "made-up-token"


@pytest.fixture
def client_of():
    def connect(server, **options):
        return openai.OpenAI(**{"base_url": f"{server.url}/v1", "api_key": TOKEN, "http_client": http} | options)

    with openai.DefaultHttpxClient(trust_env=False) as http:
        yield connect


@pytest.mark.slow
def test_it_answers_as_a_model_and_refuses_in_openais_shape(lab, serve, client_of):
    server = serve("--token", TOKEN, chat_models={"pair": {"protocol": "poll", "pool": POOL[:2]}})
    client = client_of(server)
    ask = client.chat.completions.create
    assert [model.id for model in client.models.list()] == ["council", "council-lightweight", "mixture", "pair"]

    whole = ask(model="council", messages=ASK, temperature=0.2, max_tokens=5)
    stored = server.client.get(f"/api/runs/{whole.council['run_id']}/result", headers=client.auth_headers).json()
    assert (whole.choices[0].message.content, whole.council["status"], whole.council["confidence"]) == (
        ANSWER,
        "complete",
        "medium",
    )
    assert (whole.usage.prompt_tokens, stored["question"]) == (stored["usage"]["input_tokens"], "Which store?")
    assert all("System:\nBe brief." in call.text for call in lab.calls)

    *chunks, last = ask(model="council", messages=ASK, stream=True, stream_options={"include_usage": True})
    assert ("".join(each.choices[0].delta.content or "" for each in chunks), len(lab.calls)) == (ANSWER, 12)
    assert (last.usage.total_tokens > 0, last.council["run_id"] != whole.council["run_id"]) == (True, True)
    assert [ask(model=name, messages=ASK).choices[0].message.content for name in ("mixture", "pair")] == [
        "It adds up.",
        "42",
    ]

    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]
    for more, words in [
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools"),
        ({"n": 2}, "n above 1"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"messages": image}, "image_url"),
        ({"messages": []}, "messages"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words) as refused:
            ask(**{"model": "council", "messages": ASK} | more)
        assert refused.value.type == "invalid_request_error"
    with pytest.raises(openai.NotFoundError, match="does not exist"):
        ask(model="gpt", messages=ASK)
    with pytest.raises(openai.AuthenticationError, check=lambda error: error.code == "invalid_api_key"):
        client_of(server, api_key="wrong").models.list()

    lab.script = by_role(reviewer=lambda call: Error(400, "No."))
    assert ask(model="council", messages=ASK).choices[0].message.content.startswith("> This answer is degraded.")


@pytest.mark.slow
def test_a_dropped_request_that_is_tried_again_pays_once(lab, serve, client_of):
    go = threading.Event()
    lab.script = lambda call: (role_of(call) == "chair" and go.wait(30) and None) or None
    server = serve()
    with pytest.raises(openai.APITimeoutError):
        client_of(server, timeout=0.7, max_retries=1).chat.completions.create(model="council", messages=ASK)
    go.set()
    run_id = server.ended("last")["run_id"]
    late = client_of(server).chat.completions.create(model="council", messages=ASK)
    assert (late.council["run_id"], len(lab.calls)) == (run_id, 6)


@pytest.mark.slow
def test_the_servers_cap_holds(lab, serve, client_of):
    with pytest.raises(openai.APIStatusError, match="cap of") as refused:
        client_of(serve("--max-cost", 0.001, models=priced())).chat.completions.create(model="council", messages=ASK)
    assert (refused.value.status_code, lab.calls) == (402, [])


@pytest.mark.slow
def test_a_stream_is_kept_alive_through_a_long_run(lab, serve):
    lab.script = by_role(chair=lambda call: time.sleep(5.5))
    assert (
        ": keep-alive"
        in serve().client.post("/v1/chat/completions", json={"model": "council", "messages": ASK, "stream": True}).text
    )


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--no-stream"]])
def test_the_llm_command_talks_to_it(serve, tmp_path, flags):
    if not (program := os.environ.get("COUNCIL_TEST_LLM")):
        (pytest.fail if os.environ.get("COUNCIL_TEST_ALL") else pytest.skip)("needs the llm command")
    model = {"model_id": "council", "model_name": "council", "api_base": f"{serve().url}/v1"}
    (tmp_path / "extra-openai-models.yaml").write_text(json.dumps([model]))
    environment = os.environ | {"LLM_USER_PATH": str(tmp_path), "NO_PROXY": "127.0.0.1"}
    done = subprocess.run(
        [program, "-m", "council", *flags, "Which store?"],
        env=environment,
        input="",
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.strip() == ANSWER, done.stderr
