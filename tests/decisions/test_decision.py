import pytest

from orchestrator.decisions import Decision, Option, parse_decision, read_decision
from orchestrator.errors import InputError
from orchestrator.formats.validation import validate


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        (["Move to PostgreSQL", "Plan A"], ["move-postgresql", "plan-a"]),
        (["C", "C++", "C#", 3.11], ["c", "cpp", "csharp", "3.11"]),
        (["None", "Unknown", "context"], ["none-option", "unknown-option", "context-option"]),
        (["東京", "हिन्दी", "🙂"], ["東京", "हिन्दी", "option"]),
        (["redis", {"id": "Redis"}, Option(id="x")], ["redis-option", "Redis", "x"]),
    ],
)
def test_option_ids(options, ids):
    assert [option.id for option in Decision(question="Q", options=options).options] == ids


def test_default_ids_avoid_given_ones_and_survive_a_round_trip():
    decision = Decision(question="Q", evidence=["a", {"id": "e1", "text": "b"}, "c"], sources="a.py")
    assert [item.id for item in (*decision.evidence, *decision.sources)] == ["E2", "e1", "E3", "S1"]
    assert Decision.model_validate_json(decision.model_dump_json()) == decision


def test_loose_spelling():
    decision = parse_decision(
        "ID: 007\nQuestion: Q\nSuccess Criteria: fast\nin-scope:\n  - Budget: 5k\ncontext:\n"
        "options: [{id: 1, statusQuo: Yes}, no, None]\nexpected: None\nleading: NO\n"
        "evidence: {text: t, label: Measured}",
        "f",
    )
    assert (decision.id, decision.success_criteria, decision.in_scope) == ("007", ("fast",), ("Budget: 5k",))
    assert (decision.expected, decision.leading) == ("none-option", "no")
    assert decision.options[0].status_quo
    assert decision.evidence[0].label == "measured"


def test_expected_none_is_the_status_quo():
    assert Decision(question="Q", options=[{"id": "keep", "status_quo": True}], expected="none").expected == "keep"
    assert Decision(question="Q", options=["a"], expected="Unknown").expected == "unknown"
    assert Decision(question="Q", expected="Anything").expected == "Anything"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"question": " "}, "question: this key is required"),
        ({"question": "\ud800"}, "surrogate"),
        ({"Question": "again"}, "given twice"),
        ({"options": [{"id": "None"}]}, "taken by the answer"),
        (
            {"options": [{"id": "a"}], "evidence": [{"id": "A", "text": "t"}]},
            r"evidence\[0\].id.*options\[0\]",
        ),
        ({"options": [{"id": "a\nb"}]}, "one line"),
        ({"options": [{"id": x, "status_quo": True} for x in "ab"]}, "more than one"),
        ({"options": ["a"], "leading": "none"}, "leading: 'none' names no option"),
        ({"options": ["x"] * 201}, "limit of 200"),
        ({"evidence": ["x"] * 5001}, "limit of 5,000"),
        ({"evidence": ["é" * 3_000_000] * 2}, "10 MB"),
        ({"evidence": [{"text": "t", "file": "f"}]}, "exactly one"),
        *[({key: "/"}, "unknown key") for key in ("folder", "_folder", "notices", "_named_files")],
    ],
)
def test_refusals(data, message):
    with pytest.raises(InputError, match=message):
        validate(Decision, {"question": "Q", **data}, "f")


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".json", '{"question": "Which?", "options": ["a", "b"]}'),
        (".json", '```json\n{"question": "Which?", "options": ["a", "b"]}\n```\n'),
        (".yaml", "# note\n---\nquestion: Which?\noptions: [a, b]"),
        (".toml", 'question = "Which?"\n[[options]]\nid = "a"\n[[options]]\nid = "b"'),
        (".md", "# Which?\n\n## Options\n\n- a\n- b"),
        (".md", "Which?\n\n**Options:**\n- a\n- b\n\n---"),
    ],
)
def test_each_format_from_a_file_and_sniffed(tmp_path, suffix, text):
    (path := tmp_path / f"pick{suffix}").write_text(text)
    assert read_decision(path).id == "pick"
    for decision in (read_decision(path), parse_decision(text, "f")):
        assert (decision.question, [option.id for option in decision.options]) == ("Which?", ["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        "Help: should we use Redis?",
        "Context: we are small.\nConstraints: no money.\nShould we hire?",
        "Question: which is better: A or B?",
        "[urgent] Is x = 3 right?",
    ],
)
def test_prose_is_a_question(text):
    assert parse_decision(text, "f") == Decision(question=text)


@pytest.mark.parametrize(
    "text",
    [
        '{"question": "Q",',
        "{question: 'Q'",
        "question: Q\noptions: [a",
        "questoin: Q",
        "options:\n - a",
        'question = "Q',
        '[{"question": "Q"}]',
        " \n",
    ],
)
def test_a_broken_decision_is_no_question(text):
    with pytest.raises(InputError):
        parse_decision(text, "f")
