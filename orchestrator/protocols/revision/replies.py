"""What writers and critics must reply. The prompts say what the fields mean."""

from typing import Literal

from ...engine.replies.parsing import Text
from ...values import Value
from ...workspace import Edit, Lookup


class Note(Value):
    objection: int
    note: Text


class WriterReply(Value):
    lookups: tuple[Lookup, ...] = ()
    edits: tuple[Edit, ...]
    notes: tuple[Note, ...]


class Raised(Value):
    objection: Text
    expected_action: Text
    file: str | None = None
    start_line: int | None = None
    end_line: int | None = None


class CriticReply(Value):
    lookups: tuple[Lookup, ...] = ()
    objections: tuple[Raised, ...]
    corrected: tuple[int, ...]
    verdict: Literal["pass", "fail"] | None
