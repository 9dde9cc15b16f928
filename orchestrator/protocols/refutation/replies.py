"""What finders and skeptics must reply. The prompts say what the fields mean."""

from typing import Literal

from ...engine.replies.parsing import Text
from ...values import Value
from ...workspace import Lookup
from .findings import Severity

Verdict = Literal["UPHELD", "REFUTED"]


class Cited(Value):
    file: str
    line: int | None


class Found(Value):
    severity: Severity
    kind: str
    claim: Text
    citations: tuple[Cited, ...]


class FinderReply(Value):
    lookups: tuple[Lookup, ...] = ()
    findings: tuple[Found, ...]


class SkepticReply(Value):
    lookups: tuple[Lookup, ...] = ()
    reason: str
    citations: tuple[Cited, ...]
    verdict: Verdict | None
    severity: Severity | None
    confidence: float | None = None
