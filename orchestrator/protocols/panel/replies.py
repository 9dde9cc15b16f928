"""What each of the panel's seats must reply. The prompts say what the fields mean."""

from typing import Literal

from ...engine.replies.parsing import Text
from ...values import Value

Grade = Literal["minor", "material", "structural"]


class NamedOption(Value):
    id: Text
    description: str = ""


class DerivedAxis(Value):
    name: Text
    definition: Text


class AxesReply(Value):
    options: tuple[NamedOption, ...] = ()
    axes: tuple[DerivedAxis, ...]
    leading_option: str | None


class AdvocateReply(Value):
    attack: str | None = None
    option: Text
    reason: Text
    counterpoint: Text
    decision_changer: Text


class Examined(Value):
    label: str
    weakness: Text
    grade: Grade
    corroboration: Text


class ExaminerReply(Value):
    examinations: tuple[Examined, ...]


class Ruling(Value):
    id: str
    addressed_by: str | None
    quote: str | None


class ArbiterReply(Value):
    rebuttals: tuple[Ruling, ...]
    decision_changer: Text
    next_step: str = ""


class WeighedAxis(DerivedAxis):
    reason: Text
    option: Text


class InlineReply(Value):
    options: tuple[NamedOption, ...] = ()
    axes: tuple[WeighedAxis, ...]
    decision_changer: Text
    next_step: str = ""
