"""Texts that many runs have are stored once. Hashes are taken of the whole text, as if each run held its own."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, delete, exists, select, text

from ..errors import StoreError
from ..values import canon, sha256
from .tables import journal, runs, shared_texts

KEPT_AS = "text_kept_as"

_KEEP = text("INSERT INTO shared_texts VALUES (:digest, :body) ON CONFLICT (digest) DO NOTHING")
_digest = lru_cache(maxsize=64)(sha256)


class SharedText(dict[str, Any]):
    """The body of a journal's `text` entry that other runs have too."""


def parted(data: Any, texts: dict[str, str]) -> Any:
    """JSON data with each shared text moved into `texts`."""
    if isinstance(data, list | tuple):
        return [parted(each, texts) for each in data]
    if not isinstance(data, dict):
        return data
    if isinstance(data, SharedText) or (data.get("shared") is True and isinstance(data.get("text"), str)):
        texts[digest := _digest(data["text"])] = data["text"]
        return {name: each for name, each in data.items() if name != "text"} | {KEPT_AS: digest}
    return {name: parted(each, texts) for name, each in data.items()}


def joiner(text_of: Callable[[str], str]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """An `object_hook` that puts the texts back."""

    def joined(data: dict[str, Any]) -> dict[str, Any]:
        if isinstance(data.get(KEPT_AS), str):
            data["text"] = text_of(data.pop(KEPT_AS))
        return data

    return joined


def keep(connection: Connection, texts: Mapping[str, str]) -> None:
    for digest, body in texts.items():
        if not connection.scalar(select(exists().where(shared_texts.c.digest == digest))):
            connection.execute(_KEEP, {"digest": digest, "body": canon(body)})


def read(connection: Connection, digest: str) -> str:
    body: str | None = connection.scalar(select(shared_texts.c.body).where(shared_texts.c.digest == digest))
    if body is None:
        raise StoreError(f"the shared text {digest[:12]} is missing")
    return str(json.loads(body))


def erase_unused(connection: Connection) -> None:
    in_a_spec = exists().where(runs.c.spec.contains(shared_texts.c.digest))
    in_a_prompt = exists().where(journal.c.kind == "text", journal.c.round == shared_texts.c.digest)
    connection.execute(delete(shared_texts).where(~in_a_spec, ~in_a_prompt))
