"""What follows from a protocol's description: reply types, consent, and what servers offer."""

import inspect
import json
from dataclasses import replace
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import pytest
from pydantic import BaseModel, Field, create_model

import orchestrator
from examples.extending.plugin.premortem import PREMORTEM
from orchestrator import InputError, InvalidReplyError, ScriptedProvider, convene, open_session, resume_run, run_batch
from orchestrator.cli import command_line
from orchestrator.cli.batch import OwnSheet
from orchestrator.engine.replies.parsing import parse_reply
from orchestrator.engine.replies.schemas import parsed, schema_text
from orchestrator.protocols import registry
from orchestrator.protocols.options import fields_of, served_fields
from orchestrator.server import mcp
from orchestrator.server.bounds import Bounds, Offer
from orchestrator.server.requests import requests
from tests.lab import decisions
from tests.replies import DECISION, good


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    bark: str


class Node(BaseModel):
    children: list["Node"]


def read(kind, value):
    reply = create_model("Reply", field=(kind, ...))
    return parse_reply(json.dumps({"field": value}), reply, parsed(schema_text(reply)), {}).field


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (Cat | Dog, {"bark": "loud"}, Dog(bark="loud")),
        (Cat | Dog | None, {"kind": "Dog", "bark": "loud", "extra": 1}, Dog(bark="loud")),
        (list[Annotated[Cat | Dog, Field(discriminator="kind")]], [{"kind": "cat", "lives": 9}], [Cat(lives=9)]),
        (list[str] | str, "one", "one"),
        (Literal["a"] | int, 3, 3),
        (dict[str, int], [{"key": "a", "value": 1}], {"a": 1}),
        (dict[str, int], {"a": 1}, {"a": 1}),
        (dict[int, Cat] | None, [{"key": "7", "value": {"lives": 1}}], {7: Cat(lives=1)}),
    ],
)
def test_unions_and_mappings_are_read(kind, value, expected):
    assert read(kind, value) == expected


@pytest.mark.parametrize("value", [[{"key": "a", "value": 1}, {"key": "a", "value": 2}], "a", [1], {"a": "b"}])
def test_a_broken_mapping_is_an_invalid_reply(value):
    with pytest.raises(InvalidReplyError):
        read(dict[str, int], value)


@pytest.mark.parametrize(
    "reply", [Node, Cat | Dog, *(create_model("Odd", field=(kind, ...)) for kind in (Any, dict, tuple[int, str]))]
)
def test_a_reply_that_no_provider_takes_is_refused_when_the_protocol_is_defined(reply):
    with pytest.raises(TypeError, match="reply"):
        replace(PREMORTEM, replies={"seer": reply})


async def test_the_engine_holds_any_protocol_to_its_consent():
    asking = replace(PREMORTEM, needs_consent=True, free_rounds=["failures"])
    script = ScriptedProvider({"seer": {"cause": "Locks."}, "guard": {"precaution": "Measure."}})
    given = {"models": ["x/a"], "providers": {"x": script}}

    paused = await convene(asking, DECISION, **given)
    batch = await run_batch(decisions(5), protocol=asking, **given)
    assert (paused.status, batch.status) == ("awaiting_consent", "awaiting_consent")
    assert ({request.role for request in script.requests}, batch.previews[2].causes[0]) == ({"seer"}, "Locks.")
    assert (await resume_run(paused.run_id, protocol=asking, consent_confirmed=True, **given)).precaution == "Measure."
    assert (await convene(asking, DECISION, consent_confirmed=True, **given)).precaution == "Measure."


class Risky(BaseModel):
    depth: int = 1
    check: str = "true"
    notes: list[Path] = []


async def test_text_and_paths_stay_off_the_servers_unless_the_protocol_opts_in(monkeypatch, tmp_path):
    risky = replace(PREMORTEM, options=Risky)
    assert list(served_fields(risky)) == ["depth"]
    assert not {"check", "apply", "evidence_dir"} & requests()["refutation"].model_fields.keys()
    assert "revision" not in requests()

    monkeypatch.setitem(registry.installed(), "premortem", replace(risky, served=["notes"]))
    request, bounds = requests.__wrapped__()["premortem"], Bounds([tmp_path], {}, Offer())
    assert (await bounds.arguments(request(decision=DECISION, notes=["a"])))[1]["notes"] == [tmp_path / "a"]
    with pytest.raises(InputError, match="outside the server's roots"):
        await bounds.arguments(request(decision=DECISION, notes=["../a"]))


@pytest.mark.parametrize(("name", "wrapper"), [("council", "run_council"), ("panel", "run_panel"), ("poll", None)])
async def test_every_front_has_every_option(name, wrapper):
    options = fields_of(registry.installed()[name]).keys()
    tools = {tool.name: tool.input_schema["properties"] for tool in await mcp.create_server(None).list_tools()}

    # Only the operator says what a server's sandbox may read.
    assert options - (requests()[name].model_fields.keys() & tools[f"start_{name}"].keys()) <= {"sandbox_read"}
    if wrapper:
        named = inspect.signature(getattr(orchestrator, wrapper)).parameters
        assert options <= named.keys() | get_args(named["options"].annotation)[0].__annotations__.keys()
    for command, lacks in (("run", set()), ("batch", {"repo", "repo_label"})):
        assert options - lacks <= {parameter.name for parameter in command_line().commands[command].params}


# A plug-in may have had one of these before a batch did. It is then the plug-in's.
LATER = {*OwnSheet.__annotations__, "escalate", "score", "judge", "pool_samples"}


def test_every_name_of_a_fronts_own_is_reserved():
    own = {each.name for command in ("run", "batch") for each in command_line().commands[command].params}
    own |= {*orchestrator.BatchOptions.__annotations__, *requests()["poll"].model_fields}
    assert (
        own - {name for each in registry.deciding() for name in each.options.model_fields} <= registry.RESERVED | LATER
    )


CLASHING = replace(PREMORTEM, options=create_model("Options", seed=(int, 0)))
IMPOSTOR = replace(PREMORTEM, name="council")


def test_a_broken_plug_in_is_passed_over_and_named(monkeypatch, caplog):
    values = {"missing": "no_such_module:X", "clashing": f"{__name__}:CLASHING", "a": f"{__name__}:IMPOSTOR"}
    entries = [*registry.entry_points(group=registry.GROUP), *(EntryPoint(*pair, "") for pair in values.items())]
    monkeypatch.setattr(registry, "entry_points", lambda group: entries)

    assert registry.installed.__wrapped__() == registry.installed()
    assert all(words in caplog.text for words in ("no_such_module", "'seed' needs another name", "name is taken"))


async def test_a_session_gives_each_run_the_providers_that_it_was_given():
    async with open_session() as session:
        providers, scripts = {}, [ScriptedProvider(good) for _ in range(3)]
        for script in scripts:
            providers["x"] = script
            await convene("poll", DECISION, models=["x/a"], providers=providers, session=session)
    assert [len(script.requests) for script in scripts] == [1, 1, 1]
