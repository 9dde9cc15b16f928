"""Building a seat's requests, and writing them down so that each text is stored once."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...store import Key
from ...store.shared_texts import SharedText
from ...values import sha256
from ..money import tokens
from ..prompts.builder import Prompt
from .models import Model
from .provider import Message, Request

LEAST_CAP = 256
MANY_READERS = 100


def first_request(model: Model, role: str, prompt: Prompt) -> Request:
    request = Request(
        model=model.id,
        role=role,
        system=prompt.system,
        shared=prompt.shared,
        messages=(Message("user", prompt.task),),
        schema=prompt.schema,
        max_output_tokens=model.max_output_tokens,
        effort=model.effort,
        temperature=model.temperature,
        extra_body=model.extra_body,
        reused=prompt.reused,
        cache=prompt.reused and model.caching_pays(tokens.likely(prompt.shared), MANY_READERS),
    )
    return capped(request, model, model.max_output_tokens)


def capped(request: Request, model: Model, wanted: int) -> Request:
    """Set the output cap to `wanted`, or to what the context has room for. Some servers refuse more."""
    if model.context_window:
        room = model.context_window - tokens.likely(request) * 4 // 3
        wanted = min(wanted, max(room, LEAST_CAP))
    return request if wanted == request.max_output_tokens else replace(request, max_output_tokens=wanted)


def with_note(request: Request, note: str) -> Request:
    """The same request, with a note after its last message."""
    *earlier, last = request.messages
    return replace(request, messages=(*earlier, Message("user", f"{last.text}\n\n{note}")))


def with_turn(request: Request, said: str, answer: str) -> Request:
    return replace(request, messages=(*request.messages, Message("assistant", said), Message("user", answer)))


def prompt_parts(request: Request) -> tuple[list[list[str]], dict[Key, Mapping[str, Any]]]:
    """The prompt as a list of [role, hash], and the journal entries that hold the texts."""
    parts = [("system", request.system), ("shared", request.shared), *((m.role, m.text) for m in request.messages)]
    hashed = [(role, sha256(text), text) for role, text in parts]
    texts: dict[Key, Mapping[str, Any]] = {Key("text", digest): {"text": text} for _, digest, text in hashed}
    if request.reused:
        texts[Key("text", hashed[1][1])] = SharedText(text=request.shared)
    return [[role, digest] for role, digest, _ in hashed], texts
