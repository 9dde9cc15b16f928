"""Tight schemas for small models, whose replies are only usable when a grammar constrains them.

Each text is one bounded sentence with a fixed opening, and each closed set is an enum.
`prompts/small_models.toml` holds the openings, and the fields that a small model is spared.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..replies.schemas import Schema, not_null, record

_WORDS = r"( [a-zA-Z0-9][a-zA-Z0-9,%'_-]{0,19}([.][0-9]{1,3})?){3,32}[.]"
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?=\s)|$)", re.MULTILINE)


class Grammar:
    def __init__(self, role: Mapping[str, Any], choices: Mapping[str, Sequence[str] | Mapping[str, str]]) -> None:
        self.skipped = frozenset(role.get("skip", ()))
        self._openings: Mapping[str, str] = role.get("open", {})
        self._choices = choices

    def tighten(self, schema: Schema, own: Mapping[str, Schema], field: str = "") -> Schema:
        """Tighten a reply's schema. `own` holds the seat's own schemas by field, which are used as they are."""
        schema = not_null(schema)
        if field in own:
            return own[field]
        if schema["type"] == "object":
            fields = schema["properties"].items()
            return self.record(**{name: self.tighten(part, own, name) for name, part in fields})
        if schema["type"] == "array":
            return {"type": "array", "items": self.tighten(schema["items"], own, field), "minItems": 1, "maxItems": 1}
        if (allowed := self._choices.get(field)) is not None:
            return self.one_of(dict.fromkeys(allowed.values() if isinstance(allowed, Mapping) else allowed))
        return self.sentence(field) if schema == {"type": "string"} else schema

    def sentence(self, field: str, **about: object) -> Schema:
        """A schema for one sentence with the field's fixed opening. `about` fills the opening's {names}."""
        opening = self._openings.get(field, "I think that").format(**about)
        # Whatever could mean something in a pattern or a JSON string is left out.
        plain = " ".join(re.sub(r"[^A-Za-z0-9,' -]", " ", opening).split())
        return {"type": "string", "pattern": f"^{plain}{_WORDS}$"}

    def record(self, **fields: Schema) -> Schema:
        return record({name: schema for name, schema in fields.items() if name not in self.skipped})

    @staticmethod
    def short_answer() -> Schema:
        return {"type": "string", "pattern": "^(-?[0-9]{1,9}([.][0-9]{1,4})?|[A-Za-z]{1,16}( [A-Za-z]{1,16})?)$"}

    @staticmethod
    def one_of(values: Iterable[object]) -> Schema:
        return {"enum": list(values)}

    @staticmethod
    def each(items: Iterable[Schema]) -> Schema:
        """A list of exactly these items, in this order."""
        listed = list(items)
        if not listed:
            return {"enum": [[]]}
        return {"type": "array", "prefixItems": listed, "minItems": len(listed), "maxItems": len(listed)}

    @staticmethod
    def passages(text: str) -> list[str]:
        """The first 14 words of up to six of a text's sentences, for a model to pick a quote from."""
        found = (sentence[0].split()[:14] for sentence in _SENTENCE.finditer(text[:4000]))
        return list(dict.fromkeys(" ".join(passage)[:160] for passage in found if len(passage) >= 3))[:6]
