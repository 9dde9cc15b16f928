"""A reply model as a JSON schema that every provider takes, and as a shape to show in a prompt."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel

Schema = Mapping[str, Any]

PAIRS = "Each key once."
"""Describes a mapping. Strict providers take no open object, so it is sent as a list of keys and values."""


@cache
def schema_text(reply: type[BaseModel]) -> str:
    """The portable subset, as JSON: closed objects, every property required, and no bounds.

    It is the same for every decision, so a provider compiles it once. Bounds and ids are checked by our code.
    """
    if not (isinstance(reply, type) and issubclass(reply, BaseModel)):
        raise TypeError(f"A reply is one pydantic model, and {reply} is not. Make it a field of one.")
    full = reply.model_json_schema()

    def portable(node: Schema) -> dict[str, Any]:
        if "$ref" in node:
            return portable(full["$defs"][node["$ref"].rpartition("/")[2]])
        if branches := node.get("anyOf") or node.get("oneOf"):
            return {"anyOf": [portable(branch) for branch in branches]}
        if node["type"] == "array":
            return {"type": "array", "items": portable(node["items"])}
        if node["type"] != "object":
            values = [node["const"]] if "const" in node else node.get("enum")
            return {"type": node["type"]} | ({"enum": values} if values else {})
        if "properties" in node:
            return record({name: portable(field) for name, field in node["properties"].items()})
        pair = record({"key": {"type": "string"}, "value": portable(node["additionalProperties"])})
        return {"type": "array", "description": PAIRS, "items": pair}

    try:
        return json.dumps(record(portable(full)["properties"]), separators=(",", ":"))
    except (KeyError, TypeError, RecursionError):
        raise TypeError(
            f"{reply.__name__} cannot be a reply: providers take no schema with Any, a tuple of unlike items, or a "
            "model inside itself. Use text, numbers, flags, Literals, lists, dicts, unions and other models."
        ) from None


@cache
def parsed(text: str) -> Schema:
    schema: Schema = json.loads(text)
    return schema


def record(fields: Mapping[str, Schema]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def not_null(node: Schema) -> Schema:
    return next((branch for branch in node.get("anyOf", ()) if branch.get("type") != "null"), node)


@cache
def without_null(text: str, fields: tuple[str, ...], omitted: tuple[str, ...] = ()) -> str:
    known = {name: field for name, field in parsed(text)["properties"].items() if name not in omitted}
    return json.dumps(record(known | {name: not_null(known[name]) for name in fields})) if fields or omitted else text


def without_later_fields(data: Any, then: Schema, now: Schema) -> Any:
    """A reply's data without the fields that its model has gained since a run began."""
    then, now = not_null(then), not_null(now)
    if then is not now and isinstance(data, dict) and "properties" in then:
        old, new = then["properties"], now["properties"]
        kept = {name: value for name, value in data.items() if name in old or name not in new}
        return kept | {name: without_later_fields(kept[name], old[name], new[name]) for name in new if name in kept}
    if isinstance(data, list | tuple) and "items" in then:
        return [without_later_fields(item, then["items"], now["items"]) for item in data]
    return data


@cache
def shape(text: str) -> str:
    """A short sketch of the schema to put in the prompt, for servers that ignore the real one."""

    def sketch(node: Schema) -> str:
        if "anyOf" in node:
            return " | ".join(map(sketch, node["anyOf"]))
        if node["type"] == "object":
            return "{" + ", ".join(f'"{name}": {sketch(field)}' for name, field in node["properties"].items()) + "}"
        if node["type"] == "array":
            return f"[{sketch(node['items'])}, ...]"
        return " | ".join(map(json.dumps, node["enum"])) if "enum" in node else str(node["type"])

    return (
        "{\n" + ",\n".join(f'  "{name}": {sketch(field)}' for name, field in parsed(text)["properties"].items()) + "\n}"
    )
