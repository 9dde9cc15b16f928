"""What every protocol's result holds."""

from typing import Annotated, Literal, Self

from pydantic import PlainSerializer

from ..decisions import Decision, Packet
from ..decisions.doubts import Doubt
from ..values import Value

Status = Literal["complete", "degraded", "failed", "declined", "awaiting_consent"]

CONSENT = "consent_confirmed"
"""The option that gives consent, and the journal's note that it was given."""

UNRECOGNISED = "unrecognised_record"
WITHOUT_PROSE = "without prose"

Prose = Annotated[
    str, PlainSerializer(lambda text, info: WITHOUT_PROSE if info.context == WITHOUT_PROSE else text, str)
]
"""Text written by our code. A later version may reword it, so `verify` checks it only through the run's seal."""


class Disclosure(Value):
    code: str
    message: Prose
    degrades: bool = False
    """Whether the run gave less than was asked for because of this."""


class Usage(Value):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = 0.0
    """Null where a model has no known price, or a reply came with no token counts."""
    known_cost_usd: float = 0.0
    unsettled_calls: int = 0
    """Calls that may have been billed, but whose outcome or size is unknown."""
    unsettled_usd: float = 0.0
    """The worst-case cost of the unsettled calls. It counts against a cap, on top of the known cost."""

    def __add__(self, other: "Usage") -> "Usage":
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in Usage.model_fields}
        return Usage(**{name: None if None in pair else round(sum(pair), 9) for name, pair in pairs.items()})


class SeatRecord(Value):
    seat: str
    round: str
    role: str
    lens: str | None
    model: str
    outcome: Literal["answered", "substituted", "lost", "unfinished"]
    planned_model: str
    usage: Usage


class Result(Value):
    """A flow fills in its protocol's own fields and disclosures, and the engine fills in these."""

    format: Literal[1] = 1
    run_id: str = ""
    decision_id: str | None = None
    protocol: str = ""
    status: Status = "complete"
    error: Prose | None = None
    disclosures: tuple[Disclosure, ...] = ()
    seats: tuple[SeatRecord, ...] = ()
    usage: Usage = Usage()

    @property
    def headline(self) -> str:
        """The answer in a few words, for a list of runs."""
        return ""

    @property
    def passed(self) -> bool:
        """False if a serious finding stands, or a loop did not converge."""
        return True

    @property
    def passed_strictly(self) -> bool:
        """What `--strict` asks for."""
        return self.passed and self.status != "degraded"

    def shown(self) -> Self:
        """The result as JSON and pages give it out."""
        return self


def reading_notices(decision: Decision, packet: Packet) -> list[Disclosure]:
    """Disclosures for the parts of the user's files that seats do not see, or that may have been misread."""
    unread = (f"{item.id} ({item.file}): {item.notice}" for item in packet.evidence if item.notice)
    coded = ((UNRECOGNISED if isinstance(notice, Doubt) else "withheld", notice) for notice in decision.notices)
    withheld = [Disclosure(code=code, message=str(notice)) for code, notice in coded]
    return withheld + [Disclosure(code="partly_read", message=message) for message in unread]
