"""Anthropic's Messages API, and servers that copy it."""

from collections.abc import Mapping, Sequence
from typing import Any

import anthropic

from orchestrator.engine.calls.provider import Endpoint, Reply, Request, Stop, Tokens

from .anthropic_usage import read_tokens
from .batches import AnthropicBatches
from .faults import body_error, is_error, no_reply
from .reading import Assembly
from .wire import Json, as_count, as_object, as_text, content_text, plain_turns, quote, size, well_formed, with_extras

MAX_MODEL_PAGES = 50

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("end_turn", "stop_sequence", ""), "complete"),
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
}


def build_body(endpoint: Endpoint, request: Request) -> Json:
    """The request's parameters. `stream` is left out, so that a batch can use them too."""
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
    return with_extras(body, endpoint, request)


def read_reply(body: Json) -> Reply:
    """The reply in a message object, or a `ProviderError`."""
    tokens = read_tokens(body.get("usage"))
    if is_error(body):
        raise body_error(body, tokens=tokens)
    text = content_text(body.get("content"))
    if text is None:
        raise no_reply("the reply's content is not text", tokens=tokens)
    reason = as_text(body.get("stop_reason"))
    if not reason and "content" not in body:
        raise no_reply("the server's answer holds no message", tokens=tokens)
    stop = _STOPS.get(reason, "invalid")
    details = as_object(body.get("stop_details"))
    words = [reason, as_text(details.get("category")), as_text(details.get("explanation"))]
    return Reply(
        "" if reason == "schema_enforcement_failed" else well_formed(text),
        stop,
        tokens,
        "" if stop == "complete" else quote(": ".join(filter(None, words))),
    )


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
                    self._ending, self.stopped = event["delta"], True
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
        # Counts are running totals, so keep the highest: a later event may hold a null or a zero.
        for name, value in as_object(usage).items():
            if (count := as_count(value)) is not None:
                self._usage[name] = max(count, self._usage.get(name, 0))
            elif name == "iterations":
                self._usage[name] = value

    def body(self) -> Json:
        # The first event's output count is a placeholder. If no final count followed, the usage is unknown.
        usage = None if self.stopped and not self._output_counted else self._usage
        return self._ending | {"content": "".join(self.pieces), "usage": usage}

    def tokens(self) -> Tokens | None:
        return read_tokens(self._usage)


class AnthropicProvider(AnthropicBatches):
    sdk = anthropic
    default_url = "https://api.anthropic.com"
    headers_variable = "ANTHROPIC_CUSTOM_HEADERS"
    required_headers: Mapping[str, str] = {"anthropic-version": "2023-06-01"}
    build_body = staticmethod(build_body)
    read_reply = staticmethod(read_reply)

    def create_client(self, **options: Any) -> Any:
        # Tracing adds request headers, which other hosts must not receive.
        return anthropic.AsyncAnthropic(open_telemetry=None if self._endpoint.official else False, **options)

    async def complete(self, request: Request) -> Reply:
        return await self._complete("/v1/messages", build_body(self._endpoint, request), _Message(), request.started)

    async def models(self) -> Sequence[str]:
        listed = self._listed("/v1/models", "after_id", limit=1000, max_pages=MAX_MODEL_PAGES)
        ids = [as_text(model.get("id")) async for model in listed if model.get("lifecycle") != "retired"]
        return list(dict.fromkeys(filter(None, ids)))
