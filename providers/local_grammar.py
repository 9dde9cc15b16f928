"""Turn a reply's schema into a grammar that limits strings and lists, so that a small model's reply ends."""

import json
import re
from collections.abc import Mapping
from typing import Any

MAX_CHARACTERS = 400
MAX_ITEMS = 4

_SCHEMAS = {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"}
_NAMED_SCHEMAS = {"properties", "patternProperties", "$defs", "definitions"}
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]")


def grammar(schema: Mapping[str, Any]) -> str:
    return json.dumps({**_bounded(schema), "x-guidance": {"whitespace_flexible": False}})


def _bounded(schema: Any) -> Any:
    if isinstance(schema, list | tuple):
        return [_bounded(part) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    result = dict(schema)
    for key in _SCHEMAS & schema.keys():
        result[key] = _bounded(schema[key])
    for key in _NAMED_SCHEMAS & schema.keys():
        result[key] = {name: _bounded(part) for name, part in schema[key].items()}
    if "enum" in schema or "const" in schema:
        return result
    declared = schema.get("type", ())
    types = [declared] if isinstance(declared, str) else declared
    if "string" in types and not _has_longest_match(schema.get("pattern", "")):
        result.setdefault("maxLength", max(MAX_CHARACTERS, schema.get("minLength", 0)))
    if "array" in types:
        least = max(schema.get("minItems", 0), len(schema.get("prefixItems", ())))
        result.setdefault("maxItems", max(MAX_ITEMS, least))
    if "properties" in schema:
        result.setdefault("additionalProperties", False)
    return result


def _has_longest_match(pattern: str) -> bool:
    operators = _ESCAPE_OR_CLASS.sub("x", pattern)
    return operators.startswith("^") and operators.endswith("$") and not re.search(r"[*+]|,\}", operators)
