"""Decisions as users write them, and the packets that seats read."""

from .build import build_packet
from .decision import Activation, Decision
from .packet import LABELS, NONE, UNKNOWN, Evidence, Label, Option, Packet, Source
from .readers import decision_from_flags, parse_decision, read_decision

__all__ = [
    "LABELS",
    "NONE",
    "UNKNOWN",
    "Activation",
    "Decision",
    "Evidence",
    "Label",
    "Option",
    "Packet",
    "Source",
    "build_packet",
    "decision_from_flags",
    "parse_decision",
    "read_decision",
]
