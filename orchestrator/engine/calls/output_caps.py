"""Lowering an output cap that a server refuses as too high for its window, its token rate or the credit left."""

import re
from dataclasses import dataclass, replace

from ..money import tokens
from .provider import ProviderError, Request
from .requests import LEAST_CAP

MOST_LOWERINGS = 4
MARGIN = 32

_ABOUT_THE_CAP = re.compile(r"max_\w*tokens|completion|output|requested")
_MOST_OUTPUT = re.compile(
    r"(?:can only afford|supports at most|max_tokens: \d+ >|less than or equal to|max_tokens is \[1,) `?(\d+)"
)
_SHARED_LIMIT = re.compile(r"\+ \d+ > (\d+)|(?:context length|model length|\blimit)\D{0,12}(\d+)(?! ?\+)\b")
_INPUT = re.compile(r"input takes (\d+)|(\d+) (?:input tokens|in the messages|of text input|\+ \d+ >)")
_REQUESTED = re.compile(r"requested (?:about )?(\d+)\b(?! output)")


@dataclass(frozen=True, slots=True)
class _Ceiling:
    cap: int
    beside: int | None
    """The prompt's tokens, where it shares the limit."""


class OutputCaps:
    """What each model's server has said of its cap, so that later calls are not refused first."""

    def __init__(self) -> None:
        self._ceilings: dict[str, _Ceiling] = {}

    def fitted(self, model: str, request: Request) -> Request:
        if not (ceiling := self._ceilings.get(model)):
            return request
        more = 0 if ceiling.beside is None else tokens.likely(request) - ceiling.beside
        cap = ceiling.cap - max(more * 4 // 3, more * 2 // 3)
        return replace(request, max_output_tokens=cap) if LEAST_CAP <= cap < request.max_output_tokens else request

    def learn(self, model: str, request: Request, error: ProviderError) -> bool:
        """Whether the error says that a lower cap would pass."""
        words = re.sub(r"(?<=\d),(?=\d{3})", "", str(error).lower())
        if error.fault not in ("too_long", "rejected", "credit") or not _ABOUT_THE_CAP.search(words):
            return False
        asked, prompt = request.max_output_tokens, tokens.likely(request)
        if most := _number(_MOST_OUTPUT, words):
            ceiling = _Ceiling(most, None)
        else:
            taken = _number(_INPUT, words) or _number(_REQUESTED, words) - asked
            if taken <= 0 or "at least" in words:  # The server did not count the prompt.
                taken = max(taken, prompt * 4 // 3)
            ceiling = _Ceiling(_number(_SHARED_LIMIT, words) - taken - MARGIN, prompt)
        if passes := LEAST_CAP <= ceiling.cap < asked:
            self._ceilings[model] = ceiling
        return passes


def _number(pattern: re.Pattern[str], words: str) -> int:
    found = pattern.search(words)
    return int(next(filter(None, found.groups()))[:12]) if found else 0
