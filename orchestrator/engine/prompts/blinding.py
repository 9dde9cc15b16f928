"""Taking the author's name off a reply before another seat reads it."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, TypeVar

from ...values import sha256

T = TypeVar("T")

WITHHELD = "[withheld]"

_VENDOR = (
    r"(?:Claude|Anthropic|ChatGPT|GPT|OpenAI|Gemini|Gemma|Google|DeepMind|DeepSeek|Kimi|Moonshot|Qwen|Alibaba"
    r"|Llama|Meta|Mistral|Grok|xAI|SmolLM|Hugging Face)(?:-?\d[\w.-]*\w|-?\d)?(?!\w)"
    r"(?:'s)?(?: (?:Claude|Gemini|Opus|Sonnet|Haiku|Fable|Flash|Pro|AI|model|assistant|\d+(?:\.\d+)?)\b)*"
)
_MAKER = rf"(?:made|trained|built|developed|created) by {_VENDOR}"
_AN_AI = r"an? (?:AI|(?:AI |large )?(?:language )?(?:model|assistant))"
_SELF_REFERENCE = re.compile(
    rf"(?:^|(?<=[.!?:;] ))(?:Speaking )?as (?:an? )?(?:{_VENDOR}|{_AN_AI} (?:{_MAKER}|from {_VENDOR})), ?"
    rf"|\bas (?:an? )?{_VENDOR},?(?= I\b)"
    rf"|\b(?:I am|I['’]m|my name is) (?:an? )?{_VENDOR}(?:, (?:{_AN_AI} )?{_MAKER})?"
    rf"|(?<=\bI), {_VENDOR},"
    rf"|\b(?:I was|I am {_AN_AI}|I['’]m {_AN_AI}) {_MAKER}"
    rf"|(?:^|(?<=[.!?] ))[-–—]{{1,2}} ?{_VENDOR}\.?\Z",
    re.IGNORECASE | re.MULTILINE,
)
_BEFORE_A_SIGNATURE = (
    "perspective of",
    "standpoint of",
    "viewpoint of",
    "view of",
    "my lens,",
    "my focus is",
    "my angle is",
)


def letters(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    quotient, remainder = divmod(index, 26)
    return (letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


def turned(items: Sequence[T], reader: int) -> list[T]:
    """Rotate the items so that each reader sees another first. Every second full cycle reverses the rest."""
    lap, first = divmod(reader, len(items))
    rest = [*items[first + 1 :], *items[:first]]
    return [items[first], *(reversed(rest) if lap % 2 else rest)]


def lettered(items: Sequence[T], noun: str, seed: str) -> dict[str, T]:
    """The items under labels such as `Response A`, shuffled by the seed alike on every Python version."""
    order = sorted(range(len(items)), key=lambda index: sha256(seed, noun, str(index)))
    return {f"{noun} {letters(place)}": items[index] for place, index in enumerate(order)}


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """The ways that a seat may write each label: `Response B`, or just `B`."""
    return {spelling: label for label in labels for spelling in (label, label.split()[-1])}


@lru_cache(maxsize=256)
def _any_of(*names: str) -> str:
    longest_first = sorted(names, key=lambda name: (-len(name), name))
    # "change risk", "change-risk" and "change_risk" are one name.
    spelled = (r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", name))) for name in longest_first)
    return rf"(?<!\w)(?:{'|'.join(spelled)})(?!\w)" if longest_first else "(?!)"


def mentions(text: str, names: Iterable[str]) -> list[str]:
    """The names that stand in `text` as whole words, in any case."""
    return [name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE)]


class Blinder:
    """Removes ids and vendors' self-references, unless `known` itself uses them, and lens names that are signatures.

    "From the cost axis" is a signature, and "the cost stays low" is not. The first release removed `every_mention`.
    """

    def __init__(self, *, ids: Iterable[str], lenses: Iterable[str], known: str, every_mention: bool = False) -> None:
        lens = _any_of(*(lenses := list(lenses)))
        ids = set(ids)
        self._any_name = re.compile(_any_of(*sorted({*ids, *lenses})), re.IGNORECASE)
        self._names = self._any_name if every_mention else re.compile(_any_of(*sorted(ids)), re.IGNORECASE)
        signature = (
            rf"{lens}(?=['\"”’]? (?:lens|axis|advocate|perspective|standpoint|viewpoint)\b)"
            rf"|(?:(?<=\blens: )|(?<=\baxis: )|(?<=\blens is )|(?<=\baxis is )|(?<=\badvocate for )"
            rf"|(?<=\blens of )|(?<=\baxis of )|(?<=\baxis, )){lens}|\A{lens}(?=:)"
        )
        after = "|".join(rf"(?<=\b{words} )" for words in _BEFORE_A_SIGNATURE)
        more = (
            rf"|{lens}(?=[*'\"”’]* (?:lens|axis|angle|grounds|point of view|member|seat|brief)\b)|(?:{after}){lens}"
            rf"|(?:(?<=\AOn )|(?<=\AFor )|(?<=\AIn terms of )|(?<=\AJudged on )){lens}(?=[,:]| alone)"
            rf"|(?<=\A\*\*){lens}(?=:|\*\*:)"
        )
        self._signature = re.compile(signature if every_mention else signature + more, re.IGNORECASE)
        self._is_known = cache(lambda words: bool(re.search(_any_of(words), known, re.IGNORECASE)))

    def __call__(self, data: Any) -> Any:
        """A blinded copy of a text, or of every text in plain JSON data."""
        if isinstance(data, dict):
            return {key: self(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self(item) for item in data]
        if not isinstance(data, str):
            return data
        text = _SELF_REFERENCE.sub(lambda found: self._unless_known(found[0], ""), data)
        if not self._any_name.search(text):
            return text
        text = self._signature.sub(WITHHELD, text)
        return self._names.sub(lambda found: self._unless_known(found[0], WITHHELD), text)

    def _unless_known(self, words: str, replacement: str) -> str:
        return words if self._is_known(words.strip()) else replacement
