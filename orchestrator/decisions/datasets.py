"""Data sets as they are published: choices in a list or in columns, and an answer as a letter, an index or text."""

import re
from collections.abc import Collection, Iterable, Sequence
from string import ascii_uppercase

from ..errors import InputError
from .fields import plain_key
from .ids import fold

FORMS = ("text", "letter", "index0", "index1")

_CHOICE = re.compile(r"(?:choice|answer|ending|op)_?(?:\d|[a-j])")
_ANSWERS = ("answer", "answerkey", "answerindex", "label", "target", "gold", "correctanswer", "bestanswer", "cop")
_QUESTIONS = ("question", "input", "prompt", "problem", "query")


def place_of(answer: str, choices: Sequence[str], form: str) -> int | None:
    """Which choice an answer names, if it is read in this form."""
    if form == "text":
        return next((place for place, choice in enumerate(choices) if fold(choice) == fold(answer)), None)
    bare = answer.strip().strip("().").upper()
    if form == "letter":
        place = ascii_uppercase.find(bare) if len(bare) == 1 else -1
    else:
        place = int(float(bare)) - (form == "index1") if re.fullmatch(r"\d{1,3}(\.0)?", bare) else -1
    return place if 0 <= place < len(choices) else None


def form_of(answers: Iterable[tuple[str, str, Sequence[str]]], column: str) -> str:
    """The one form that fits every answer. Each comes with its row's place and choices."""
    forms, differ = list(FORMS), set()
    for where, answer, choices in answers:
        places = {form: place for form in forms if (place := place_of(answer, choices, form)) is not None}
        if not (forms := list(places)):
            raise InputError(
                f"{where}: {column} {answer[:40]!r} names none of its choices as the rows above do, "
                "by text, letter or number."
            )
        differ |= {(one, other) for one in forms for other in forms if places[one] != places[other]}
    if any(one in forms and other in forms for one, other in differ):
        spelled = " or ".join(f"--map expected={column}:{form}" for form in forms)
        raise InputError(f"The answers in {column} can be read in more than one way. Give {spelled}.")
    return forms[0]


def mapping_for(columns: Collection[str]) -> list[str]:
    """The --map values for columns that look like a data set's, or none."""
    by_key = {plain_key(name): name for name in columns}
    letters = [by_key[letter] for letter in "abcdefghij" if letter in by_key] if {"a", "b"} <= by_key.keys() else []
    listed = [by_key[key] for key in ("choices", "endings") if key in by_key]
    choices = listed[:1] or [name for key, name in by_key.items() if _CHOICE.fullmatch(key)] or letters
    found = {
        "question": [by_key[key] for key in _QUESTIONS if key in by_key][:1] * ("question" not in by_key),
        "options": choices if listed or len(choices) > 1 else [],
        "expected": [by_key[key] for key in _ANSWERS if key in by_key][:1] * ("expected" not in by_key),
    }
    return [f"{field}={','.join(names)}" for field, names in found.items() if names]
