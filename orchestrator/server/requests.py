"""What a client may ask for. No field sets an endpoint or a command."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from ..decisions import Decision
from ..protocols.panel.result import Domain, Stance
from ..settings.config import Amount
from ..values import Value
from ..workspace.snapshot import is_plain


class _Request(Value):
    models: tuple[str, ...] = Field((), description="Some of the server's models. Default: its pool.")
    max_cost: Amount | None = Field(None, description="In USD. The server's own cap holds too.")
    seed: str | None = None

    @field_validator("*")
    @classmethod
    def _is_text(cls, value: object) -> object:
        if isinstance(value, str) and not is_plain(value):
            raise ValueError("it holds a control character, or half of a Unicode surrogate pair")
        return value


class _DecisionRequest(_Request):
    decision: Decision
    follow_up_of: str | None = Field(None, description="A run whose evidence and answer this decision takes over.")


class CouncilRequest(_DecisionRequest):
    protocol: Literal["council"] = "council"
    mode: Literal["standard", "lightweight"] = "standard"
    if_warranted: bool = False
    refute: bool = False


class PanelRequest(_DecisionRequest):
    protocol: Literal["panel"] = "panel"
    decision_domain: Domain
    stance: Stance = "evaluative"
    consent_confirmed: Annotated[bool, Field(strict=True)] = False
    inline: bool = False


class RefutationRequest(_Request):
    protocol: Literal["refutation"] = "refutation"
    task: str
    repo: str = Field(".", description="A folder under the server's roots.")
    findings: list[dict[str, Any]] | str | None = Field(
        None, description="Findings, or their file. With none, finders look."
    )
    tier: str = "Standard"
    threshold: str | None = None
    diff: str | None = None
    fix: bool = Field(False, description="Gives a patch. The files are never changed.")


Request = CouncilRequest | PanelRequest | RefutationRequest
REQUESTS: dict[str, type[Request]] = {"council": CouncilRequest, "panel": PanelRequest, "refutation": RefutationRequest}
