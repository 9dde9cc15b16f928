"""The format of a decision that has no file name to tell it.

It goes by the look of the text, never by what parses, so a broken decision is an error and no question.
"""

import re
from typing import Literal

from ..formats.documents import Syntax
from .decision import Decision
from .fields import field_names, plain_key

Format = Syntax | Literal["markdown", "text"]

FRONT_MATTER = re.compile(r"\A\s*+(---|\+\+\+)[ \t]*\n(.*?)^\1[ \t]*$", re.S | re.M)

_JSON = re.compile(r"""\s*+(?://.*+\s*+)*+(?:\{\s*+(?:["'“}/]|\w+\s*:|\Z)|\[\s*+[\[{"\]])""")
FENCE = re.compile(r"^(```|~~~).*?(?:^\1|\Z)", re.S | re.M)
_WHOLE_FENCE = re.compile(r"\s*+```(?:json|ya?ml|toml)\n(.*)\n```\s*", re.S)
_KEY = re.compile(r"""^([ \t]*+)(?:- )?["']?([A-Za-z][\w -]{0,30}?)["']?[ \t]*+([:=])""", re.M)
_TOML_TABLE = re.compile(r"^\[\[?(?:options|evidence|sources|activation)\]\]?[ \t]*$", re.M)
_HEADING = re.compile(r"^ {0,3}(?:#{1,6}[ \t]+\S|(?:={3,}|-{3,})[ \t]*$)", re.M)
_SECTION = re.compile(r"^#{2,6} +(?:context|options|considered|decision|status)\b", re.M | re.I)


def unfence(text: str) -> str:
    """A decision pasted with its code fence, without it. Line numbers stay."""
    fenced = _WHOLE_FENCE.fullmatch(text)
    return "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1] if fenced else text


def sniff(text: str) -> Format:
    if _JSON.match(text):
        return "json"
    front_matter = FRONT_MATTER.match(text)
    if front_matter and text[front_matter.end() :].strip():
        return "markdown"

    prose = FENCE.sub("", text)
    keys = _KEY.findall(prose)
    # Deeper lines are inside a value, and may be in any syntax.
    margin = min((len(indent) for indent, _, _ in keys), default=0)
    outer = [(key, sign) for indent, key, sign in keys if len(indent) == margin]
    is_toml = _are_decision_keys([key for key, sign in outer if sign == "="]) or _TOML_TABLE.search(prose)
    is_yaml = _are_decision_keys([key for key, sign in outer if sign == ":"])

    section = _SECTION.search(prose)
    if section and not any(key == "question" for key, _ in outer):
        return "markdown"
    if is_toml and (not is_yaml or outer[0][1] == "="):
        return "toml"
    if is_yaml:
        return "yaml"
    return "markdown" if _HEADING.search(prose) else "text"


def _are_decision_keys(keys: list[str]) -> bool:
    """Prose capitalises "Context:" and "Options:", so those count only beside a question key."""
    known = [key for key in keys if plain_key(key) in field_names(Decision)]
    questions = [key for key in keys if _is_question_key(key)]
    if any(key.islower() for key in questions) or (questions and len({*known, *questions}) > 1):
        return True
    lower_case = [key for key in known if key.islower()]
    return len(lower_case) > 1 or any(key in ("options", "evidence") for key in lower_case[:1] if key == keys[0])


def _is_question_key(key: str) -> bool:
    """Whether the key is "question" or a misspelling of it. "questions" is not, since it starts prose."""
    key = key.lower()
    return key != "questions" and 7 <= len(key) <= 9 and len(set(key) ^ set("question")) <= 1 and key[0] == "q"
