"""The limits and error messages that the JSON, YAML and TOML readers share."""

import re

MAX_DEPTH = 64
SURROGATE = re.compile("[\ud800-\udfff]")

TOO_DEEP = f"nesting is over the limit of {MAX_DEPTH} levels. Flatten it."
LONE_SURROGATE = "text holds half of a Unicode surrogate pair. Write the whole character."


class DocumentFault(Exception):
    """An error at a line of a document. The caller adds the file's name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def duplicate_key(key: str) -> str:
    return f"the key {key[:80]!r} is given twice. Keep one."
