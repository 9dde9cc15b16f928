"""JSON, YAML and TOML as plain dicts, lists and scalars, under one set of limits."""

import json
import re
import tomllib
from pathlib import Path
from typing import Literal

from ..errors import InputError
from .faults import LONE_SURROGATE, MAX_DEPTH, SURROGATE, TOO_DEEP, DocumentFault, duplicate_key
from .text import read_text

Syntax = Literal["json", "yaml", "toml"]
SYNTAXES: dict[str, Syntax] = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}

_JSON_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[\[\]{}]|NaN|Infinity')
_NO_BREAK_SPACE = re.compile(r"(?m)(?:^ *+|[:=,-])\xa0")
_DEEP_TOML_KEY = re.compile(rf"""(?m)^[ \t\[]*+(?:[\w"'-]++ *+\. *+){{{MAX_DEPTH + 1}}}""")


def read_document(path: Path) -> object:
    syntax = SYNTAXES.get(path.suffix.lower())
    if syntax is None:
        raise InputError(f"{path}: unknown file type. End its name with one of {', '.join(SYNTAXES)}.")
    return parse_document(read_text(path), syntax, str(path))


def read_json(path: Path) -> object:
    return parse_document(read_text(path), "json", str(path))


def parse_document(text: str, syntax: Syntax, where: str, *, lines: bool = True) -> object:
    """In YAML every scalar but null stays the string that was typed; validation converts it.

    Without `lines`, `where` names the line already.
    """
    try:
        if found := SURROGATE.search(text):
            raise DocumentFault(LONE_SURROGATE, _line_of(found))
        if syntax == "json":
            return _parse_json(text)
        if syntax == "toml":
            return _parse_toml(text)

        from .yaml_tree import parse_yaml

        return parse_yaml(text)
    except DocumentFault as fault:
        place = f"{where}, line {fault.line}" if fault.line and lines else where
        pasted = _NO_BREAK_SPACE.search(text)
        hint = f" Line {_line_of(pasted)} has a no-break space; retype it as a space." if pasted else ""
        raise InputError(f"{place}: {fault}{hint}") from None


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def _parse_json(text: str) -> object:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        message = f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}."
        raise DocumentFault(f"{message} Check the commas, quotes and brackets.", error.lineno) from None
    except RecursionError:
        _check_json(text)
        raise DocumentFault(TOO_DEEP) from None
    except ValueError:
        raise DocumentFault("a number has too many digits. Put it in quotes.") from None
    _check_json(text)
    return data


def _check_json(text: str) -> None:
    """Refuse what the json module lets through. Its hooks know no line, so this reads the tokens."""
    keys: list[set[str]] = []
    for match in _JSON_TOKEN.finditer(text):
        token, is_key = match[1] or match[0], match[2]
        if token[0] == '"':
            string = json.loads(token) if "\\u" in token else token[1:-1]
            if not string.isascii() and SURROGATE.search(string):
                raise DocumentFault(LONE_SURROGATE, _line_of(match))
            if is_key:
                if string in keys[-1]:
                    raise DocumentFault(duplicate_key(string), _line_of(match))
                keys[-1].add(string)
        elif token in "[{":
            keys.append(set())
            if len(keys) > MAX_DEPTH:
                raise DocumentFault(TOO_DEEP, _line_of(match))
        elif token in "]}":
            keys.pop()
        else:
            raise DocumentFault(f"{token} is not a JSON number. Write a number or null.", _line_of(match))


def _parse_toml(text: str) -> object:
    # tomllib takes time and memory that grow with the square of a dotted key's length.
    if found := _DEEP_TOML_KEY.search(text):
        raise DocumentFault(TOO_DEEP, _line_of(found))
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        reason, _, place = str(error).rpartition(" (at ")
        line = re.match(r"line (\d+)", place)
        raise DocumentFault(
            f"not valid TOML: {reason}. Give each key once, and put text in quotes.",
            int(line[1]) if line else text.rstrip().count("\n") + 1,
        ) from None
    except RecursionError:
        raise DocumentFault(TOO_DEEP) from None
    except ValueError:
        raise DocumentFault("a number has too many digits. Put it in quotes.") from None
    _check_depth(data, 1)
    return data


def _check_depth(data: object, depth: int) -> None:
    if isinstance(data, dict | list):
        if depth > MAX_DEPTH:
            raise DocumentFault(TOO_DEEP)
        for child in data.values() if isinstance(data, dict) else data:
            _check_depth(child, depth + 1)
