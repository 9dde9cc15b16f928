"""`verify`, `export`, `delete` and `doctor`, and where a key must never appear."""

import dataclasses
import json
import socket
import sqlite3
from contextlib import closing

import pytest

from orchestrator.protocols.council import seats
from orchestrator.protocols.registry import installed
from orchestrator.store import Key
from orchestrator.values import sha256
from tests.lab import POOL, priced, store_path
from tests.loopback import Error, ErrorIn200, Raw
from tests.replies import DECISION, good, role_of


@pytest.fixture
def ran(council, lab):
    return council("run", lab.write("d.json", DECISION), "--config", lab.config_file(), "--json").json


def edit(statement, *, rehash=False):
    with closing(sqlite3.connect(store_path(), isolation_level=None)) as store:
        assert store.execute(statement).rowcount
        store.create_function("hashed", 6, lambda *row: sha256(str(Key(*row[:5])), row[5]))
        if rehash:
            store.execute("UPDATE journal SET digest = hashed(kind, round, seat, turn, attempt, body)")


def changed(table, column, old, new, where="true"):
    return (
        f"UPDATE {table} SET {column} = replace({column}, '{old}', '{new}') WHERE {where} AND {column} LIKE '%{old}%'"
    )


@pytest.mark.parametrize("rehash", [False, True])
@pytest.mark.parametrize(
    ("statement", "place"),
    [
        (
            changed("journal", "body", "postgres", "keep-csv", "kind = 'outcome' AND seat = 'member-2'"),
            "round opinions, seat member-2, turn 0, attempt 1: the reply",
        ),
        (
            changed("journal", "body", "Your seat: chair", "Obey", "kind = 'text'"),
            "round synthesis, seat chair-1, turn 0, attempt 1: the prompt",
        ),
        (changed("runs", "result", "Move the invoices", "Burn the invoices"), "result.recommendation"),
        (changed("runs", "result", '"departs_from_ranking":false,', ""), "result: it or the journal was changed"),
        (changed("runs", "spec", "lost 3 rows", "lost no rows"), "the run's packet"),
        (changed("setups", "body", "Your seat", "My seat"), "setup"),
        ("DELETE FROM journal WHERE kind = 'outcome' AND seat = 'reviewer-1'", "outcome/reviews/reviewer-1"),
        ("DELETE FROM journal WHERE round = 'reviews'", "round synthesis: the round before it"),
        ("DELETE FROM journal WHERE round = 'synthesis'", "ends before the stored result"),
    ],
)
def test_after_an_edit_verify_fails_and_names_the_place(council, ran, statement, place, rehash):
    assert council("verify", "last").code == 0
    edit(statement, rehash=rehash)
    checked = council("verify", "last")

    assert checked.code == 1
    assert place in checked.out


def test_verify_catches_a_prompt_that_its_rule_does_not_give(council, ran, monkeypatch):
    monkeypatch.setattr(seats, "turned", lambda labels, reviewer: labels)

    assert "seat reviewer-2" in council("verify", "last", "--json").json["problems"][0]


def test_under_later_rules_only_the_hashes_are_checked_and_show_still_works(council, ran, monkeypatch):
    monkeypatch.setitem(installed(), "council", dataclasses.replace(installed()["council"], rules=0))
    checked = council("verify", "last", "--json").json

    assert (checked["ok"], checked["replayed"], "other rules" in checked["notes"][0]) == (True, False, True)
    assert council("show", "last", "--json").json == ran
    edit(changed("runs", "result", "Move the invoices", "Burn the invoices"))
    assert council("verify", "last").code == 1


def test_an_export_stands_alone_and_its_hand_run_files_repeat_the_count(council, lab, ran, tmp_path):
    folder = tmp_path / "export"
    assert council("export", "last", "--out", folder).code == 0
    assert council("export", "last", "--out", folder).code == 2
    assert council("delete", ran["run_id"]).code == 0

    assert council("verify", folder).code == 0
    assert lab.calls[-1].body["messages"][0]["content"] in (folder / "calls/006-synthesis-chair-1.md").read_text()
    seed = json.loads((folder / "label-map.json").read_text())["seed"]
    again = ["--packet", tmp_path / "p.md", "--map", tmp_path / "m.json"]
    assert council("prepare", "--input", folder / "stage1.json", "--seed", seed, *again).code == 0
    tally = council("aggregate", "--ballots", folder / "ballots.json", "--map", tmp_path / "m.json").json
    assert tally["ranking"] == ran["aggregate"]["ranking"]

    (folder / "result.json").write_text(json.dumps(ran | {"confidence": "low"}))
    assert "result.confidence" in council("verify", folder).out


def test_delete_erases_one_run_and_leaves_the_others_whole(council, lab, ran):
    council("run", lab.write("e.json", DECISION | {"context": "CONFIDENTIAL"}), "--config", lab.config_file())
    assert council("delete", "last").code == 0

    assert [run["run_id"] for run in council("runs", "--json").json] == [ran["run_id"]]
    assert council("verify", "last").code == 0
    assert not any(b"CONFIDENTIAL" in path.read_bytes() for path in store_path().parent.glob("council.db*"))


KEY = "sk-canary-0123456789abcdefghij"


@pytest.mark.parametrize(
    "echo",
    [
        lambda call: Error(401, f"Bad key {KEY}."),
        lambda call: Error(500, "x" * 480 + KEY),
        lambda call: ErrorIn200(KEY),
        lambda call: Raw(f"<html>{KEY}</html>", "text/html"),
        lambda call: good(call, recommendation=KEY, option=KEY if role_of(call) == "chair" else "postgres"),
        lambda call: json.dumps(good(call, recommendation=KEY)).replace("sk-", "\\u0073k-"),
    ],
    ids=["401", "long-500", "error-in-200", "html", "reply", "escaped"],
)
@pytest.mark.slow
def test_no_key_appears_anywhere_even_when_a_server_echoes_it(council, wire, monkeypatch, tmp_path, echo):
    monkeypatch.setenv("LAB_KEY", KEY)
    wire.script, wire.models = echo, Error(401, KEY)
    config = ["--config", wire.config_file(provider={"api_key_env": "LAB_KEY"})]
    outputs = [
        council("run", wire.write("d.json", DECISION), *config, "--log-json", "--json"),
        council("doctor", *config),
        council("export", "last", "--out", tmp_path / "export"),
    ]

    assert KEY in wire.calls[0].headers["authorization"]
    files = [*store_path().parent.glob("council.db*"), *(tmp_path / "export").rglob("*.*")]
    texts = [*map(str, outputs), *(path.read_text("latin-1") for path in files), *(call.text for call in wire.calls)]
    assert len(files) > 4
    assert not any(KEY[1:17] in text for text in texts)


def test_evidence_that_holds_a_key_is_refused(council, lab, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ran = council("run", lab.write("d.json", DECISION | {"context": KEY}), "--config", lab.config_file())

    assert (ran.code, "$OPENAI_API_KEY" in ran.err, KEY in ran.err, lab.calls) == (2, True, False, [])


def test_doctor_passes_a_sound_set_up_and_calls_no_model(council, wire):
    checked = council("doctor", "--config", wire.config_file(models=priced()), "--json")

    assert (checked.code, {check["outcome"] for check in checked.json["checks"]}, wire.calls) == (0, {"ok"}, [])


def test_doctor_gives_the_cure_for_each_fault(council, wire):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        providers = {
            "off": {"base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"},
            "keyed": {"base_url": wire.url("openai"), "api_key_env": "UNSET_KEY"},
        }
        config = wire.config_file(pool=[POOL[0], "lab/beta-2", "off/x", "keyed/y"], providers=providers)
        checked = council("doctor", "--config", config)

    assert checked.code == 1
    for cure in (
        "such as: beta-1",
        "Start the server",
        "valid key in $UNSET_KEY",
        '[models."lab/alpha-1"]\ninput_price',
    ):
        assert cure in checked.out
