"""What an inquiry starts from, what investigators reply, and what it leaves on record."""

from collections.abc import Sequence

from ...decisions import Evidence, Label, Packet
from ...engine.results import Prose
from ...values import Value
from ...workspace import Lookup, Snapshot
from ...workspace.sandbox import Sandbox

EXHIBITS = "exhibits"
"""The journal's note that holds them."""


class InquiryBrief(Value):
    packet: Packet
    snapshot: Snapshot | None = None
    outline: str = ""
    repo_label: Label = "unknown"
    tools: tuple[str, ...] = ()
    sandbox: Sandbox | None = None

    @property
    def inquires(self) -> bool:
        return bool(self.snapshot or self.tools or self.sandbox)


class Named(Value):
    path: str
    start_line: int | None = None
    end_line: int | None = None


class InvestigatorReply(Value):
    lookups: tuple[Lookup, ...] = ()
    exhibits: tuple[Named, ...]


class Exhibit(Value):
    id: str
    path: str
    """A file of the tree, or the name that code gave to a result."""
    start_line: int
    end_line: int
    text: str
    label: Label = "unknown"
    origin: str
    """Where it came from, in the words that seats read."""
    notice: str | None = None
    sha256: str | None = None
    """Of the whole file."""
    page: int | None = None
    lookup: Lookup | None = None
    """What gave the result: a search, a tool with its arguments, or a command."""
    exit_code: int | None = None
    address: str | None = None
    """The one web address in a tool's arguments, or else in the exhibit."""

    @property
    def evidence(self) -> Evidence:
        named = self.model_dump(include={"id", "text", "label", "origin", "notice"})
        return Evidence(**named, file=None if self.lookup else self.path)


class Look(Value):
    seat: str
    lookup: Lookup
    outcome: Prose


class Inquiry(Value):
    exhibits: tuple[Exhibit, ...] = ()
    looked_at: tuple[Look, ...] = ()


def with_exhibits(packet: Packet, exhibits: Sequence[Exhibit]) -> Packet:
    # Built anew, since a copy would keep the cached lists of what can be cited.
    fields = {name: getattr(packet, name) for name in Packet.model_fields}
    return Packet(**fields | {"evidence": (*packet.evidence, *(each.evidence for each in exhibits))})
