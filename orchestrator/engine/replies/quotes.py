"""Whether a quote stands in a text as a reader sees it.

Markup, white space and the style of dashes and quotation marks do not count. Numbers, signs and whole words do.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import cached_property

FEWEST_WORDS = 3
SHORT_GAP = 24
TOO_SHORT = "the quote is too short to check"
NOT_THERE = "the quote is not in that text"

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_GAP = re.compile(r"[\[(]\s*(?:\.\.\.|…)\s*[\])]|\.\s?\.\s?\.|…")
_NEGATION = re.compile(r"\b(?:not?|never|n?either|nor|none|without|cannot|hardly|\w+n\0t)\b", re.IGNORECASE)
_STRUCK = re.compile(
    r"~~(?=[^\s~])((?:[^~\n]|~(?!~)|\n(?!\n))+?)(?<!\s)~~|<(del|s|strike)>(.{1,5000}?)</\2>", re.I | re.S
)
_RAISED = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")
_WORD_START = "\1"
_BETWEEN_WORDS = re.compile("(?<=[a-z]) (?=[a-z])")
_PIECE = 10_000

# What a reader does not see, in the order that it is taken out.
_UNSEEN = [
    (re.compile(pattern, re.MULTILINE), seen)
    for pattern, seen in (
        (r"<!--(?s:.{0,5000}?)-->|\[\^[\w-]{1,40}\]|^[ \t>]*(?:```|~~~).*", " "),
        (r"!\[[^\[\]]{0,500}\]\([^()\n]*\)", " "),
        (r"\[((?:[^\[\]]|\[[^\[\]]*\]){0,500})\](?:\((?:[^()\n]|\([^()\n]*\))*\)|\[[^\[\]\n]*\])", r"\1"),
        (r"<(\w+:[^\s<>]+|[^\s<>@]+@[^\s<>]+)>", r"\1"),
        (r"<sup>", "^"),
        (r"</?(?:a|b|i|u|em|strong|code|kbd|mark|span|sub|sup|ins)\b[^<>]{0,500}>", ""),
        (r"</?(?:br|p|div|li|[ou]l|t[dhr]|table|h[1-6]|details|summary|img|pre)\b[^<>]{0,500}>", " "),
        (r"^[ \t|:]*[-=][-=|: \t]{2,}$|^(?:[ \t]*(?:>|//+|[-+*](?: \[[ xX]\])?(?= )))+", ""),
    )
]
_LIST_NUMBER = re.compile(r"^[ \t]*\d{1,3}[.)](?= )", re.MULTILINE)

# What does not count, in a quote and in its text alike. A space stays where it parts two words.
_IGNORED = [
    (re.compile(pattern), counted)
    for pattern, counted in (
        ("[\0\1\u200b-\u200d\u2060\ufeff]|\u00ad\\s*", ""),
        ("['’](?<=n.)(?=t\\b)", "\0"),
        (r"\*(?<=\d\*)(\*?)(?=\d)|\*(?<=\d \*)()(?= \d)", r"×\1"),
        (r"[*\\\[\]`]+", ""),
        ("[\"'´‘’‚‛“”„‟«»‹›′″「」『』_|•◦▪]+|#(?<!\\w#)#*(?!\\w)", " "),
        (r"(?:[—―]|--+)(?<=\S.)|[—―](?!\d)|---+", " - "),
        ("[-‐‑‒–—―−]+", "-"),
        (r"-(?<=[^\W\d]-)[ \t]*\n\s*(?=[^\W\d])|-(?:(?<=\b[Nn]on-)|(?<=\b[Uu]n-)|(?<=\b[Nn]o-))", ""),
        (r" -(?<=[\d%] -) (?=\d)", "-"),
        (r"-(?:(?=\s|\Z)|(?<=[^\W\d]-)(?<!\d[eE]-))", " "),
        (r"\s(?<=\d\s)\s*(?=\d)", " · "),
    )
]


class Reading:
    """One way of reading a text: its characters without spaces, and the same with each word's start marked."""

    def __init__(self, text: str) -> None:
        spaced = [" " + " ".join(_counted(piece).split()) for piece in _pieces(_with_strokes(text))]
        self.text = "".join(piece.replace(" ", "") for piece in spaced)
        self._starts = b"".join(re.sub(" .", _WORD_START, piece).encode("ascii", "replace") for piece in spaced)

    def holds(self, pieces: list[str]) -> bool:
        """Whether the pieces stand in it in order. A short gap between two may hide no negation."""
        end = 0
        for index, piece in enumerate(pieces):
            # A quote may change the case of its first letter, to fit its own sentence.
            spellings = dict.fromkeys([piece, piece[0].swapcase() + piece[1:]])
            found = [start for each in spellings if (start := next(self._find(each, end), None)) is not None]
            if not found or (
                index and min(found) - end <= SHORT_GAP and _NEGATION.search(self._words(end, min(found)))
            ):
                return False
            end = min(found) + len(piece)
        return True

    def _find(self, piece: str, start: int) -> Iterator[int]:
        while (start := self.text.find(piece, start)) >= 0:
            if not (self._splits(start, opening=True) or self._splits(start + len(piece), opening=False)):
                yield start
            start += 1

    def _splits(self, at: int, *, opening: bool) -> bool:
        """Whether a quote that opens or ends here would cut a word or a number: "safe" does not quote "unsafe"."""
        before, after = self._words(max(0, at - 2), at), self._words(at, at + 2)
        if _WORD.fullmatch((before[-1:] + after[:1]).replace("\0", "t")) and before and after:
            return True
        if opening:
            return bool(re.search(r"(?:\d[,:/]|[-^]|[\d ]\.)$", before) and re.match(r"[$€£.]?\d", after))
        return bool(before[-1:].isdigit() and re.match(r"[-.,^]\d|%", after))

    def _words(self, start: int, end: int) -> str:
        pairs = zip(self.text[start:end], self._starts[start:end], strict=True)
        return "".join(f" {character}" if mark == ord(_WORD_START) else character for character, mark in pairs)


class Quotable:
    """A text that is prepared once for any number of quotes. A quote may copy it as it is typed, or as it is shown."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._as_typed = Reading(text)

    @cached_property
    def _as_shown(self) -> list[Reading]:
        """Most quotes are found as typed, so these are made only for one that is not."""
        shown = _STRUCK.sub(" ", self._text)
        for pattern, seen in _UNSEEN:
            shown = pattern.sub(seen, shown)
        shown = html.unescape(shown)
        return [Reading(each) for each in dict.fromkeys([shown, _LIST_NUMBER.sub("", shown)]) if each != self._text]

    def fault(self, quote: str) -> str | None:
        """Why the quote fails, or None."""
        fault = self._fault(split := _GAP.split(quote))
        # The dots may be the text's own, and no gap.
        return None if fault and split[1:] and not self._fault([quote]) else fault

    def _fault(self, split: list[str]) -> str | None:
        typed = [piece.strip().rstrip(".,;:。") for piece in split]
        pieces = [piece for piece in (Reading(each).text for each in typed) if piece]
        # Scattered words can be found in any text, so one piece must be long enough by itself, or be a whole line.
        if not pieces or (max(len(_WORD.findall(each)) for each in typed) < FEWEST_WORDS and not self._is_line(typed)):
            return TOO_SHORT
        is_there = self._as_typed.holds(pieces) or any(reading.holds(pieces) for reading in self._as_shown)
        return None if is_there else NOT_THERE

    def _is_line(self, typed: list[str]) -> bool:
        return len(typed) == 1 and bool(re.search(rf"(?im)^[^\w\n]*{re.escape(typed[0])}[^\w\n]*$", self._text))


def _with_strokes(text: str) -> str:
    """Struck-out text gets a stroke through each character, so only a quote that strikes it too can match."""
    return _STRUCK.sub(lambda found: "".join(f"{each}\u0336" for each in "".join((found[1] or found[3]).split())), text)


def _pieces(text: str) -> Iterator[str]:
    """A long text, cut between two plain words, where no rule of `_counted` reaches across.

    A pattern holds the interpreter until it is done, and a whole large text would hold up a server's other clients.
    """
    start = 0
    while cut := _BETWEEN_WORDS.search(text, start + _PIECE):
        yield text[start : cut.start()]
        start = cut.start()
    yield text[start:]


def _counted(text: str) -> str:
    if not text.isascii():
        text = _RAISED.sub(r"^\g<0>", text.replace("´", "'").replace("″", '"'))
        text = unicodedata.normalize("NFKC", re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)).replace("⁄", "/")
    for pattern, counted in _IGNORED:
        text = pattern.sub(counted, text)
    return text
