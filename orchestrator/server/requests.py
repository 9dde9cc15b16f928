"""What a client may ask for. No field sets an endpoint or a command, and every path stays under the server's roots."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from ..decisions import Decision, Packet
from ..engine.results import Result
from ..errors import InputError
from ..protocols.panel.result import Domain, Stance
from ..settings.config import Amount
from ..values import Value
from ..workspace.secrets import is_secret


class _Request(Value):
    models: tuple[str, ...] = Field((), description="Some of the server's models. Default: its pool.")
    max_cost: Amount | None = Field(None, description="In USD. The server's own cap holds too.")
    seed: str | None = None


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


def confined(path: str, roots: Sequence[Path]) -> tuple[Path, Path]:
    """The root that holds the path, and the path with its links followed. One that exists is preferred."""
    if not roots:
        raise InputError(f"{path[:200]!r}: this server reads no files. Send the text, or start it with --root.")
    found = [(root, Path(os.path.realpath(root / path.replace("\\", "/")))) for root in roots if path.isprintable()]
    inside = [(root, real) for root, real in found if real.is_relative_to(root)]
    if not inside or any(is_secret(real.relative_to(root).as_posix()) for root, real in inside):
        raise InputError(f"{path[:200]!r} is outside the server's roots, or may hold credentials.")
    return next((pair for pair in inside if os.path.exists(pair[1])), inside[0])  # noqa: PTH110


def rooted(decision: Decision, roots: Sequence[Path]) -> Decision:
    paths = [*(item.file for item in decision.evidence if item.file), *(item.path for item in decision.sources)]
    folders = {confined(path, roots)[0] for path in paths}
    if len(folders) > 1:
        raise InputError("A decision's files must all lie under one of the server's roots.")
    return decision.with_origin(folder=next(iter(folders), None))


def following(decision: Decision, packet: Packet, earlier: Result) -> dict[str, Any]:
    """A follow-up's data: its own fields over the earlier packet, whose answer is now one more piece of evidence."""
    own = decision.model_dump(exclude_defaults=True)
    kept = packet.model_dump(exclude_defaults=True, exclude={"question", "options", "evidence", "sources"})
    options = "".join(f"\nOption {option.id}: {option.description}" for option in packet.options)
    answer = "\n".join(filter(None, [earlier.headline, getattr(earlier, "recommendation", None)]))
    items = [
        *({"label": item.label, "text": item.text} for item in packet.evidence),
        *({"label": item.label, "text": f"{item.path}:\n{item.text}"} for item in packet.sources),
        {
            "label": "inferred",
            "text": f"An earlier {earlier.protocol} was asked: {packet.question}{options}\nIt answered: {answer}",
        },
        *(item.model_dump(exclude_defaults=True, exclude={"id"}) for item in decision.evidence),
    ]
    return kept | own | {"evidence": items}
