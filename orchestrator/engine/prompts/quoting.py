"""Fences that keep users' and models' text from being read as instructions."""

from ...values import sha256


def fence(text: str, seed: str) -> str:
    """Wrap `text` in a pair of tags that occur nowhere in it, so it can neither close nor forge them."""
    tag = sha256(seed, text)
    while tag[:8] in text:
        tag = sha256(tag)
    return f"<quoted-{tag[:8]}>\n{text}\n</quoted-{tag[:8]}>"
