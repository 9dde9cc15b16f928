"""What a client may ask for: one request model for each protocol that can be served."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from pydantic import Field, create_model, field_validator
from pydantic_core import to_json

from ..api.sequels import NEW_EVIDENCE
from ..decisions import Decision
from ..decisions.decision import WrittenEvidence
from ..errors import InputError
from ..formats.validation import validate
from ..protocols.options import served_fields
from ..protocols.registry import installed
from ..settings import shipped
from ..settings.config import Amount
from ..values import Value, sha256
from ..workspace.snapshot import is_plain


class Request(Value):
    protocol: str
    models: tuple[str, ...] = Field((), description="Some of the server's models. Default: its pool.")
    max_cost: Amount | None = Field(None, description="A hard cap in USD. The server's own holds too.")
    seed: str | None = None

    @field_validator("*")
    @classmethod
    def _is_text(cls, value: object) -> object:
        if isinstance(value, str) and not is_plain(value):
            raise ValueError("it holds a control character, or half of a Unicode surrogate pair")
        return value

    @property
    def digest(self) -> str:
        """A field that was added since the first release counts only where it is set, so that stored keys hold."""
        data, first = self.model_dump(mode="json"), shipped("first_release")["requests"].get(self.protocol, ())
        names = [*first, *self.model_dump(exclude_defaults=True), "protocol"]
        return sha256(to_json({name: data[name] for name in names if name in data}).decode())


class DecisionRequest(Request):
    decision: Decision = Field(description="All that seats see. Give the evidence, and no hint of your own favourite.")
    follow_up_of: str | None = Field(None, description="A run whose evidence and answer this decision takes over.")


class RevisitRequest(DecisionRequest):
    """Its decision holds only the new evidence."""

    revisit_of: str


class Revisit(Value):
    evidence: tuple[WrittenEvidence, ...] = Field(min_length=1, description="What is new since the earlier run.")
    max_cost: Amount | None = Field(None, description="A hard cap in USD. Default: the earlier run's.")

    def of(self, run_id: str) -> RevisitRequest:
        decision = {"question": NEW_EVIDENCE, "evidence": self.evidence}
        given = {"protocol": "council", "decision": decision, "revisit_of": run_id, "max_cost": self.max_cost}
        return validate(RevisitRequest, given, "the revisit")


@cache
def requests() -> dict[str, type[Request]]:
    made = {}
    for name, protocol in installed().items():
        if (served := served_fields(protocol)) is not None:
            fields: Any = {key: (field.annotation, field) for key, field in served.items()}
            fields["protocol"] = Literal[name], name
            base = DecisionRequest if protocol.takes_decision else Request
            made[name] = create_model(f"{name.title()}Request", __base__=base, **fields)
    return made


def request_for(protocol: str, given: Mapping[str, Any], where: str) -> Request:
    if protocol not in requests():
        raise InputError(f"This server has no protocol {protocol[:80]!r}. Use one of: {', '.join(requests())}.")
    return validate(requests()[protocol], given, where)
