"""Damage to a run, a store that cannot be written, and a full disk."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.compatibility.test_stores import HERE, restore
from tests.lab import decisions, priced, rows_of, store_path
from tests.loopback import out_of_credit
from tests.replies import DECISION, role_of

COUNCIL = [sys.executable, "-m", "orchestrator"]
RUN = "(SELECT id FROM runs WHERE decision_id = 'd1')"


def change(statement):
    with closing(sqlite3.connect(store_path())) as connection, connection:
        assert connection.execute(statement).rowcount


@pytest.fixture
def batch(lab, council, tmp_path):
    def run(listed, *flags, out="out.jsonl"):
        given = [
            lab.write_lines("in.jsonl", [each | {"expected": "postgres"} for each in listed]),
            "--out",
            tmp_path / out,
            "--json",
            *flags,
        ]
        return council("batch", *given, "--config", lab.config_file(models=priced(max_output_tokens=300)))

    return run


@pytest.mark.parametrize("flags", [(), ("--protocol", "poll"), ("--protocol", "poll", "--escalate-below", "0.5")])
@pytest.mark.parametrize("result", ["substr(result, 1, 90)", "'{}'", "NULL"])
def test_a_cut_result_fails_only_its_row(lab, batch, council, tmp_path, result, flags):
    batch(decisions(2), *flags)
    change(f"UPDATE runs SET result = {result} WHERE decision_id = 'd1'")
    ran = batch(decisions(3), *flags)
    rows = rows_of(tmp_path / "out.jsonl")
    assert [row["status"] for row in rows] == ["complete", "failed", "complete"]
    assert f"council delete {rows[1]['run_id']}" in next(iter(ran.json["failures"]))
    assert batch(decisions(3), *flags, out="out.csv").json["failed"] == 1
    assert council("compare", "last").code == 0

    assert council("delete", rows[1]["run_id"]).code == 0
    assert batch(decisions(3), *flags).json["complete"] == 3


@pytest.mark.parametrize(
    "damage",
    [
        f"UPDATE journal SET body = substr(body, 1, 9) WHERE kind = 'outcome' AND run_id = {RUN}",
        f"UPDATE journal SET body = '{{}}' WHERE kind = 'request' AND run_id = {RUN}",
        "UPDATE runs SET spec = 'x' WHERE decision_id = 'd1'",
    ],
)
def test_a_damaged_run_does_not_stop_its_batch(lab, batch, council, tmp_path, damage):
    lab.script = lambda call: out_of_credit(call) if "service 1" in call.text and role_of(call) == "chair" else None
    assert batch(decisions(3), "--concurrency", 1).json["status"] == "stopped"
    change(damage)
    change("UPDATE setups SET body = 'x'")
    lab.script = lambda call: None
    lab.calls.clear()
    assert batch(decisions(3)).json["status"] == "finished"
    rows = rows_of(tmp_path / "out.jsonl")
    assert ([row["status"] for row in rows], len(lab.calls)) == (["complete", "failed", "complete"], 6)
    assert "is damaged" in rows[1]["error"]
    assert council("cost").code == 0


def test_replaced_runs_count_toward_the_cap_once(lab, batch):
    listed = decisions(10)
    paid = batch(listed).json["charged_usd"]
    edited = [each | {"context": "Changed."} for each in listed]
    capped = batch(edited, "--max-cost", 1.5 * paid).json
    assert (capped["status"], paid < capped["charged_usd"] <= 1.5 * paid) == ("stopped", True)
    assert batch(listed).json["charged_usd"] == pytest.approx(capped["charged_usd"])


@pytest.mark.parametrize("fixture", ["format-5.sql.gz", "format-6.sql.gz"])
@pytest.mark.slow
def test_a_read_only_store_is_listed_shown_and_verified(lab, fixture):
    restore(HERE / fixture)
    change("UPDATE runs SET title = title")
    with closing(sqlite3.connect(store_path())) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    folder, before = store_path().parent, store_path().read_bytes()
    # The superuser may write to anything, until it gives that right up.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def council(*arguments):
        return subprocess.run([*prefix, *COUNCIL, *map(str, arguments)], capture_output=True, text=True, check=False)

    store_path().chmod(0o400)
    folder.chmod(0o500)
    try:
        run = next(each["run_id"] for each in json.loads(council("runs", "--json").stdout) if each["answer"])
        assert (run in council("show", run).stdout, council("verify", run).returncode) == (True, 0)
        refused = council("run", lab.write("d.json", DECISION), "--config", lab.config_file())
        assert (refused.returncode, "Make it writable" in refused.stderr, lab.calls) == (3, True, [])
    finally:
        folder.chmod(0o700)
    assert (store_path().read_bytes(), list(folder.iterdir())) == (before, [store_path()])


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.slow
def test_json_is_valid_in_any_output_encoding(lab, encoding):
    question = "Soll das Café 🍰 umziehen?"
    command = [*COUNCIL, "run", "--question", question, "--config", lab.config_file(), "--json"]
    ran = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": encoding}, capture_output=True, check=True)
    assert json.loads(ran.stdout)["question"] == question


@pytest.mark.parametrize("command", [["runs", "--json"], ["--help"], ["show", "last", "--format", "html"]])
@pytest.mark.slow
def test_a_full_disk_for_the_output(lab, council, command):
    council("run", lab.write("d.json", DECISION), "--config", lab.config_file())
    with open("/dev/full", "w") as full:  # noqa: PTH123
        ran = subprocess.run([*COUNCIL, *command], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (ran.returncode, ran.stderr.count("\n"), "a disk is full" in ran.stderr) == (3, 1, True)


@pytest.mark.usefixtures("sandbox")
@pytest.mark.slow
def test_a_full_disk_for_temporary_files(lab, tmp_path):
    (small := tmp_path / "small").mkdir()
    mounted = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--size", "20000", "--tmpfs", small]
    command = [*mounted, *COUNCIL, "batch", lab.write_lines("in.jsonl", decisions(200)), "--config", lab.config_file()]
    command += ["--out", tmp_path / "out.jsonl"]
    ran = subprocess.run(command, env=os.environ | {"TMPDIR": str(small)}, capture_output=True, text=True, check=False)
    assert (ran.returncode, "TMPDIR" in ran.stderr, "Traceback" in ran.stderr, lab.calls) == (3, True, False, [])
