"""Write the files that follow from the code: the command reference, the JSON Schemas and the record of public names."""

import asyncio
import dataclasses
import inspect
import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

import orchestrator
from orchestrator.cli import command_line
from orchestrator.engine.rounds.table import Table
from orchestrator.protocols.registry import deciding, installed
from orchestrator.server import mcp, routes, web

ROOT = Path(__file__).parent.parent
NAMES = ROOT / "tests/compatibility/public-names.txt"

ENGINES_OWN = {f"Run.{name}" for name in ("stamp", "close", "record", "record_stop", "checking", "retaken")}
ENGINES_OWN |= {f"Protocol.{name}" for name in ("asks_before", "brief_for", "own_fields", "play")} | {"Case.snapshots"}


def commands(group=None, path="council"):
    for name, command in (group or command_line()).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def choices(parameter):
    annotation = parameter.type_descriptor.annotation
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def reference():
    def row(parameter):
        is_flag = parameter.param_type_name == "option"
        value = (
            "\\|".join(choices(parameter))
            or parameter.metavar
            or ("" if getattr(parameter, "is_flag", False) else "VALUE")
        )
        name = (
            f"{', '.join(parameter.opts)} {value}".strip() if is_flag else parameter.metavar or parameter.name.upper()
        )
        return f"| `{name}` | {parameter.help}{' Required.' * (is_flag and parameter.required)} |"

    def table(rows):
        return "\n".join(["| Argument | Meaning |", "|---|---|", *rows, ""]) if rows else ""

    rows = {name: [row(each) for each in command.params] for name, command in commands()}
    shared = [each for each in rows["council run"] if sum(each in others for others in rows.values()) >= 6]
    parts = [
        "# Commands\n\nGenerated from the code by `make generate`. `council --install-completion` sets up your shell.\n"
    ]
    for name, command in commands():
        also = ", ".join(f"`{re.search(r'-[-a-z]+', each)[0]}`" for each in rows[name] if each in shared)
        own = table([each for each in rows[name] if each not in shared])
        parts += [f"## {name}\n\n{command.help}\n", own, f"[Shared flags](#shared-flags): {also}.\n" * bool(also)]
    return "\n".join(filter(None, [*parts, "## Shared flags\n", table(shared)]))


def schemas():
    models = {"decision": orchestrator.Decision, "config": orchestrator.Config}
    models |= {f"{name}-result": protocol.result for name, protocol in installed().items()}
    models |= {"batch-summary": orchestrator.BatchResult, "comparison": orchestrator.Comparison}
    for name, model in models.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | model.model_json_schema()
        for part in (schema, *schema.get("$defs", {}).values()) if name not in ("decision", "config") else ():
            part.pop("additionalProperties", None)  # a batch's rows, and later versions, add keys
        yield ROOT / f"schemas/{name}.json", json.dumps(schema, indent=1) + "\n"


def fields(model, seen):
    """The keys of a model, and of every model inside it."""
    if isinstance(model, type) and issubclass(model, BaseModel) and model not in seen:
        seen.add(model)
        for name, field in model.model_fields.items():
            yield f"key {model.__name__}.{name}"
            yield from fields(field.annotation, seen)
    for inner in get_args(model):
        yield from fields(inner, seen)


def public_names():
    names, seen = set(), set()
    for name in orchestrator.__all__:
        thing = getattr(orchestrator, name)
        names |= {f"python {name}", *fields(thing, seen)}
        if inspect.isfunction(thing):
            for index, each in enumerate(inspect.signature(thing).parameters.values()):
                names.add(f"python {name}({each.name})" + f" at {index}" * (each.kind is each.POSITIONAL_OR_KEYWORD))
        elif isinstance(thing, type) and not issubclass(thing, BaseModel):
            members = [each.name for each in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
            members += [*vars(thing), *getattr(thing, "__annotations__", ())]
            names |= {
                f"python {name}.{member}"
                for member in members
                if not member.startswith("_") and f"{name}.{member}" not in ENGINES_OWN
            }
    names |= {f"python run.table.{name}" for name in dir(Table) if not name.startswith("_")}
    for name, command in commands():
        for parameter in command.params:
            names |= {
                f"{name} {option} {value}".strip() for option in parameter.opts for value in ("", *choices(parameter))
            }
    names |= {f"council batch --protocol {protocol.name}" for protocol in deciding()}
    names |= {f"web {method} {route.path}" for route in web.router.routes for method in route.methods}
    names |= {f"http {method} {route.path}" for route in routes.router.routes for method in route.methods}
    names |= {*fields(routes.Asked, seen), *fields(routes.RunStatus, seen)}
    for tool in asyncio.run(mcp.create_server(None).list_tools()):
        names |= {f"mcp {tool.name}({each})" for each in tool.input_schema["properties"]}
    return names


def generated():
    """Names are only ever added to the record, so that taking one away fails a test."""
    kept = set(NAMES.read_text().splitlines()) if NAMES.exists() else set()
    return {
        ROOT / "docs/commands.md": reference(),
        **dict(schemas()),
        NAMES: "\n".join(sorted(kept | public_names())) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
