"""From a model's text to a valid reply. Harmless wrapping is accepted; nothing is guessed."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError

from .schemas import PAIRS, Schema

R = TypeVar("R", bound=BaseModel)

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
"""A field that may not be left blank."""

Choices = Mapping[str, Sequence[str] | Mapping[str, str]]
"""By field name, the closed set of its values. A mapping gives the value that each spelling means."""

READING = 2
"""Stored with each reply, so that a replay reads it as it was read. The first took no comments and fewer tags."""

_LANDMARKS = {
    1: re.compile(r'<(?P<close>/?)(?P<tag>think|thinking|reasoning)>|\{\s*"', re.IGNORECASE),
    2: re.compile(
        r"(?:<|\[(?=/?(?-i:THINK)\]))(?P<close>/?)(?P<tag>think|thinking|reasoning|thought)[>\]]"
        r'|\{\s*(?:(?://.{0,300}\n|/\*[^*]{0,300}\*/)\s*){0,5}"',
        re.IGNORECASE,
    ),
}
_MOST_BROKEN = 50
_LONGEST_WITH_COMMENTS = 100_000  # The parser that takes them is slow.


class InvalidReplyError(ValueError):
    """The message says what was wrong. The seat is shown it when it is asked for a correction."""


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs) and any(data[key] != value for key, value in pairs):
        raise ValueError("a key is given twice, with different values")
    return data


# Not strict, so that a raw line break inside a string is taken as one.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def _decode(text: str, start: int, reading: int) -> tuple[dict[str, Any], int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        if reading < 2 or not text.startswith(("//", "/*"), error.pos) or len(text) > _LONGEST_WITH_COMMENTS:
            raise
        import json5

        data, fault, end = json5.parse(
            text,
            start=start,
            consume_trailing=False,
            strict=False,
            object_pairs_hook=lambda pairs: _without_repeats([*pairs]),
        )
        if fault:
            raise
        # json5 leaves an escaped surrogate pair as two halves.
        return json.loads(json.dumps(data)), end


def _scan(text: str, reading: int = READING) -> tuple[int, list[dict[str, Any]], list[str]]:
    """Where the reasoning ends, and the JSON objects and broken ones after it.

    A tag inside an object is text, and an object inside the tags is a draft.
    """
    start = position = 0
    objects: list[dict[str, Any]] = []
    broken: list[str] = []
    while len(broken) < _MOST_BROKEN and (found := _LANDMARKS[reading].search(text, position)):
        if found["close"]:  # some chat templates write the opening tag themselves
            start = position = found.end()
            objects, broken = [], []
        elif found["tag"]:
            end = re.compile(re.escape(f"{found[0][0]}/{found[0][1:]}"), re.IGNORECASE).search(text, found.end())
            position = end.end() if end else len(text)
            start = start if objects else position
        else:
            try:
                data, position = _decode(text, found.start(), reading)
                objects.append(data)
            except (ValueError, RecursionError) as error:
                broken.append(getattr(error, "msg", str(error)))
                position = max(found.end(), getattr(error, "pos", 0))
    return start, objects, broken


def is_blank(text: str) -> bool:
    """Whether there is nothing but reasoning and white space."""
    return not text.lstrip().startswith("{") and not text[_scan(text)[0] :].strip()


def read_object(text: str, reading: int = READING) -> dict[str, Any]:
    _, objects, broken = _scan(text, reading)
    if broken:
        raise InvalidReplyError(f"its JSON is broken ({broken[0]})")
    if not objects:
        raise InvalidReplyError("it holds no JSON object with the fields asked for")
    if any(other != objects[0] for other in objects):
        raise InvalidReplyError(f"it holds {len(objects)} different JSON objects, not one")
    try:
        if "\\u" in text or not text.isascii():
            json.dumps(objects[0], ensure_ascii=False).encode()
    except UnicodeError:
        raise InvalidReplyError("it holds a \\u escape that is half of a character") from None
    return objects[0]


def parse_reply(
    text: str, reply: type[R], schema: Schema, choices: Choices, skipped: Collection[str] = (), reading: int = READING
) -> R:
    """Parse a reply. `schema` is the one that the run began with, and may lack fields that `reply` has now."""
    data = _conform(read_object(text, reading), schema, choices, "", skipped)
    try:
        return reply.model_validate(data)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise InvalidReplyError("; ".join(faults[:6])) from None


def _conform(data: Any, schema: Schema, choices: Choices, field: str, skipped: Collection[str]) -> Any:
    """Drop unknown fields, take a lone text for a list of one, and spell closed sets our way."""
    if data is None:
        return None
    if "anyOf" in schema:
        return _best_fit(data, schema["anyOf"], choices, field, skipped)
    if schema.get("description") == PAIRS:
        listed = [{"key": key, "value": value} for key, value in data.items()] if isinstance(data, dict) else data
        try:
            pairs = [_conform(pair, schema["items"], choices, field, skipped) for pair in listed]
            return _without_repeats([(pair["key"], pair["value"]) for pair in pairs])
        except (TypeError, KeyError, ValueError) as error:
            raise InvalidReplyError(f"{field}: it must list each key once, with its value ({error})") from None
    if schema["type"] == "object" and isinstance(data, dict):
        known = schema["properties"].items()
        blanks = {name: None if "anyOf" in part else "" for name, part in known if name in skipped}
        data = blanks | data
        return {name: _conform(data[name], part, choices, name, skipped) for name, part in known if name in data}
    if schema["type"] == "array":
        if isinstance(data, str):
            data = [data] if data.strip() else []
        if isinstance(data, list):
            return [_conform(item, schema["items"], choices, field, skipped) for item in data]
    allowed = choices.get(field, schema.get("enum"))
    if allowed is None or isinstance(data, bool) or not isinstance(data, str | int):
        return data
    meanings = allowed if isinstance(allowed, Mapping) else dict(zip(allowed, allowed, strict=True))
    for spelling, meaning in meanings.items():
        if str(spelling).casefold() == str(data).strip().casefold():
            return meaning
    valid = json.dumps(list(dict.fromkeys(meanings.values())), ensure_ascii=False)
    raise InvalidReplyError(f"{field}: {json.dumps(str(data)[:80], ensure_ascii=False)} is not one of {valid}")


def _best_fit(data: Any, branches: Sequence[Schema], choices: Choices, field: str, skipped: Collection[str]) -> Any:
    """Conform the data to the branch of a union that changes it least."""
    fits, faults = [], []
    for branch in (branch for branch in branches if branch.get("type") != "null"):
        try:
            fits.append(_conform(data, branch, choices, field, skipped))
        except InvalidReplyError as error:
            faults.append(str(error))
    if not fits:
        raise InvalidReplyError(", and ".join(faults))
    return min(fits, key=lambda fit: (fit != data, abs(len(str(fit)) - len(str(data)))))
