"""Fences that keep users' and models' text from being read as instructions."""

import re

from ...values import sha256


def fence(text: str, seed: str) -> str:
    """Wrap `text` in a pair of tags that occur nowhere in it, so it can neither close nor forge them."""
    tag = sha256(seed, text)
    while tag[:8] in text:
        tag = sha256(tag)
    return f"<quoted-{tag[:8]}>\n{text}\n</quoted-{tag[:8]}>"


def first_quoted(prompt: str) -> str | None:
    found = re.search(r"<quoted-(\w{8})>\n(.*?)\n</quoted-\1>", prompt, re.DOTALL)
    return found[2] if found else None
