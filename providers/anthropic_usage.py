"""Token counts in Anthropic's format, which its API and its coding agent share."""

from orchestrator.engine.calls.provider import Tokens

from .wire import as_count, as_object

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def read_tokens(usage: object) -> Tokens | None:
    counts = as_object(usage)
    if isinstance(steps := counts.get("iterations"), list) and len(steps) > 1:
        # The server took several steps. All are billed, and the outer counts leave some out.
        counts = {name: sum(as_count(as_object(step).get(name)) or 0 for step in steps) for name in _COUNTS}
    fresh, output = as_count(counts.get("input_tokens")), as_count(counts.get("output_tokens"))
    cached = as_count(counts.get("cache_read_input_tokens")) or 0
    written = as_count(counts.get("cache_creation_input_tokens")) or 0
    # A prompt always has tokens, so zero means that the server did not count them.
    if fresh is None or output is None or fresh + cached + written == 0:
        return None
    return Tokens(input=fresh + cached + written, output=output, cached=cached, cache_written=written)
