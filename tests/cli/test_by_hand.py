"""The hand-run council, through its commands.

The expected values in ballots.jsonl were computed by the format's reference implementation,
critical_council.py in luiz-fischer/analyze-function-complexity at 715ebae.
"""

import hashlib
import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from orchestrator.cli.by_hand import aggregate, prepare, self_test
from orchestrator.errors import InputError
from orchestrator.protocols.council import by_hand
from orchestrator.values import digest

CASES = [json.loads(line) for line in Path(__file__).with_name("ballots.jsonl").read_bytes().splitlines()]
STAGE1, PACKET, MAP = Path("stage1.json"), Path("packet.md"), Path("map.json")
BALLOTS, TALLY = Path("ballots.json"), Path("aggregate.json")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(path):
    return json.loads(path.read_bytes())


def responses(**contents):
    return [{"member": member, "content": content} for member, content in contents.items()]


def write_stage1(**changes):
    stage1 = {"question": "Which?", "responses": responses(ops="It stops.", dev="Go on.")}
    STAGE1.write_text(json.dumps(stage1 | changes))


def cast(*ballots):
    write_stage1()
    prepare(STAGE1, PACKET, MAP)
    BALLOTS.write_text(json.dumps({"run_id": load(MAP)["run_id"], "ballots": ballots}))


def ballot(reviewer, ranking="AB"):
    return {"reviewer": reviewer, "ranking": list(ranking)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_matches_the_reference(case):
    STAGE1.write_text(json.dumps(case["stage1"]))
    BALLOTS.write_text(json.dumps(case["ballots"]))
    prepare(STAGE1, PACKET, MAP, seed=case["seed"])
    label_map = load(MAP)
    assert {key: label_map[key] for key in case["map"]} == case["map"]
    assert label_map["packet_digest"] == hashlib.sha256(PACKET.read_bytes()).hexdigest()

    if case["exit"] == 2:
        with pytest.raises(InputError, match="Rejected 'r2': missing: Response C"):
            aggregate(BALLOTS, MAP, TALLY, min_valid=case["min_valid"])
        assert not TALLY.exists()
        return
    aggregate(BALLOTS, MAP, TALLY, min_valid=case["min_valid"])
    tally = load(TALLY)
    tally["rejected_reviewers"] = [each["reviewer"] for each in tally["rejected_ballots"]]
    assert {key: tally[key] for key in case["aggregate"]} == case["aggregate"]
    assert tally["label_map_digest"] == digest(label_map)


def test_each_label_stands_over_its_members_text_and_no_secret_is_shown():
    contents = {"seat-1": "first {{ 7 * 7 }}", "seat-2": "second <b>&", "seat-3": "third\r\nline"}
    write_stage1(responses=responses(**contents))
    prepare(STAGE1, PACKET, MAP, seed="hush")
    text = PACKET.read_bytes().decode()
    for label, member in load(MAP)["label_to_member"].items():
        assert contents[member] in text.split(f"## {label}\n")[1].split("\n## ")[0]
    assert "seat-" not in text
    assert "hush" not in text
    assert load(MAP)["run_id"] in text
    assert MAP.stat().st_mode & 0o777 == 0o600


def test_without_a_seed_each_run_is_new():
    write_stage1()
    stage1 = by_hand.Stage1.model_validate(load(STAGE1))
    maps = [by_hand.build_review_packet(stage1).label_map for _ in range(2)]
    assert maps[0].run_id != maps[1].run_id
    assert (maps[0].seed, maps[0].shuffle_algorithm, len(maps[0].criteria)) == (None, "system-random", 5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question": " \n"}, "question"),
        ({"question": 7}, "question"),
        ({"question": "\ud800"}, "stage1.json"),
        ({"criteria": []}, "criteria"),
        ({"critera": ["cost"]}, "critera"),
        ({"responses": responses(ops="Alone.")}, "two or more"),
        ({"responses": responses(**{"ops": "One.", " ops ": "Two."})}, "more than once"),
        ({"responses": responses(ops="One.", dev="")}, "blank"),
        ({"responses": responses(ops="One.", dev="OPS is wrong.")}, r"responses\[1\].content names 'ops'"),
        ({"question": "Is dev right?"}, "question names 'dev'"),
        ({"criteria": ["what ops wants"]}, r"criteria\[0\] names 'ops'"),
    ],
)
def test_bad_stage1_is_refused_and_nothing_is_written(changes, message):
    write_stage1(**changes)
    with pytest.raises(InputError, match=message):
        prepare(STAGE1, PACKET, MAP)
    assert list(Path().iterdir()) == [STAGE1]


def test_a_seed_that_is_not_text_is_refused():
    write_stage1()
    with pytest.raises(InputError, match="--seed"):
        prepare(STAGE1, PACKET, MAP, seed="\udcff")


def test_allowed_mentions_are_listed(capsys):
    write_stage1(question="Is dev right?")
    prepare(STAGE1, PACKET, MAP, allow_identity_mentions=True)
    summary = json.loads(capsys.readouterr().out)
    assert summary["identity_mentions"] == [{"place": "question", "member": "dev"}]


def test_a_member_may_be_named_like_a_default_criterion():
    write_stage1(responses=responses(safety="One.", evidence="Two."))
    prepare(STAGE1, PACKET, MAP)
    assert set(load(MAP)["label_to_member"].values()) == {"safety", "evidence"}


def test_a_file_is_replaced_only_by_force_and_an_input_never():
    cast(ballot("r1"), ballot("r2"))
    with pytest.raises(InputError, match="--force"):
        prepare(STAGE1, PACKET, Path("other.json"))
    assert not Path("other.json").exists()
    with pytest.raises(InputError, match="also an input"):
        prepare(STAGE1, STAGE1, MAP, force=True)
    with pytest.raises(InputError, match="also an input"):
        aggregate(BALLOTS, MAP, MAP, force=True)


def test_malformed_ballots_are_rejected_one_by_one():
    malformed = [None, {"ranking": ["A", "B"]}, {"reviewer": "r2", "ranking": "AB"}, ballot("r3", [1, 2])]
    cast(ballot("r1") | {"confidence": "low"}, *malformed, ballot(" r2 "))
    aggregate(BALLOTS, MAP, TALLY, min_valid=1)
    assert [each["reviewer"] for each in load(TALLY)["rejected_ballots"]] == [None, None, "r2", "r3", "r2"]


@pytest.mark.parametrize(
    ("path", "changes", "message"),
    [
        (BALLOTS, {"run_id": "another"}, "the map is of run"),
        (BALLOTS, {"ballots": []}, "0 of 0 ballots"),
        (BALLOTS, {"ballots": "AB"}, "ballots"),
        (BALLOTS, {"note": "\ud800"}, "ballots.json"),
        (MAP, {"schema_version": 2}, "schema_version"),
        (MAP, {"label_to_member": {"Response A": "ops", "Response C": "dev"}}, "labels must run"),
        (MAP, {"label_to_member": {"Response A": "ops", "Response B": "ops"}}, "more than once"),
    ],
)
def test_bad_ballots_or_map_are_refused(path, changes, message):
    cast(ballot("r1"), ballot("r2"))
    path.write_text(json.dumps(load(path) | changes))
    with pytest.raises(InputError, match=message):
        aggregate(BALLOTS, MAP)


def test_the_quorum_is_at_least_one():
    cast()
    with pytest.raises(InputError, match="1 or more"):
        aggregate(BALLOTS, MAP, min_valid=0)


def run(line):
    app = typer.Typer()
    for command in (prepare, aggregate, self_test):
        app.command()(command)
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def test_the_flags():
    write_stage1()
    _, summary = run("prepare --input stage1.json --packet p.md --map m.json --seed 1 --force")
    BALLOTS.write_text(json.dumps({"run_id": summary["run_id"], "ballots": [ballot("r1", "BA")]}))
    code, tally = run("aggregate --ballots ballots.json --map m.json --output aggregate.json --min-valid 1")
    assert (code, tally["ranking"][0]["label"]) == (0, "Response B")
    assert tally == load(TALLY)


def test_self_test_passes_and_can_fail(monkeypatch):
    assert run("self-test")[0] == 0
    monkeypatch.setattr(by_hand, "aggregate", lambda cast, members, real=by_hand.aggregate: real(cast[:1], members))
    code, summary = run("self-test")
    assert (code, summary["checks"]["a tie shares its place"]) == (1, False)
