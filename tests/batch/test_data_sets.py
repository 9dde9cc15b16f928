"""Data sets in the shapes in which they are published."""

import json
import shlex

import pytest

from tests.lab import rows_of

ARC = {"id": "x", "question": "A metal?", "choices": {"text": ["Wood", "Iron"], "label": ["A", "B"]}, "answerKey": "B"}


@pytest.fixture
def load(lab, council, tmp_path):
    def run(name, text, *flags):
        (tmp_path / name).write_text(text)
        given = ["--protocol", "poll", "--out", tmp_path / "o.jsonl", "--config", lab.config_file()]
        return council("batch", tmp_path / name, *given, *flags)

    return run


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", json.dumps(ARC)),
        ("b.csv", "Question,A,B,C,D,Answer\nA metal?,Wood,Iron,,,(b)\n"),
        ("c.csv", "question,choice0,choice1,label\nA metal?,Wood,Iron,1\nA tree?,Oak,Tin,0\n"),
        ("d.csv", "question,choices,answer\nA metal?,['Wood' 'Iron'],Iron\n"),
        ("e.jsonl", json.dumps({"input": "A metal?", "choices": ["Wood", "Iron"], "target": 2})),
    ],
)
def test_a_data_set_is_refused_with_the_flags_that_read_it(load, lab, tmp_path, name, text):
    refused = load(name, text)
    assert (refused.code, lab.calls) == (2, [])

    assert load(name, text, *shlex.split(refused.err.partition("Read it with ")[2])).code == 0
    row = rows_of(tmp_path / "o.jsonl")[0]
    assert ([option["description"] for option in row["options"]], row["expected"]) == (["Wood", "Iron"], "b")


def test_an_index_that_could_count_from_0_or_1_is_not_guessed(load, tmp_path):
    text, flags = "question,c1,c2,c3,answer\nA prime?,4,6,7,2\n", ["--map", "options=c1..c3", "--map"]
    assert (
        "expected=answer:index0 or --map expected=answer:index1" in load("a.csv", text, *flags, "expected=answer").err
    )
    load("a.csv", text, *flags, "expected=answer:index0")
    assert rows_of(tmp_path / "o.jsonl")[0]["expected"] == "c"


def test_a_file_with_no_header_is_read_by_its_columns_numbers(load, tmp_path):
    text = 'Two and two?,3,4,5,6,B\n"Ice is cold, so?","Yes, always",No,Maybe,Never,A\n'
    refused = load("a.csv", text).err
    assert "no header row" in refused
    load("a.csv", text, *refused.rpartition("as in ")[2].rstrip(".\n").split())
    assert [row["expected"] for row in rows_of(tmp_path / "o.jsonl")] == ["b", "a"]


def test_a_column_of_links_is_not_taken_for_files(load):
    text = "Question,Options,Source\nAre bats blind?,yes|no,https://example.org/bats\n"
    assert load("a.csv", text).code == 0
