"""Frozen values, and the one way that they are hashed."""

import hashlib
import json
from typing import Literal

from pydantic import BaseModel, ConfigDict

Label = Literal["formal", "contract", "measured", "heuristic", "inferred", "unknown"]
"""The kind of support that a piece of evidence can give."""


class Value(BaseModel):
    """An immutable record that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


_CANON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def canon(data: object) -> str:
    """JSON with sorted keys, no spaces, and non-ASCII text kept."""
    return _CANON.encode(data)


def sha256(*parts: str) -> str:
    """The hex SHA-256 of the parts, joined by NUL."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def digest(data: object) -> str:
    return sha256(canon(data))
