"""The SDKs' own helpers as a second opinion, so that adapter and server do not merely agree with each other."""

from contextlib import aclosing
from dataclasses import replace

import anthropic
import httpx2
import openai
import pytest

from orchestrator.engine.calls.provider import Endpoint
from orchestrator.providers.anthropic import build_body as anthropic_body
from orchestrator.providers.openai import build_body as openai_body
from tests.loopback import ErrorIn200, Loopback, Say
from tests.providers.test_adapters import ADAPTERS, REQUEST

SAY = Say('{"a": "naïve 😀, in several pieces"}', thinking="hm", input_tokens=100, output_tokens=20, cached=60)
CACHED = replace(REQUEST, model="gpt-6-luna", cache=True, effort="low", max_output_tokens=99)
ENDPOINT = Endpoint(name="test", prompt_cache=True)


def options(server, api):
    http = httpx2.AsyncClient(trust_env=False, verify=False)  # Plain HTTP needs no certificates loaded.
    return {"api_key": "key", "base_url": server.url(api), "max_retries": 0, "http_client": http}


async def by_anthropic(server):
    async with (
        anthropic.AsyncAnthropic(**options(server, "anthropic")) as client,
        client.messages.stream(**anthropic_body(ENDPOINT, CACHED)) as stream,
    ):
        message = await stream.get_final_message()
    anthropic.types.Message.model_validate(message.to_dict())
    usage = message.usage
    read = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    return message.content[-1].text, message.stop_reason == "end_turn", read, usage.output_tokens


async def by_openai(server):
    body = openai_body(ENDPOINT, CACHED) | {"stream_options": {"include_usage": True}}
    async with (
        openai.AsyncOpenAI(**options(server, "openai")) as client,
        client.chat.completions.stream(**body) as stream,
    ):
        completion = await stream.get_final_completion()
    openai.types.chat.ChatCompletion.model_validate(completion.to_dict())
    (choice,), usage = completion.choices, completion.usage
    return choice.message.content, choice.finish_reason == "stop", usage.prompt_tokens, usage.completion_tokens


HELPERS = {"anthropic": by_anthropic, "openai": by_openai}


@pytest.mark.parametrize("api", ADAPTERS)
async def test_the_helper_and_the_adapter_send_and_read_the_same(api):
    with Loopback(lambda call: SAY) as server:
        seen = await HELPERS[api](server)
        async with aclosing(ADAPTERS[api](replace(ENDPOINT, base_url=server.url(api)))) as provider:
            reply = await provider.complete(CACHED)
    assert seen == (reply.text, reply.stop == "complete", reply.tokens.input, reply.tokens.output)
    assert seen == (SAY.text, True, 100, 20)
    theirs, ours = server.calls
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    for name in ("authorization", "x-api-key", "anthropic-version", "anthropic-beta", "content-type"):
        assert ours.headers.get(name) == (theirs.headers.get(name) and theirs.headers[name].replace("key", "no-key"))


@pytest.mark.parametrize("api", ADAPTERS)
async def test_the_helper_sees_the_error_in_a_stream(api):
    with (
        Loopback(lambda call: ErrorIn200("Full", type="overloaded_error")) as server,
        pytest.raises((anthropic.APIStatusError, openai.APIError)) as caught,
    ):
        await HELPERS[api](server)
    assert caught.value.type == "overloaded_error"
