"""A reply model as a JSON schema that every provider takes, and as a shape to show in a prompt."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel

Schema = Mapping[str, Any]


@cache
def wire_schema(reply: type[BaseModel]) -> Schema:
    """The portable subset: closed objects, every property required, and no bounds.

    It is the same for every decision, so a provider compiles it once. Bounds and ids are checked here.
    """
    full = reply.model_json_schema()

    def portable(node: Schema) -> dict[str, Any]:
        if "$ref" in node:
            return portable(full["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node:
            return {"anyOf": [portable(branch) for branch in node["anyOf"]]}
        if node["type"] == "object":
            fields = {name: portable(field) for name, field in node["properties"].items()}
            return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        if node["type"] == "array":
            return {"type": "array", "items": portable(node["items"])}
        values = [node["const"]] if "const" in node else node.get("enum")
        return {"type": node["type"]} | ({"enum": values} if values else {})

    return portable(full)


def not_null(node: Schema) -> Schema:
    return next((branch for branch in node.get("anyOf", ()) if branch.get("type") != "null"), node)


@cache
def shape(reply: type[BaseModel]) -> str:
    """The schema in brief, for servers that ignore the real one."""

    def sketch(node: Schema) -> str:
        if "anyOf" in node:
            return " | ".join(map(sketch, node["anyOf"]))
        if node["type"] == "object":
            return "{" + ", ".join(f'"{name}": {sketch(field)}' for name, field in node["properties"].items()) + "}"
        if node["type"] == "array":
            return f"[{sketch(node['items'])}, ...]"
        return " | ".join(map(json.dumps, node["enum"])) if "enum" in node else str(node["type"])

    fields = wire_schema(reply)["properties"].items()
    return "{\n" + ",\n".join(f'  "{name}": {sketch(field)}' for name, field in fields) + "\n}"
