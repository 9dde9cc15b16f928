"""Fences, blinding, quotes and reply parsing."""

import json

import pytest
from hypothesis import given, settings, strategies as st
from pydantic import BaseModel

from orchestrator.engine.prompts.blinding import Blinder, lettered, letters
from orchestrator.engine.prompts.quoting import fence
from orchestrator.engine.replies.citations import Citations
from orchestrator.engine.replies.parsing import InvalidReplyError, is_blank, parse_reply
from orchestrator.engine.replies.schemas import parsed, schema_text
from orchestrator.protocols.council.replies import ChairReply, Confidence


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(st.characters(codec="utf-8")))
def test_a_fence_around_a_fenced_text_has_another_tag(text):
    inner = fence(text, "seed")
    outer = fence(inner, "seed")

    assert outer.count(outer.rpartition("\n")[2]) == 1
    assert f"\n{inner}\n" in outer


@pytest.mark.parametrize(
    ("text", "known", "expected"),
    [
        ("ops says it stops", "", "[withheld] says it stops"),
        ("As Claude, I prefer A.", "", "I prefer A."),
        ("Fine. As GPT-6.2, I agree.", "", "Fine. I agree."),
        ("As an AI model made by Google, I agree.", "", "I agree."),
        ("Use A.\n— Claude Opus 5.6", "", "Use A.\n"),
        ("Vendors such as Claude, Gemini and others.", "", "Vendors such as Claude, Gemini and others."),
        ("As Claude, I would buy Claude.", "Buy Claude or GPT?", "I would buy Claude."),
        ("gpt-6-luna is cheaper.", "Is gpt-6-luna enough?", "gpt-6-luna is cheaper."),
        ("gpt-6-luna wrote this.", "", "[withheld] wrote this."),
        ("The running cost stays lowest.", "", "The running cost stays lowest."),
        ("On running cost, A wins.", "", "On [withheld], A wins."),
        ("From the standpoint of running cost, A.", "", "From the standpoint of [withheld], A."),
        ("On Running-Cost grounds.", "", "On [withheld] grounds."),
        (
            "From the running cost lens, running cost is low.",
            "Cut running cost.",
            "From the [withheld] lens, running cost is low.",
        ),
    ],
)
def test_blinding(text, known, expected):
    assert Blinder(ids=["ops", "gpt-6-luna"], lenses=["running cost"], known=known)(text) == expected


def test_lettering_follows_the_seed():
    orders = {tuple(lettered("abc", "Response", str(seed)).values()) for seed in range(60)}

    assert len(orders) == 6
    assert lettered("abc", "Response", "1") == lettered("abc", "Response", "1")
    assert [letters(index) for index in (0, 25, 26, 27, 702)] == ["A", "Z", "AA", "AB", "AAA"]


@pytest.mark.parametrize(
    ("quote", "stands"),
    [
        ('said "cafe\u0301 is\n  slow"', True),
        ("The team said ... lost 13 rows", True),
        ("The team said […] 13 rows", True),
        ("lost 13 rows … The team said", False),
        ("The ... slow ... rows", False),
        ("3 rows in May", False),
        ("and it lost 1", False),
        ("the team agreed", False),
        ("保持原样", True),
        ("...", False),
    ],
)
def test_quotes(quote, stands):
    assert (
        Citations().fault(quote, "The team said “café is slow” and it lost 13 rows in May. 请保持原样。") is None
    ) == stands


class Vote(BaseModel):
    option: str
    notes: tuple[str, ...]
    confidence: Confidence


VOTE = '{"option": "a", "notes": ["<think> is a tag"], "confidence": "high"}'
DRAFT = VOTE.replace('"a"', '"b"')


@pytest.mark.parametrize(
    "text",
    [
        VOTE,
        f"```json\n{VOTE}\n```",
        f"Here is my {{honest}} answer: {VOTE} Thanks.",
        f"<think>{DRAFT}</think>{VOTE}",
        f'<think>{{"option": </think>{VOTE}',
        f"{DRAFT} no, wait</think>\n{VOTE}",
        f"{VOTE}\n{VOTE}",
        '{"option": " A ", "notes": "<think> is a tag", "confidence": "HIGH", "more": 1}',
    ],
)
def test_harmless_wrapping_is_accepted(text):
    assert parse_reply(text, Vote, parsed(schema_text(Vote)), {"option": ["a", "b"]}) == Vote(**json.loads(VOTE))
    assert not is_blank(text)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("I choose a.", "no JSON object"),
        (f"<think>{DRAFT}", "no JSON object"),
        (f"{VOTE} or {DRAFT}", "2 different"),
        (VOTE[:-9], "broken"),
        (VOTE.replace('"a"', '"c"'), "not one of"),
        (VOTE.replace("{", '{"option": "b", '), "twice"),
        (VOTE.replace("tag", "\\ud800"), "half of a character"),
        ('{"option": "a"}', "notes: Field required"),
        ('{"a":' * 5000, "broken"),
    ],
)
def test_nothing_is_guessed(text, fault):
    with pytest.raises(InvalidReplyError, match=fault):
        parse_reply(text, Vote, parsed(schema_text(Vote)), {"option": ["a", "b"]})


def test_the_wire_schema_keeps_to_the_portable_subset():
    def walk(node):
        assert node.keys() <= {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum"}
        if node.get("type") == "object":
            assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
        for child in [*node.get("properties", {}).values(), *node.get("anyOf", []), *filter(None, [node.get("items")])]:
            walk(child)

    walk(parsed(schema_text(ChairReply)))
