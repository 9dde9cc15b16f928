"""Parsed data to a model, with pydantic's errors put in the user's terms."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from ..errors import InputError

M = TypeVar("M", bound=BaseModel)

_MAX_SHOWN = 8
_EXPECTED = {
    **dict.fromkeys(("model_type", "dict_type", "model_attributes_type"), "keys with values"),
    **dict.fromkeys(("tuple_type", "list_type", "set_type", "frozen_set_type"), "a list"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing"), "a number"),
    "string_type": "text",
}


def validate(model: type[M], data: object, where: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        errors = error.errors(include_url=False)
    problems = list(dict.fromkeys(_describe(model, error) for error in errors[:_MAX_SHOWN]))
    if len(errors) > _MAX_SHOWN:
        problems.append(f"and {len(errors) - _MAX_SHOWN:,} more.")
    if len(problems) == 1:
        raise InputError(f"{where}: {problems[0]}")
    raise InputError("\n  ".join([f"{where}:", *problems]))


def nearest(word: str, known: Iterable[str], *, cutoff: float = 0.5) -> str | None:
    """The known name that the word is most likely a misspelling of."""
    names = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word[:200].casefold(), names, n=1, cutoff=cutoff)
    return names[close[0]] if close else None


def _describe(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    place, keys = _follow(model, error["loc"])
    kind, given = error["type"], error["input"]
    if kind == "extra_forbidden":
        # The value is not shown: it may be a secret under a wrong key.
        guess = nearest(str(error["loc"][-1]), keys)
        problem = "unknown key. " + (f"Did you mean {guess!r}?" if guess else f"Use: {', '.join(keys)}.")
    elif kind == "missing":
        problem = "this key is required. Add it."
    elif kind in ("literal_error", "enum"):
        problem = f"{_show(given)} is not valid. Use {error['ctx']['expected']}."
    elif kind in _EXPECTED:
        problem = f"expected {_EXPECTED[kind]}, but found {_show(given)}."
    else:
        problem = error["msg"].removeprefix("Value error, ")
    return f"{place}: {problem}" if place else problem


def _show(value: object) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, Mapping):
        return "keys with values"
    if isinstance(value, list | tuple):
        return "a list"
    shown = repr(value)
    return shown if len(shown) <= 60 else shown[:57] + "..."


def _follow(model: type[BaseModel], location: Sequence[int | str]) -> tuple[str, list[str]]:
    """The place as users write it, and the keys that are known at its last step."""
    place = ""
    keys: list[str] = []
    types: list[Any] = [model]
    for step in location:
        choices = [choice for annotation in types for choice in alternatives(annotation)]
        fields = {
            field.alias or name: field.annotation
            for choice in choices
            if isinstance(choice, type) and issubclass(choice, BaseModel)
            for name, field in choice.model_fields.items()
        }
        if len(choices) > 1 and isinstance(step, str) and step not in fields:
            # In a union, pydantic adds the name of the member that it tried.
            types = [c for c in choices if getattr(c, "__name__", "") == step] or choices
            if step is not location[-1] or not fields or len(types) == 1:
                continue
        keys = list(fields)
        if isinstance(step, str) and step in fields:
            types = [fields[step]]
        else:
            types = [_item_type(choice) for choice in choices if get_args(choice)]
        place += f"[{step}]" if isinstance(step, int) else f".{_key(step)}"
    return place.removeprefix("."), keys


def alternatives(annotation: Any) -> list[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        return alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [choice for member in get_args(annotation) for choice in alternatives(member)]
    return [] if annotation is type(None) else [annotation]


def _item_type(container: Any) -> Any:
    return [argument for argument in get_args(container) if argument is not Ellipsis][-1]


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]{1,80}", name) else json.dumps(name[:80])
