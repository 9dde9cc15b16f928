"""The pure halves of the adapters."""

import copy
import json
from dataclasses import replace

import pytest

from orchestrator.engine.calls.provider import Endpoint, Message, ProviderError, Reply, Request, Tokens
from orchestrator.providers import anthropic, openai
from tests.loopback import Call, Say, render

PLAIN = Endpoint(name="test")
CACHING = Endpoint(name="test", prompt_cache=True)
REQUEST = Request(
    model="gpt-6-luna",
    role="red team/1",
    system="Rules",
    shared="Packet",
    messages=(Message("user", "Task"),),
    schema={"type": "object"},
    max_output_tokens=9,
    effort="low",
    cache=True,
)


def test_anthropic_body():
    packet = {"type": "text", "text": "Packet", "cache_control": {"type": "ephemeral"}}
    assert anthropic.build_body(CACHING, REQUEST) == {
        "model": "gpt-6-luna",
        "max_tokens": 9,
        "system": "Rules",
        "messages": [{"role": "user", "content": [packet, {"type": "text", "text": "Task"}]}],
        "output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}, "effort": "low"},
    }


def test_openai_body():
    body = openai.build_body(replace(CACHING, output_cap_field="max_completion_tokens"), REQUEST)
    other_seat = openai.build_body(CACHING, replace(REQUEST, messages=(Message("user", "Other"),)))
    packet = {"type": "text", "text": "Packet", "prompt_cache_breakpoint": {"mode": "explicit"}}
    schema = {"name": "red_team_1", "strict": True, "schema": {"type": "object"}}
    assert body == {
        "model": "gpt-6-luna",
        "max_completion_tokens": 9,
        "messages": [
            {"role": "system", "content": "Rules"},
            {"role": "user", "content": [packet, {"type": "text", "text": "Task"}]},
        ],
        "response_format": {"type": "json_schema", "json_schema": schema},
        "reasoning_effort": "low",
        "prompt_cache_options": {"mode": "explicit"},
        "prompt_cache_key": other_seat["prompt_cache_key"],
    }


def test_no_cache_fields_unless_understood_and_worth_it():
    unpaid = replace(REQUEST, cache=False)
    bodies = [
        anthropic.build_body(PLAIN, REQUEST),
        anthropic.build_body(CACHING, unpaid),
        openai.build_body(PLAIN, REQUEST),
        *(
            openai.build_body(CACHING, replace(REQUEST, model=model))
            for model in ["gpt-5.5", "gpt-5-mini", "gpt-4o", "gpt-35-turbo", "gpt-oss-120b", "o3"]
        ),
    ]
    assert "cache" not in json.dumps(bodies)


@pytest.mark.parametrize("model", ["gpt-5.6", "gpt-5.10-mini", "gpt-6.3-astra"])
def test_the_automatic_breakpoint_is_off_where_it_costs(model):
    body = openai.build_body(CACHING, replace(REQUEST, model=model, cache=False))
    assert body.pop("prompt_cache_options") == {"mode": "explicit"}
    assert "cache" not in json.dumps(body)


def test_structured_output_modes():
    body = openai.build_body(replace(PLAIN, structured_output="json_object"), REQUEST)
    assert body["response_format"] == {"type": "json_object"}
    assert "JSON" in body["messages"][0]["content"]
    free = replace(PLAIN, structured_output="none")
    assert "response_format" not in openai.build_body(free, REQUEST)
    assert anthropic.build_body(free, REQUEST)["output_config"] == {"effort": "low"}


def test_extra_body_adds_and_removes_without_losing_the_schema():
    endpoint = replace(PLAIN, extra_body={"output_config": {"effort": None}, "speed": "fast"})
    body = anthropic.build_body(endpoint, REQUEST)
    assert (list(body["output_config"]), body["speed"]) == (["format"], "fast")


@pytest.mark.parametrize("module", [anthropic, openai])
def test_no_turn_is_blank(module):
    turns = (Message("user", "Task"), Message("assistant", " "), Message("user", "Again"))
    assert module.build_body(PLAIN, replace(REQUEST, messages=turns))["messages"][-2]["content"] == "(empty)"


@pytest.mark.parametrize(
    ("url", "store"),
    [
        ("https://api.openai.com/v1/", False),
        ("https://eu.api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", None),
    ],
)
def test_openai_is_told_not_to_store_under_any_provider_name(url, store):
    assert openai.build_body(replace(PLAIN, base_url=url), REQUEST).get("store") is store


def completion(content, **usage):
    return {"choices": [{"message": {"content": content}, "finish_reason": "stop"}], "usage": usage}


def test_content_in_parts_and_split_surrogates():
    parts = [{"type": "thinking", "thinking": "hm"}]
    parts += [{"type": "text", "text": text} for text in ["a\ud83d", "\ude00", "\ud83d"]]
    assert openai.read_reply(completion(parts)) == Reply("a😀\ufffd")
    assert anthropic.read_reply({"content": parts, "stop_reason": "end_turn"}) == Reply("a😀\ufffd")


def test_other_servers_ways_to_count():
    body = completion("a", prompt_tokens=10, completion_tokens=2, total_tokens=50, prompt_cache_hit_tokens=4)
    assert openai.read_reply(body).tokens == Tokens(input=10, output=40, cached=4)
    assert openai.read_reply(completion("a", prompt_tokens=0, completion_tokens=0)).tokens is None


def test_anthropic_stop_details():
    details = {"category": "reasoning_extraction", "explanation": None}
    refusal = anthropic.read_reply({"content": [], "stop_reason": "refusal", "stop_details": details})
    assert (refusal.stop, refusal.detail) == ("refused", "refusal: reasoning_extraction")
    failed = anthropic.read_reply({"content": "{}", "stop_reason": "schema_enforcement_failed"})
    assert (failed.stop, failed.text) == ("invalid", "")


def mutations(value):
    """The value with each of its places, in turn, holding each odd type."""
    yield from [None, True, -1, float("nan"), "odd", [], [[]], {}, {"type": []}]
    if isinstance(value, dict | list):
        for place in value if isinstance(value, dict) else range(len(value)):
            for changed in mutations(value[place]):
                result = copy.copy(value)
                result[place] = changed
                yield result


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("api", "module", "assembly"),
    [("anthropic", anthropic, anthropic._Message), ("openai", openai, openai._Completion)],
)
def test_an_odd_type_anywhere_gives_a_reply_or_a_provider_error(api, module, assembly, stream):
    call = Call(api, "", {}, {"stream": stream, "stream_options": {"include_usage": True}}, 0, 0)
    sent = render(call, Say("text", thinking="hm", input_tokens=9)).body
    lines = [line[6:] for line in sent[0].splitlines() if line.startswith(b"data: {")] if stream else [sent]
    objects = [json.loads(line) for line in lines]
    outcomes = set()
    for changed in mutations(objects):
        if not (isinstance(changed, list) and changed and all(isinstance(item, dict) for item in changed)):
            continue
        try:
            whole = assembly()
            for event in changed if stream else []:
                whole.add(event)
            outcomes.add(type(module.read_reply(whole.body() if stream else changed[0]).text))
        except ProviderError:
            outcomes.add(ProviderError)
    assert outcomes == {str, ProviderError}


@pytest.mark.parametrize("address", ["https://api.openai.com/v1/", "https://eu.api.openai.com/v1"])
def test_openai_is_known_by_any_of_its_addresses(address):
    assert "max_completion_tokens" in openai.build_body(replace(CACHING, base_url=address), REQUEST)
