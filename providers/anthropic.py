"""Anthropic's Messages API, and servers that copy it."""

from collections.abc import Sequence
from functools import partial

import anthropic

from orchestrator.engine.calls.provider import Endpoint, Reply, Request, Stop, Tokens

from .batches import AnthropicBatches
from .connection import Connection
from .faults import body_error, is_error, no_reply
from .reading import OVERSIZED, Assembly
from .wire import Json, as_count, as_object, as_text, content_text, merged, plain_turns, quote, size, well_formed

MAX_MODEL_PAGES = 50

_STOPS: dict[str, Stop] = {
    "end_turn": "complete",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}


class AnthropicProvider(AnthropicBatches):
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._connection = Connection(
            endpoint,
            sdk=anthropic,
            # Tracing adds headers of its own.
            client=partial(anthropic.AsyncAnthropic, open_telemetry=None if endpoint.official else False),
            default_url="https://api.anthropic.com",
            headers={"anthropic-version": "2023-06-01"},
            headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        )

    async def complete(self, request: Request) -> Reply:
        body = build_body(self._endpoint, request)
        answer = await self._connection.post("/v1/messages", body, assembly=_Message(), started=request.started)
        return OVERSIZED if answer is None else read_reply(answer)

    async def models(self) -> Sequence[str]:
        ids: list[str] = []
        position: dict[str, str] = {}
        for _ in range(MAX_MODEL_PAGES):
            page = await self._connection.listing("/v1/models", limit="1000", **position)
            ids += [as_text(model.get("id")) for model in page["data"] if model.get("lifecycle") != "retired"]
            last = as_text(page.get("last_id"))
            if not page.get("has_more") or not last or last == position.get("after_id"):
                break
            position = {"after_id": last}
        return list(dict.fromkeys(filter(None, ids)))

    async def aclose(self) -> None:
        await self._connection.aclose()

    def _body(self, request: Request) -> Json:
        return build_body(self._endpoint, request)

    def _reply(self, body: Json) -> Reply:
        return read_reply(body)


def build_body(endpoint: Endpoint, request: Request) -> Json:
    """The request's parameters, without `stream`, as a batch takes them too."""
    messages = plain_turns(request.turns)
    if endpoint.prompt_cache and request.cache and request.shared.strip():
        blocks: list[Json] = [{"type": "text", "text": request.shared, "cache_control": {"type": "ephemeral"}}]
        if request.messages[0].text.strip():
            blocks.append({"type": "text", "text": request.messages[0].text})
        messages[0]["content"] = blocks
    body: Json = {"model": request.model, "max_tokens": request.max_output_tokens, "messages": messages}
    if request.system:
        body["system"] = request.system
    output: Json = {}
    if endpoint.structured_output == "json_schema":  # This format has no `json_object` mode.
        output["format"] = {"type": "json_schema", "schema": request.schema}
    if request.effort:
        output["effort"] = request.effort
    if output:
        body["output_config"] = output
    return merged(body, endpoint.extra_body)


def read_reply(body: Json) -> Reply:
    """The reply in a message object, or a `ProviderError`."""
    tokens = read_tokens(body.get("usage"))
    if is_error(body):
        raise body_error(body, tokens=tokens)
    text = content_text(body.get("content"))
    if text is None:
        raise no_reply("the reply's content is not text", tokens=tokens)
    reason = as_text(body.get("stop_reason"))
    if not reason:
        raise no_reply("the reply ended without a stop reason", tokens=tokens)
    stop = _STOPS.get(reason, "invalid")
    details = as_object(body.get("stop_details"))
    words = [reason, as_text(details.get("category")), as_text(details.get("explanation"))]
    return Reply(
        "" if reason == "schema_enforcement_failed" else well_formed(text),
        stop,
        tokens,
        "" if stop == "complete" else quote(": ".join(filter(None, words))),
    )


def read_tokens(usage: object) -> Tokens | None:
    counts = as_object(usage)
    fresh, output = as_count(counts.get("input_tokens")), as_count(counts.get("output_tokens"))
    cached = as_count(counts.get("cache_read_input_tokens")) or 0
    written = as_count(counts.get("cache_creation_input_tokens")) or 0
    # No prompt is empty: a server that says so did not count.
    if fresh is None or output is None or fresh + cached + written == 0:
        return None
    return Tokens(input=fresh + cached + written, output=output, cached=cached, cache_written=written)


class _Message(Assembly):
    def __init__(self) -> None:
        super().__init__()
        self._usage: Json = {}
        self._ending: Json = {}
        self._output_counted = False

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._add_block(as_object(event.get("delta")))
            case "content_block_start":
                self._add_block(as_object(event.get("content_block")))
            case "message_start":
                self._add_usage(as_object(event.get("message")).get("usage"))
            case "message_delta":
                self._add_usage(event.get("usage"))
                self._output_counted |= as_object(event.get("usage")).get("output_tokens") is not None
                if as_object(event.get("delta")).get("stop_reason"):
                    self._ending = event["delta"]
            case "message_stop":
                self.ended = True

    def _add_block(self, block: Json) -> None:
        if block.get("type") not in ("text_delta", "text"):
            self.size += size(as_text(block.get("thinking")))
        elif isinstance(text := block.get("text", ""), str):
            self.write(text)
        else:
            raise no_reply("the reply's content is not text", tokens=self.tokens())

    def _add_usage(self, usage: object) -> None:
        # Counts are running totals; a null or a zero in a later event takes nothing back.
        for name, value in as_object(usage).items():
            if (count := as_count(value)) is not None:
                self._usage[name] = max(count, self._usage.get(name, 0))

    def body(self) -> Json:
        # The opening event's output count is a stand-in, which must not pass for a whole reply's.
        usage = None if self.stopped() and not self._output_counted else self._usage
        return self._ending | {"content": "".join(self.pieces), "usage": usage}

    def tokens(self) -> Tokens | None:
        return read_tokens(self._usage)

    def stopped(self) -> bool:
        return bool(self._ending)
