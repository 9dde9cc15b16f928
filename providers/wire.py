"""Helpers to read and write JSON bodies. They check types, because a server may send any type in any field."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from orchestrator.engine.calls.provider import Endpoint, Message, Request
from orchestrator.errors import InputError
from orchestrator.formats.faults import SURROGATE

Json = dict[str, Any]

MAX_QUOTE = 600

# Cost limits and the stored record of a call depend on these fields, so `extra_body` may not change them.
_OWN_FIELDS = {"model", "system", "messages", "stream", "max_tokens", "max_completion_tokens", "n"}


def parse(data: bytes) -> object:
    """The parsed value, or None if the data is not JSON."""
    try:
        return from_json(data)
    except ValueError:
        pass  # The fast parser refuses bad UTF-8 and lone surrogates, but the reply is still worth reading.
    try:
        return json.loads(data.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def encoded(body: object) -> bytes:
    try:
        return to_json(body, fallback=_plain, inf_nan_mode="strings")
    except PydanticSerializationError:  # The text holds half of a surrogate pair, which UTF-8 cannot encode.
        return well_formed(json.dumps(body, ensure_ascii=False, default=_plain)).encode()


def as_plain_json(value: Any) -> Any:
    """The value in JSON's own types. A text is not copied, since a prompt may be megabytes for each call in flight."""
    if isinstance(value, Mapping):
        return {str(key): as_plain_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_plain_json, value))
    if isinstance(value, str):
        return value if value.isascii() or not SURROGATE.search(value) else well_formed(value)
    return from_json(encoded(value))


def _plain(value: object) -> object:
    """Turn a frozen mapping into a dict, and anything else, such as a date from TOML or YAML, into text."""
    return dict(value) if isinstance(value, Mapping) else str(value)


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: object) -> int | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e12:
        return None
    return int(value)


def first(value: object) -> Json:
    return as_object(value[0]) if isinstance(value, list) and value else {}


def content_text(content: object) -> str | None:
    """The text of content that is a string or a list of parts, without thinking. None for any other content."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        return None
    texts = [part.get("text") for part in content if part.get("type") == "text"]
    return "".join(texts) if all(isinstance(text, str) for text in texts) else None


def plain_turns(turns: Iterable[Message]) -> list[Json]:
    """The turns as messages. Servers reject a blank one, so an empty reply sent back for repair gets a placeholder."""
    return [{"role": turn.role, "content": turn.text if turn.text.strip() else "(empty)"} for turn in turns]


def well_formed(text: str) -> str:
    """Join surrogate pairs that a stream split, and replace lone ones, which cannot be saved as UTF-8."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def quote(text: str) -> str:
    """A provider's words as one printable line of bounded length."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: MAX_QUOTE + 1]).split())
    if len(text) <= MAX_QUOTE:
        return line
    # Never cut inside an ASCII word: it may be an API key, and redaction would not recognise half of one.
    return re.sub(r"[!-~]+$", "", line).rstrip() + " …"


def check_extras(extra: Mapping[str, Any], owner: str) -> None:
    if taken := sorted(_OWN_FIELDS & extra.keys()):
        raise InputError(f"{owner}: extra_body may not set {', '.join(taken)}. Remove it from there.")


def with_extras(body: Json, endpoint: Endpoint, request: Request) -> Json:
    """The body with the provider's extra fields, and over those the model's."""
    check_extras(request.extra_body, f"model {request.model}")
    temperature = {} if request.temperature is None else {"temperature": request.temperature}
    return merged(merged(body, endpoint.extra_body) | temperature, request.extra_body)


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    """Merge `extra` into a copy of `body`, nested objects included. A null in `extra` removes the field."""
    result = dict(body)
    for name, value in extra.items():
        if value is None:
            result.pop(name, None)
        elif isinstance(value, Mapping):
            result[name] = merged(as_object(result.get(name)), value)
        else:
            result[name] = value
    return result
