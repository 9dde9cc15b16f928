"""Describes a protocol's options for the CLI and the servers, and validates the values that users give."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, Field, StrictBool
from pydantic.fields import FieldInfo

from ..engine.results import CONSENT
from ..errors import InputError
from ..formats.validation import alternatives, validate
from .registry import AnyProtocol, deciding

CONSENT_FIELD = FieldInfo.from_annotated_attribute(
    StrictBool,
    Field(False, description="Consent to the calls after the first. True only if the user has agreed: never infer it."),
)


def option(default: Any, description: str, *, flag: str = "", metavar: str = "", **limits: Any) -> Any:
    """A field of an options model. `flag` and `metavar` are how the command line shows it."""
    return Field(default, description=description, json_schema_extra={"flag": flag, "metavar": metavar}, **limits)


def fields_of(protocol: AnyProtocol) -> dict[str, FieldInfo]:
    return protocol.options.model_fields | ({CONSENT: CONSENT_FIELD} if protocol.needs_consent else {})


def served_fields(protocol: AnyProtocol) -> dict[str, FieldInfo] | None:
    """The options that servers offer. None if a required one is not among them, so it cannot be served."""
    fields = fields_of(protocol)
    closed = [name for name, field in fields.items() if choices(field) or kind(field) in (bool, int, float)]
    named = {*(closed if protocol.served is None else protocol.served), CONSENT}
    lacking = any(field.is_required() for name, field in fields.items() if name not in named)
    return None if lacking else {name: field for name, field in fields.items() if name in named}


def kind(field: FieldInfo) -> Any:
    """The option's type without None. A union of several counts as text."""
    first, *others = alternatives(field.annotation)
    return str if others else first


def choices(field: FieldInfo) -> tuple[Any, ...]:
    return get_args(kind(field)) if get_origin(kind(field)) is Literal else ()


def flag_of(name: str, field: FieldInfo) -> str:
    return hint(field, "flag") or f"--{name.replace('_', '-')}"


def hint(field: FieldInfo, name: str) -> str:
    return str(field.json_schema_extra.get(name, "")) if isinstance(field.json_schema_extra, dict) else ""


def take_options(protocols: Sequence[AnyProtocol], given: dict[str, Any]) -> list[BaseModel]:
    """Each protocol's options, checked, and taken out of `given`. Another protocol's option is refused by name."""
    if not isinstance(given.get(CONSENT), bool | None):
        raise InputError(f"{CONSENT}: expected true or false. Consent is never inferred.")
    taken = [_checked(protocol, given) for protocol in protocols]
    ours = {name for protocol in protocols for name in protocol.options.model_fields}
    for name, (owner, field) in by_name(deciding()).items():
        if (
            name not in ours
            and given.get(name) not in (None, field.default)
            and not (name == CONSENT and protocols[0].needs_consent)
        ):
            raise InputError(
                f"{flag_of(name, field)} belongs to --protocol {owner.name}, and this is a {protocols[0].name}."
            )
        ours.add(name)
    for name in ours:
        given.pop(name, None)
    return taken


def by_name(protocols: Iterable[AnyProtocol]) -> dict[str, tuple[AnyProtocol, FieldInfo]]:
    """The options of several protocols, each with the first that has it."""
    found: dict[str, tuple[AnyProtocol, FieldInfo]] = {}
    for protocol in protocols:
        found |= {name: (protocol, field) for name, field in fields_of(protocol).items() if name not in found}
    return found


def _checked(protocol: AnyProtocol, given: Mapping[str, Any]) -> BaseModel:
    fields = protocol.options.model_fields
    for name, field in fields.items():
        if field.is_required() and given.get(name) is None:
            valid = f": one of {', '.join(map(str, choices(field)))}" * bool(choices(field))
            raise InputError(f"A {protocol.name} needs {flag_of(name, field)}{valid}.")
    return validate(
        protocol.options, {name: given[name] for name in fields if given.get(name) is not None}, "the options"
    )
