"""Reading what coding agents print in their headless modes. A reader gives None where it finds no reply."""

from collections.abc import Callable

from orchestrator.engine.calls.provider import Reply, Tokens

from . import anthropic_usage
from .faults import words_error
from .wire import Json, as_count, as_object, as_text, parse, well_formed


def _object(printed: str) -> Json:
    """The JSON that ends the output. Notices may come before it."""
    start = 0 if printed.startswith(("{", "[{")) else printed.find("\n{") + 1
    value = parse(printed[start:].encode())
    return as_object(value[-1] if isinstance(value, list) and value else value)


def _claude_code(out: str, _err: str) -> Reply | None:
    result = _object(out)
    if result.get("type") != "result":
        return None
    text = as_text(result.get("result"))
    if result.get("is_error") or result.get("subtype") != "success":
        raise words_error(
            text or str(result.get("errors") or result.get("subtype")), status=as_count(result.get("api_error_status"))
        )
    cost = result.get("total_cost_usd")
    return Reply(
        well_formed(text),
        "truncated" if result.get("stop_reason") == "max_tokens" else "complete",
        anthropic_usage.read_tokens(result.get("usage")),
        cost_usd=None if as_count(cost) is None else cost,
    )


def _codex(out: str, _err: str) -> Reply | None:
    text = None
    for event in (as_object(parse(line)) for line in out.encode().splitlines()):
        item, usage = as_object(event.get("item")), as_object(event.get("usage"))
        if event.get("type") == "item.completed" and item.get("type") == "agent_message":
            text = as_text(item.get("text"))
        elif event.get("type") == "turn.failed":
            raise words_error(as_text(as_object(event.get("error")).get("message")))
        elif event.get("type") == "turn.completed":
            counts = (usage.get(f"{name}_tokens") for name in ("input", "output", "cached_input"))
            return Reply(well_formed(text or ""), tokens=_tokens(*(as_count(count) or 0 for count in counts)))
    return None


def _gemini_cli(out: str, err: str) -> Reply | None:
    result = _object(out) or _object(err)
    if error := as_object(result.get("error")):
        code = as_count(error.get("code")) or 0
        raise words_error(as_text(error.get("message")), status=code if code >= 400 else None)
    if "response" not in result:
        return None
    models = as_object(as_object(result.get("stats")).get("models")).values()

    def total(*names: str) -> int:
        return sum(
            as_count(as_object(as_object(each).get("tokens")).get(name)) or 0 for each in models for name in names
        )

    tokens = _tokens(total("prompt"), total("candidates", "thoughts"), total("cached"))
    return Reply(well_formed(as_text(result["response"])), tokens=tokens)


def _tokens(read: int, written: int, cached: int) -> Tokens | None:
    return Tokens(input=read, output=written, cached=min(cached, read)) if read else None


READERS: dict[str, Callable[[str, str], Reply | None]] = {
    "text": lambda out, _err: Reply(out),
    "claude-code": _claude_code,
    "codex": _codex,
    "gemini-cli": _gemini_cli,
}
