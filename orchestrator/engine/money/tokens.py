"""Token counts without a tokenizer: a likely one, and bounds that hold for any model."""

import re

from pydantic_core import to_json

from ..calls.provider import Request

_WORD = re.compile(r"[^\W_]+")
_CHAT_FRAMING = 512  # role markers, and what a provider adds to ask for JSON
_SMALLEST_CONTEXT = 2048
_PIECE = 50_000


def likely(prompt: str | Request) -> int:
    return _size(prompt) // 4


def _size(prompt: str | Request) -> int:
    """Bytes of UTF-8. It is asked several times a call, so a prompt of megabytes is neither joined nor copied whole."""
    if isinstance(prompt, Request):
        return sum(_size(part) + 2 for part in prompt.parts) - 2
    if prompt.isascii():
        return len(prompt)
    return sum(len(prompt[at : at + _PIECE].encode()) for at in range(0, len(prompt), _PIECE))


def most(request: Request) -> int:
    """An upper bound on the input tokens: no tokenizer makes more than one token for each byte."""
    return _size(request) + len(to_json(request.schema, indent=0)) + _CHAT_FRAMING


def was_cut(text: str, counted: int) -> bool:
    """Whether a server that counted so many prompt tokens cannot have read all of `text`."""
    expected = likely(text)
    if expected <= _SMALLEST_CONTEXT or not 0 < counted < expected:
        return False
    # A word takes at least one token. A count at a power of two suggests that a context limit was hit.
    at_a_limit = counted >= _SMALLEST_CONTEXT - 1 and 1 in (counted.bit_count(), (counted + 1).bit_count())
    return expected > 1.15 * counted and (at_a_limit or counted < 0.9 * len(_WORD.findall(text)))
