"""A protocol's options as flags. Protocols are loaded only for the command that is run, so that --help is quick."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer


@dataclass(frozen=True)
class FlagsOf:
    """Annotates a command's parameter, which is given the flags that were set. It is for one protocol, or for all."""

    protocol: str | None = None
    without: tuple[str, ...] = ()

    def parameters(self) -> Iterator[inspect.Parameter]:
        from ..protocols import options
        from ..protocols.registry import deciding, protocol_named

        protocols = [protocol_named(self.protocol)] if self.protocol else deciding()
        listed = options.by_name(protocols).items()
        for name, (owner, field) in sorted(listed, key=lambda each: not (self.protocol and each[1][1].is_required())):
            if name in self.without:
                continue
            kinds = {options.kind(fields[name]) for fields in map(options.fields_of, protocols) if name in fields}
            # The protocol checks each value, so text will do for a type that a command line lacks.
            kind = options.kind(field) if len(kinds) == 1 else str
            kind = list[str] if get_origin(kind) in (list, tuple) else kind
            is_plain = kind in (bool, int, float, Path, list[str]) or (len(kinds) == 1 and options.choices(field))
            names, text = options.flag_of(name, field), field.description or ""
            if field.default is True:
                names += f"/--no-{names[2:]}"
            elif not field.is_required() and field.default not in (None, False, [], (), Path()):
                text += f" Default: {field.default}."
            shown: dict[str, Any] = {"metavar": options.hint(field, "metavar") or None, "show_default": False}
            flag = typer.Option(names, help=text, rich_help_panel=owner.name.capitalize(), **shown)
            default = inspect.Parameter.empty if field.is_required() and self.protocol else None
            annotation = Annotated[(kind if is_plain else str) | None, flag]  # type: ignore[valid-type]
            yield inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
