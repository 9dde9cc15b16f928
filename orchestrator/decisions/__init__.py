"""Decisions as users write them, and the packets that seats read."""

from .build import build_packet
from .decision import Activation, Decision
from .packet import NONE, UNKNOWN, Evidence, Label, Option, Packet
from .readers import decision_from_flags, parse_decision, read_decision

__all__ = [
    "NONE",
    "UNKNOWN",
    "Activation",
    "Decision",
    "Evidence",
    "Label",
    "Option",
    "Packet",
    "build_packet",
    "decision_from_flags",
    "parse_decision",
    "read_decision",
]
