"""OpenAI's Chat Completions API, and the many servers that copy it."""

import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import openai

from orchestrator.engine.calls.provider import Endpoint, ProviderError, Reply, Request, Stop, Tokens

from .batches import OpenAIBatches
from .faults import body_error, is_error, no_reply
from .reading import Assembly
from .wire import (
    Json,
    as_count,
    as_object,
    as_text,
    content_text,
    first,
    plain_turns,
    quote,
    size,
    well_formed,
    with_extras,
)

_STOPS: dict[str, Stop] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", ""), "complete"),
    **dict.fromkeys(("length", "model_length", "max_tokens"), "truncated"),
    "content_filter": "refused",
}
_ONLY_JSON = re.compile(r"\s*(```(json)?\s*)?\{\s*\".*\}\s*(```\s*)?", re.DOTALL)
# Recognises OpenAI under any provider name, such as a second account or a regional address.
_OPENAI_ADDRESS = re.compile(r"https://([\w-]+\.)?api\.openai\.com(:443)?(/|$)", re.IGNORECASE)
_GPT_VERSION = re.compile(r"(?:^|[/:])gpt-(\d)(?:\.(\d+))?(?!\d)")


def build_body(endpoint: Endpoint, request: Request) -> Json:
    """The request's parameters. `stream` is left out, so that a batch can use them too."""
    system = request.system
    turns = plain_turns(request.turns)
    at_openai = _OPENAI_ADDRESS.match(endpoint.base_url or "")
    # OpenAI's own API refuses the older field for its reasoning models.
    cap_field = "max_completion_tokens" if at_openai else endpoint.output_cap_field
    body: Json = {"model": request.model, cap_field: request.max_output_tokens}
    if endpoint.structured_output == "json_schema":
        name = re.sub(r"[^A-Za-z0-9_-]", "_", request.role)[:64] or "reply"
        schema = {"name": name, "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif endpoint.structured_output == "json_object":
        body["response_format"] = {"type": "json_object"}
        if "json" not in request.text.lower():  # Servers reject this mode unless the prompt says the word.
            system = f"{system}\n\nReply with one JSON object.".lstrip()
    if request.effort:
        body["reasoning_effort"] = request.effort
    if endpoint.official or at_openai:
        body["store"] = False
    if endpoint.prompt_cache and _charges_for_cache_writes(request.model):
        # Turn off automatic caching: it includes the seat's own text, so no other seat could reuse the entry.
        body["prompt_cache_options"] = {"mode": "explicit"}
        if request.cache and request.shared:
            turns[0]["content"] = [
                {"type": "text", "text": request.shared, "prompt_cache_breakpoint": {"mode": "explicit"}},
                {"type": "text", "text": request.messages[0].text},
            ]
            prefix = f"{system}\n\n{request.shared}".encode(errors="replace")
            body["prompt_cache_key"] = hashlib.sha256(prefix).hexdigest()[:32]
    body["messages"] = [{"role": "system", "content": system}, *turns] if system else turns
    return with_extras(body, endpoint, request)


def read_reply(body: Json) -> Reply:
    """The reply in a completion object, or a `ProviderError`."""
    tokens = read_tokens(body.get("usage"))
    choice = first(body.get("choices"))
    for part in (body, choice):
        if is_error(part):
            raise body_error(part, tokens=tokens)
    message = choice.get("message")
    if not isinstance(message, dict):
        raise no_reply("the server's answer holds no message", tokens=tokens)
    text = content_text(message.get("content"))
    if text is None:
        raise no_reply("the reply's content is not text", tokens=tokens)
    if refusal := _refusal(message):
        return Reply(well_formed(text), "refused", tokens, quote(refusal))
    # Some servers give no reason. The body is whole, so the reply is.
    reason = as_text(choice.get("finish_reason")).lower()
    if reason in ("error", "insufficient_system_resource"):  # OpenRouter's and DeepSeek's failures
        raise ProviderError(
            "transient" if reason == "error" else "busy",
            f"the server gave up on the reply: {reason}",
            maybe_billed=True,
            tokens=tokens,
        )
    stop = _STOPS.get(reason, "invalid")
    if stop == "complete" and not text.strip() and _ONLY_JSON.fullmatch(_reasoning(message)):
        raise ProviderError("setup", "the content was empty", maybe_billed=tokens is None, tokens=tokens)
    return Reply(well_formed(text), stop, tokens, "" if stop == "complete" else quote(reason))


def read_tokens(usage: object) -> Tokens | None:
    counts = as_object(usage)
    prompt, output = as_count(counts.get("prompt_tokens")), as_count(counts.get("completion_tokens"))
    # A prompt always has tokens, so zero means that the server did not count them.
    if not prompt or output is None:
        return None
    details = as_object(counts.get("prompt_tokens_details"))
    # OpenAI, DeepSeek and Kimi each have their own field for cached tokens.
    hits = details.get("cached_tokens") or counts.get("prompt_cache_hit_tokens") or counts.get("cached_tokens")
    cached = min(as_count(hits) or 0, prompt)
    return Tokens(
        input=prompt,
        # Some servers include thinking tokens only in `total_tokens`.
        output=max(output, (as_count(counts.get("total_tokens")) or 0) - prompt),
        cached=cached,
        cache_written=min(as_count(details.get("cache_write_tokens")) or 0, prompt - cached),
    )


def _charges_for_cache_writes(model: str) -> bool:
    """True from gpt-5.6 on. Older models cache for free, and reject the cache control fields."""
    version = _GPT_VERSION.search(model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def _refusal(message: Json) -> str:
    content = message.get("content")
    refusal = as_text(message.get("refusal"))
    if isinstance(content, list):
        refusal += "".join(as_text(as_object(part).get("refusal")) for part in content)
    return refusal


def _reasoning(message: Json) -> str:
    return as_text(message.get("reasoning_content") or message.get("reasoning"))


def _model_id(model: Json) -> str:
    name = as_text(model.get("id"))
    # Gemini lists a model as "models/x", but requests name it "x".
    return name.removeprefix("models/") if model.get("owned_by") == "google" else name


def _shut_down(model: Json) -> bool:
    try:
        return date.fromisoformat(as_text(model.get("shutdown_date"))[:10]) < datetime.now(UTC).date()
    except ValueError:
        return False


class _Completion(Assembly):
    def __init__(self) -> None:
        super().__init__()
        self._refusal: list[str] = []
        self._thinking: list[str] = []
        self._reason: object = None
        self._usage: object = None

    def add(self, event: Json) -> None:
        choice = first(event.get("choices"))
        # Kimi puts the usage in the choice, and Groq puts it in `x_groq`.
        usage = event.get("usage") or choice.get("usage") or as_object(event.get("x_groq")).get("usage")
        self._usage = usage or self._usage
        if choice.get("error"):
            raise body_error(choice, tokens=self.tokens())
        delta = as_object(choice.get("delta") or choice.get("message"))
        text = content_text(delta.get("content"))
        if text is None:
            raise no_reply("the reply's content is not text", tokens=self.tokens())
        self.write(text)
        if refusal := _refusal(delta):
            self._refusal.append(refusal)
            self.size += size(refusal)
        if thinking := _reasoning(delta):
            self._thinking.append(thinking)
            self.size += size(thinking)
        if reason := choice.get("finish_reason"):
            self._reason, self.stopped = reason, True

    def body(self) -> Json:
        message = {
            "content": "".join(self.pieces),
            "refusal": "".join(self._refusal),
            "reasoning": "".join(self._thinking),
        }
        return {"choices": [{"message": message, "finish_reason": self._reason}], "usage": self._usage}

    def tokens(self) -> Tokens | None:
        return read_tokens(self._usage)


class OpenAIProvider(OpenAIBatches):
    sdk = openai
    default_url = "https://api.openai.com/v1"
    headers_variable = "OPENAI_CUSTOM_HEADERS"
    account_headers = ("OpenAI-Organization", "OpenAI-Project")
    build_body = staticmethod(build_body)
    read_reply = staticmethod(read_reply)

    def create_client(self, **options: Any) -> Any:
        return openai.AsyncOpenAI(**options)

    async def complete(self, request: Request) -> Reply:
        body = build_body(self._endpoint, request)
        endpoint = self._endpoint
        if endpoint.stream and endpoint.stream_usage and "stream_options" not in {*endpoint.extra_body, *body}:
            body["stream_options"] = {"include_usage": True}
        return await self._complete("/chat/completions", body, _Completion(), request.started)

    async def models(self) -> Sequence[str]:
        page = await self._page("/models")
        ids = [_model_id(model) for model in page["data"] if not _shut_down(model)]
        return list(dict.fromkeys(filter(None, ids)))
