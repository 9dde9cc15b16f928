"""Field types that take values as people write them."""

import re
from collections.abc import Mapping
from datetime import date, time
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, GetJsonSchemaHandler, model_validator

from ..formats.faults import LONE_SURROGATE, SURROGATE, duplicate_key
from ..values import Value
from .packet import Label

MAX_ID_LENGTH = 120

_SEPARATORS = re.compile(r"[\s_-]+")


def _as_text(value: object) -> object:
    if isinstance(value, str):
        if not value.isascii() and SURROGATE.search(value):
            raise ValueError(LONE_SURROGATE)
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | date | time) else value


def _as_line(value: object) -> object:
    # YAML reads `- Budget: 5k` as a mapping, though a line of text was meant.
    if isinstance(value, Mapping) and len(value) == 1:
        ((key, rest),) = value.items()
        if isinstance(rest := _as_text(rest), str):
            return f"{key}: {rest}"
    return value


def as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float | date | Mapping | BaseModel) else value


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _as_lines(value: object) -> object:
    items = as_list(value)
    if isinstance(items, list | tuple):
        return [_as_line(item) for item in items if not _is_blank(item)]
    return items


def _check_id(value: str) -> str:
    if len(value) > MAX_ID_LENGTH or not value.isprintable():
        raise ValueError(f"an id is one line of at most {MAX_ID_LENGTH} visible characters. Shorten it.")
    return value


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Verbatim = Annotated[str, BeforeValidator(_as_text)]
Text = Annotated[Verbatim, AfterValidator(str.strip)]
Lines = Annotated[tuple[Text, ...], BeforeValidator(_as_lines, json_schema_input_type=list[str] | str)]
Id = Annotated[Text, AfterValidator(_check_id)]
Flag = Annotated[bool, BeforeValidator(_lower)]
AnyCaseLabel = Annotated[Label, BeforeValidator(_lower)]


def plain_key(key: str) -> str:
    """Normalise a key, so that `Status quo`, `status-quo` and `statusQuo` are equal."""
    return _SEPARATORS.sub("", key).casefold()


@cache
def field_names(model: type[BaseModel]) -> dict[str, str]:
    return {plain_key(name): name for name in model.model_fields}


class Written(Value):
    """A record whose keys may be spelled loosely, and where a blank value is one not given."""

    shorthand: ClassVar[str | None] = None
    """The field that a plain string stands for."""

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core)
        if cls.shorthand:
            handler.resolve_ref_schema(schema)["type"] = ["object", "string"]
        return schema

    @model_validator(mode="before")
    @classmethod
    def _respell(cls, data: object) -> object:
        if isinstance(data, BaseModel):
            data = dict(data)
        if not isinstance(data, Mapping):
            is_plain = cls.shorthand and isinstance(text := _as_text(data), str)
            return {cls.shorthand: text} if is_plain else data

        names = field_names(cls)
        respelled = {}
        for key, value in data.items():
            name = names.get(plain_key(str(key)))
            if name in respelled:
                raise ValueError(duplicate_key(str(name)))
            if name is None or not _is_blank(value):
                respelled[name or key] = value
        return respelled
