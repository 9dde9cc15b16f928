"""The real SDKs against a loopback server, on both wire formats."""

import asyncio
import json
import socket
import threading
from dataclasses import replace
from datetime import date
from itertools import chain, repeat
from types import MappingProxyType

import anyio
import pytest

from orchestrator.engine.calls.provider import MAX_REPLY_BYTES, Endpoint, Message, ProviderError, Reply, Request, Tokens
from orchestrator.errors import InputError
from orchestrator.providers.anthropic import AnthropicProvider
from orchestrator.providers.openai import OpenAIProvider
from tests.loopback import Drop, EarlyEnd, Error, ErrorIn200, Hang, Loopback, Raw, Say, out_of_credit, render

ADAPTERS = {"anthropic": AnthropicProvider, "openai": OpenAIProvider}
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
REQUEST = Request(
    model="m",
    role="advisor",
    system="Rules",
    shared="Packet é",
    messages=(Message("user", "Task"),),
    schema=SCHEMA,
    max_output_tokens=64_000,
)
SSE = "text/event-stream"
both_modes = pytest.mark.parametrize("stream", [True, False], ids=["stream", "whole"])


@pytest.fixture(params=ADAPTERS)
def api(request):
    return request.param


@pytest.fixture
def server():
    with Loopback(lambda call: "fine") as server:
        yield server


@pytest.fixture
async def connect(api, server):
    providers = []

    def connect(answer="fine", **options):
        server.respond = answer if callable(answer) else lambda call: answer
        providers.append(ADAPTERS[api](Endpoint(**{"name": "test", "base_url": server.url(api)} | options)))
        return providers[-1]

    yield connect
    for provider in providers:
        await provider.aclose()


async def failure(provider):
    with pytest.raises(ProviderError) as caught:
        await provider.complete(REQUEST)
    return caught.value


def events(call, answer):
    return [event + b"\n\n" for event in render(call, answer).body[0].split(b"\n\n") if event]


@both_modes
async def test_a_reply_comes_without_thinking_and_with_all_its_tokens(connect, server, stream):
    text = "naïve 😀 line\u2028break " * 5
    say = Say(text, thinking="hm", input_tokens=100, output_tokens=20, cached=60, cache_written=30)
    reply = await connect(say, stream=stream).complete(REQUEST)
    assert reply == Reply(text, "complete", Tokens(input=100, output=20, cached=60, cache_written=30))
    (call,) = server.calls
    assert (call.model, call.text, call.schema, call.max_tokens) == ("m", REQUEST.text, SCHEMA, 64_000)
    assert call.body.get("stream", False) is stream
    assert call.headers["content-type"] == "application/json"


@both_modes
@pytest.mark.parametrize(
    ("sent", "stop"), [("truncated", "truncated"), ("refused", "refused"), ("tool_use", "invalid")]
)
async def test_abnormal_ends(connect, stream, sent, stop):
    reply = await connect(Say("part", stop=sent), stream=stream).complete(REQUEST)
    assert reply.stop == stop
    assert reply.detail
    assert reply.tokens


@both_modes
async def test_no_text_and_no_usage(connect, stream):
    assert await connect(Say(None, usage=False), stream=stream).complete(REQUEST) == Reply("")


@both_modes
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Raw("<html><style>p {}</style><p>Sign in</p></html>", "text/html"), ": Sign in"),
        (Raw('{"id": "cut', "application/json"), "cut"),
        (Raw("", "application/json"), "empty"),
        (Raw("[1]", "application/json"), "[1]"),
        (Raw("[" * 100_000, "application/json"), "not a JSON object"),
        (Raw(b"\xff\xfe\x00", "application/json"), "not a JSON object"),
        (Raw('{"choices": 3, "content": 3}', "application/json"), ""),
        (Raw([": waiting\n\n"], SSE), "stop reason"),
        (Raw(["data: {oops\n\n"], SSE), "{oops"),
        (Raw(["event: error\ndata: out of memory\n\n"], SSE), "out of memory"),
        (Raw(['{"id": ', Drop()], "application/json"), "broke"),
        (ErrorIn200("Upstream fell over"), "Upstream fell over"),
        (Drop(), "broke"),
    ],
)
async def test_no_reply_is_transient_and_may_be_billed(connect, server, stream, answer, words):
    error = await failure(connect(answer, stream=stream))
    assert (error.fault, error.maybe_billed, len(server.calls)) == ("transient", True, 1)
    assert words in str(error)


async def test_a_stream_that_ends_early_is_no_reply_but_a_whole_body_needs_no_stop_reason(connect):
    error = await failure(connect(EarlyEnd("half")))
    assert (error.fault, error.maybe_billed) == ("transient", True)
    assert (await connect(EarlyEnd("whole"), stream=False).complete(REQUEST)).stop == "complete"


@both_modes
async def test_an_error_in_a_200_is_classified(connect, stream):
    assert (await failure(connect(ErrorIn200("Full", type="overloaded_error"), stream=stream))).fault == "busy"


@pytest.mark.parametrize("api", ["anthropic"])
@pytest.mark.parametrize("end", [[], [Drop()]])
async def test_a_cut_stream_keeps_the_known_tokens(connect, end):
    provider = connect(lambda call: Raw([*events(call, Say("text", input_tokens=70))[:4], *end], SSE))
    assert (await failure(provider)).tokens.input == 70


@pytest.mark.parametrize("end", [Drop(), Hang()])
async def test_a_whole_reply_survives_the_loss_of_its_last_event(connect, end):
    provider = connect(lambda call: Raw([*events(call, "paid for")[:-1], end], SSE), idle_timeout=0.3)
    assert (await provider.complete(REQUEST)).text == "paid for"


async def test_a_stream_left_open_after_its_end_is_not_waited_for(connect):
    provider = connect(lambda call: Raw([*events(call, "done"), Hang()], SSE))
    with anyio.fail_after(20):
        assert (await provider.complete(REQUEST)).text == "done"


@pytest.mark.parametrize("label", ["application/json", SSE])
async def test_a_plain_body_answers_a_stream_request(connect, label):
    provider = connect(lambda call: Raw("\n\n" + render(replace(call, body={}), "plain").body, label))
    assert (await provider.complete(REQUEST)).text == "plain"


async def test_a_mislabelled_stream_that_comes_a_byte_at_a_time(connect):
    def respond(call):
        data = b"".join(events(call, "é😀")).replace(b"\n", b"\r\n").rstrip()
        return Raw([bytes([byte]) for byte in data], "text/plain")

    assert (await connect(respond).complete(REQUEST)).text == "é😀"


@pytest.mark.parametrize("start", ['{"a": "', 'data: {"a": "'])
async def test_an_endless_body_or_event_is_cut_off(connect, start):
    reply = await connect(Raw(chain([start], repeat("x" * 65_536)), SSE)).complete(REQUEST)
    assert (reply.stop, reply.text, reply.tokens) == ("invalid", "", None)


async def test_the_size_limit_counts_text_and_not_the_events_around_it(connect):
    def respond(call, *, piece, padding):
        sent = events(call, "@@")
        at = next(index for index, event in enumerate(sent) if b"@@" in event)
        event = sent[at].replace(b"@@", piece).replace(b"{", b"{" + padding, 1)
        return Raw([*sent[:at], *repeat(event, 50), *sent[at + 1 :]], SSE)

    large = MAX_REPLY_BYTES // 40
    padded = await connect(lambda call: respond(call, piece=b"x", padding=b" " * large)).complete(REQUEST)
    assert padded.text == "x" * 50
    wordy = await connect(lambda call: respond(call, piece=b"x" * large, padding=b"")).complete(REQUEST)
    assert wordy.stop == "invalid"


@pytest.mark.parametrize(
    ("answer", "fault", "wait"),
    [
        (Error(429, "Slow down", headers={"Retry-After": "7"}), "rate_limit", 7),
        (Error(529, "Overloaded"), "busy", None),
        (Error(500, "Oops", headers={"X-Should-Retry": "false"}), "rejected", None),
        (Error(400, "Again", headers={"X-Should-Retry": "true"}), "transient", None),
        (Error(401, "Bad key"), "auth", None),
        (out_of_credit, "credit", None),
        (Raw(["{", Drop()], "application/json", 503), "busy", None),
        (lambda call: Raw(repeat("word " * 10_000), "text/html", 502), "transient", None),
    ],
)
async def test_an_error_status_is_sent_once_and_not_billed(connect, server, answer, fault, wait):
    with anyio.fail_after(20):
        error = await failure(connect(answer))
    assert (error.fault, error.retry_after, error.maybe_billed, len(server.calls)) == (fault, wait, False, 1)
    assert getattr(answer, "message", "HTTP") in str(error)
    assert len(str(error)) < 700


async def test_a_refused_connection_is_not_billed(connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        error = await failure(connect(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    assert (error.fault, error.maybe_billed) == ("transient", False)
    assert "cannot connect" in str(error)


async def test_a_redirect_is_not_followed(connect, api):
    with Loopback(lambda call: "elsewhere") as other:
        target = f"{other.url('openai')}/messages"
        error = await failure(connect(Error(307, "Moved", headers={"Location": target})))
    assert (error.fault, other.calls) == ("rejected", [])
    assert target in str(error)


@pytest.mark.parametrize("answer", [Hang(), Raw([": begun\n\n", Hang()], SSE)])
async def test_a_silent_stream_times_out(connect, answer):
    error = await failure(connect(answer, idle_timeout=0.05))
    assert (error.fault, error.maybe_billed) == ("transient", True)
    assert "idle_timeout" in str(error)


async def test_the_idle_timeout_spares_a_reply_that_is_not_streamed(connect, server):
    provider = connect(lambda call: server.stopped.wait(0.1) or "slow", stream=False, idle_timeout=0.01)
    assert (await provider.complete(REQUEST)).text == "slow"


async def test_started_is_called_once_at_the_first_event(connect):
    begun, count = threading.Event(), []

    def pieces(call):
        opening, *rest = events(call, "text")
        yield opening
        yield from rest if begun.wait(20) else []

    request = replace(REQUEST, started=lambda: (count.append(1), begun.set()))
    assert (await connect(lambda call: Raw(pieces(call), SSE)).complete(request)).text == "text"
    assert count == [1]


@pytest.mark.parametrize("midway", [False, True])
async def test_cancellation_passes_through(connect, server, midway):
    loop, ready = asyncio.get_running_loop(), asyncio.Event()

    def respond(call):
        if midway:
            return Raw([events(call, "text")[0], Hang()], SSE)
        loop.call_soon_threadsafe(ready.set)
        return Hang()

    provider = connect(respond)
    task = asyncio.create_task(provider.complete(replace(REQUEST, started=ready.set)))
    await ready.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    server.respond = lambda call: "next"
    assert (await provider.complete(REQUEST)).text == "next"


@both_modes
async def test_one_connection_serves_replies_and_errors_in_turn(connect, server, stream):
    answers = iter(["one", Error(500, "Oops"), "two", "three"])
    provider = connect(lambda call: next(answers), stream=stream)
    await provider.complete(REQUEST)
    await failure(provider)
    await provider.complete(REQUEST)
    await provider.complete(REQUEST)
    assert len({call.port for call in server.calls}) == 1


@pytest.fixture
def environment(monkeypatch):
    names = ["API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]
    headers = ["X-Team", "Authorization", "authorization", "X-Api-Key", "Content-Type", "Anthropic-Version"]
    for vendor in ADAPTERS:
        for name in names:
            monkeypatch.setenv(f"{vendor.upper()}_{name}", f"secret-{vendor}")
        lines = "\n".join(f"{header}: secret-{vendor}" for header in headers)
        monkeypatch.setenv(f"{vendor.upper()}_CUSTOM_HEADERS", lines)


@pytest.mark.parametrize(("key", "sent"), [(None, "no-key"), ("", "no-key"), ("mine\n", "mine")])
async def test_the_environment_stays_away_from_other_servers(connect, server, api, environment, key, sent):
    provider = connect(api_key=key)
    await provider.complete(REQUEST)
    await provider.models()
    for call in (server.calls[0], server.listings[0]):
        assert "secret" not in json.dumps(call.headers)
        assert (call.api, call.headers["authorization"]) == (api, f"Bearer {sent}")
        assert "store" not in call.body


@pytest.mark.parametrize("official", [True, False])
@pytest.mark.parametrize("custom", ["", "Authorization: secret", "authorization: secret", "AUTHORIZATION: secret"])
async def test_no_variable_replaces_the_key(connect, server, api, environment, monkeypatch, official, custom):
    monkeypatch.setenv(f"{api.upper()}_CUSTOM_HEADERS", custom)
    provider = connect(api_key="mine", official=official)
    await provider.complete(REQUEST)
    await provider.models()
    for call in (server.calls[0], server.listings[0]):
        assert call.headers["authorization"] == "Bearer mine"
        assert official or "secret" not in json.dumps(call.headers)


async def test_a_vendor_gets_only_its_own_headers(connect, server, api, environment):
    await connect(api_key="mine", official=True).complete(REQUEST)
    (call,) = server.calls
    assert (call.headers["x-team"], call.headers["authorization"]) == (f"secret-{api}", "Bearer mine")
    assert {value for value in call.headers.values() if "secret" in value} == {f"secret-{api}"}
    assert ("openai-organization" in call.headers) == (api == "openai")
    assert call.body.get("store") is (False if api == "openai" else None)


@pytest.mark.parametrize("options", [{"official": True}, {"api_key": "a\nb"}, {"api_key": "“key”"}])
async def test_a_missing_or_mangled_key_sends_nothing(connect, server, options):
    assert (await failure(connect(**options))).fault == "auth"
    assert server.calls == []


async def test_a_proxy_serves_remote_hosts_only(connect, server, monkeypatch):
    with Loopback(lambda call: "by proxy") as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url("anthropic"))
        assert (await connect("direct").complete(REQUEST)).text == "direct"
        # Our own server stands in for a remote host.
        monkeypatch.setattr("orchestrator.providers.connection._is_this_machine", lambda host: False)
        assert (await connect("direct").complete(REQUEST)).text == "by proxy"


@pytest.mark.parametrize(
    "options", [{"base_url": "localhost:8000"}, {"base_url": "http://[x"}, {"extra_body": {"max_tokens": 9}}]
)
async def test_a_bad_endpoint_is_an_input_error(connect, options):
    with pytest.raises(InputError, match=f"provider test: {next(iter(options))}"):
        connect(**options)


async def test_models(connect, server):
    server.models = ["a", "b"]
    assert await connect().models() == ["a", "b"]


@pytest.mark.parametrize(
    ("answer", "fault"), [(Error(401, "Who?"), "auth"), (Raw("<p>Hi</p>", "text/html"), "transient")]
)
async def test_models_fails_with_a_provider_error(connect, server, answer, fault):
    server.models = answer
    with pytest.raises(ProviderError) as caught:
        await connect().models()
    assert (caught.value.fault, caught.value.maybe_billed) == (fault, False)


async def test_models_are_paged_and_leave_out_the_retired(connect, server, api):
    def page(call):
        gone = {"id": "gone", "lifecycle": "retired", "shutdown_date": "2020-01-01"}
        more = api == "anthropic" and "after_id=gone" not in call.path
        data = [gone] if more else [{"id": "kept", "shutdown_date": "2999-01-01"}, gone]
        return Raw(json.dumps({"data": data, "has_more": more, "last_id": "gone"}), "application/json")

    server.models = page
    assert await connect().models() == ["kept"]


async def test_a_body_may_hold_frozen_mappings_dates_and_half_a_surrogate_pair(connect, server):
    provider = connect(extra_body={"tags": [MappingProxyType({"day": date(2026, 1, 2)})]})
    for sent, received in [("é", "é"), ("é\ud83d", "é\ufffd")]:
        await provider.complete(replace(REQUEST, shared=sent))
        assert server.calls[-1].body["tags"] == [{"day": "2026-01-02"}]
        assert f"\n{received}\n" in server.calls[-1].text


async def test_a_stream_survives_invalid_utf8_and_events_without_json(connect):
    def respond(call):
        sent = [event.replace(b"@", b"\xff") for event in events(call, "a@b")]
        return Raw([b"\xef\xbb\xbfevent: ping\ndata: alive\n\n", b"data:\n\n", *sent], SSE)

    assert (await connect(respond).complete(REQUEST)).text == "a\ufffdb"


async def test_an_event_of_endless_lines_is_cut_off(connect):
    reply = await connect(Raw(repeat(f"data: {'x' * 999}\n" * 64), SSE)).complete(REQUEST)
    assert reply.stop == "invalid"
