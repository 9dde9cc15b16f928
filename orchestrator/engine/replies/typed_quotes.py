"""The first release's check of a quote, in which markup counts. Its runs are resumed and verified with it."""

import re
import unicodedata

FEWEST_WORDS = 3

_QUOTATION_MARKS = dict.fromkeys(map(ord, "\"'`´‘’‚‛“”„‟«»‹›′″「」『』"))
_GAP = re.compile(r"\[\s*\.\.\.\s*\]|\.\s?\.\s?\.")
# Scripts without spaces count by the character.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_QUOTATION_MARKS))


def quote_fault(quote: str, text: str) -> str | None:
    """Why the quote fails, or None. White space, Unicode form, quotation marks and marked gaps do not count."""
    whole = "".join(_plain(text).split())
    spaced = [piece for piece in _GAP.split(_plain(quote)) if piece.strip()]
    pieces = ["".join(piece.split()) for piece in spaced]
    # One piece must be long enough by itself: scattered words can be found in any text.
    if not pieces or (max(len(_WORD.findall(piece)) for piece in spaced) < FEWEST_WORDS and pieces != [whole]):
        return "the quote is too short to check"
    position = 0
    for piece in pieces:
        if (position := _find(piece, whole, position, text)) < 0:
            return "the quote is not in that text"
    return None


def _find(piece: str, whole: str, start: int, text: str) -> int:
    """The index where the piece ends, or -1. It may not split a number: "3 rows" does not quote "13 rows"."""
    found = whole.find(piece, start)
    if found >= 0 and (piece[0].isdigit() or piece[-1].isdigit()):
        loosely = r"\s*".join(map(re.escape, piece))
        before = r"(?<!\d)(?<!\d[.,])" if piece[0].isdigit() else ""
        after = r"(?![.,]?\d)" if piece[-1].isdigit() else ""
        if not re.search(before + loosely + after, _plain(text)):
            return -1
    return found + len(piece) if found >= 0 else -1
