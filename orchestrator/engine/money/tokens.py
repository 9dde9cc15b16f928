"""Token counts without a tokenizer: a likely one, and bounds that hold for any model."""

import re

from pydantic_core import to_json

from ..calls.provider import Request

_WORD = re.compile(r"[^\W_]+")
_CHAT_FRAMING = 512  # role markers, and what a provider adds to ask for JSON
_SMALLEST_CONTEXT = 2048


def likely(text: str) -> int:
    return len(text.encode()) // 4


def most(request: Request) -> int:
    """An upper bound on the input tokens: no tokenizer makes more than one token for each byte."""
    return len(request.text.encode()) + len(to_json(request.schema, indent=0)) + _CHAT_FRAMING


def was_cut(text: str, counted: int) -> bool:
    """Whether a server that counted so many prompt tokens cannot have read all of `text`."""
    expected = likely(text)
    if expected <= _SMALLEST_CONTEXT or not 0 < counted < expected:
        return False
    # A word takes at least one token. A count at a power of two suggests that a context limit was hit.
    at_a_limit = counted >= _SMALLEST_CONTEXT - 1 and 1 in (counted.bit_count(), (counted + 1).bit_count())
    return expected > 1.15 * counted and (at_a_limit or counted < 0.9 * len(_WORD.findall(text)))
