"""A cloud's client can stand in for the vendor's: its URL rewriting and its credentials apply to every request."""

import json
from contextlib import aclosing
from itertools import count

import anthropic
import openai

from orchestrator.engine.calls.provider import Endpoint
from orchestrator.providers.anthropic import AnthropicProvider
from orchestrator.providers.openai import OpenAIProvider
from tests.loopback import Call, Loopback, render
from tests.providers.test_adapters import REQUEST


async def ask_twice(adapter, api, **options):
    """The path and the Authorization header of each of two requests."""
    seen = []

    def respond(call):
        seen.append((call.path.partition("?")[0], call.headers["authorization"]))
        return render(call, "fine")

    def other(method, path, headers, data):
        return respond(Call(api, path, {"authorization": headers["authorization"]}, json.loads(data), 0, 0))

    with Loopback(respond) as server:
        server.other = other
        async with aclosing(adapter(Endpoint(name="test", base_url=server.url("anthropic"), **options))) as provider:
            assert [(await provider.complete(REQUEST)).text for _ in range(2)] == ["fine", "fine"]
    return seen


async def test_azure_gets_the_deployment_path_and_a_fresh_token_each_time():
    tokens = (f"token-{number}" for number in count())

    class Azure(OpenAIProvider):
        def create_client(self, *, api_key, base_url, **options):
            return openai.AsyncAzureOpenAI(
                base_url=str(base_url), api_version="1", azure_ad_token_provider=lambda: next(tokens), **options
            )

    (path, token), (next_path, next_token) = await ask_twice(Azure, "openai")
    assert path == next_path == "/deployments/m/chat/completions"
    assert token.startswith("Bearer token-")
    assert next_token != token


async def test_vertex_gets_the_model_in_the_path():
    class Vertex(AnthropicProvider):
        def create_client(self, *, api_key, **options):
            return anthropic.AsyncAnthropicVertex(project_id="p", region="r", access_token="token", **options)

    path = "/projects/p/locations/r/publishers/anthropic/models/m:streamRawPredict"
    assert await ask_twice(Vertex, "anthropic") == [(path, "Bearer token")] * 2


async def test_bedrock_gets_the_model_in_the_path():
    class Bedrock(AnthropicProvider):
        def create_client(self, **options):
            return anthropic.AsyncAnthropicBedrock(aws_region="r", **options)

    seen = await ask_twice(Bedrock, "anthropic", api_key="token", stream=False)
    assert seen == [("/model/m/invoke", "Bearer token")] * 2
