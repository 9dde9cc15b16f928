"""Ids for the things that were written without one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

_MAX_SLUG = 32
_LINK_TARGET = re.compile(r"\]\([^)\s]*\)")
_FILLERS = {"a", "an", "the", "of", "to", "for", "and"}
_SPELLED = {"+": "p", "#": "sharp"}


def fold(text: str) -> str:
    """The form in which ids and options' texts are compared."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def words(text: str) -> list[str]:
    """The words of a text's first line, in any script. `C++` is `cpp`, and `3.11` stays whole."""
    line = fold(_LINK_TARGET.sub("]", text.strip().partition("\n")[0][:400]))
    line = re.sub(r"(?<=[a-z])(\+\+|#)(?!\w)", lambda m: "".join(_SPELLED[c] for c in m[0]), line)
    line = re.sub(r"(?<!\d)\.|\.(?!\d)", " ", line)
    # Combining marks are no \w, yet many scripts spell their vowels with them.
    return "".join(c if c == "." or unicodedata.category(c)[0] in "LMN" else " " for c in line).split()


def key_words(text: str) -> list[str]:
    every = words(text)
    # The last word is always kept, as in "Plan A".
    return [word for word in every[:-1] if word not in _FILLERS] + every[-1:]


def slugs(texts: Sequence[str], taken: set[str]) -> list[str]:
    """A short unique id for each text. Each is added to `taken`."""
    phrases = [key_words(text) for text in texts]
    alike = defaultdict(list)
    for phrase in phrases:
        alike[_shorten(phrase)].append(phrase)
    shared = {slug: set(group[0]).intersection(*group) for slug, group in alike.items() if len(group) > 1}

    ids = []
    for phrase in phrases:
        slug = _shorten(phrase)
        if slug in shared:
            # Texts that start alike are named by the words that set them apart.
            slug = _shorten(phrase[:1] + [word for word in phrase[1:] if word not in shared[slug]])
        ids.append(next(_free(_spellings(slug), taken)))
    return ids


def numbered(prefix: str, position: int, taken: set[str]) -> str:
    """`E3` for the third item, or the next number that is free."""
    return next(_free((f"{prefix}{number}" for number in count(position)), taken))


def _shorten(phrase: Sequence[str]) -> str:
    slug = "-".join(phrase)
    if len(slug) > _MAX_SLUG:
        slug = slug[: _MAX_SLUG + 1].rpartition("-")[0] or slug[:_MAX_SLUG]
    return slug or "option"


def _spellings(slug: str) -> Iterator[str]:
    yield slug
    # A number would make "1" into "1-2", which reads as a range.
    yield f"{slug}-option"
    yield from (f"{slug}-option-{number}" for number in count(2))


def _free(candidates: Iterator[str], taken: set[str]) -> Iterator[str]:
    for candidate in candidates:
        if (folded := fold(candidate)) not in taken:
            taken.add(folded)
            yield candidate
