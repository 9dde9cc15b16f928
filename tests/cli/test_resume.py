"""Real processes, killed at bad moments."""

import json
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.lab import kill_at, store_path
from tests.replies import DECISION, role_of

COMMAND = [sys.executable, "-m", "orchestrator"]


def substance(result):
    """All but the run's id and its bill, which counts the calls lost in flight."""
    seats = [seat | {"usage": None} for seat in result["seats"]]
    return result | {"run_id": None, "usage": None, "seats": seats}


@pytest.fixture
def given(lab):
    return [str(lab.write("d.json", DECISION)), "--config", str(lab.config_file()), "--seed", "s", "--rotation", "0"]


@pytest.mark.parametrize(
    ("answered", "how"),
    [(2, signal.SIGKILL), (4, signal.SIGKILL), (5, signal.SIGKILL), (1, signal.SIGINT), (3, signal.SIGTERM)],
)
@pytest.mark.slow
def test_a_kill_in_each_round_then_a_resume_is_as_an_unbroken_run(council, lab, given, answered, how):
    unbroken = council("run", *given, "--json").json
    prompts = sorted(call.text for call in lab.calls)

    killed, kept = kill_at(lab, ["run", *given], answered=answered, how=how)
    assert council("runs", "--json").json[0]["status"] == "interrupted"
    assert council("verify", "last").code == 0
    if how != signal.SIGKILL:
        assert (killed.code, "council resume 20" in killed.err) == (130, True)
    resumed = council("resume", "last", "--json").json

    assert substance(resumed) == substance(unbroken)
    assert sorted(call.text for call in kept + lab.calls) == prompts
    assert resumed["usage"]["unsettled_calls"] == resumed["usage"]["calls"] - 6 > 0
    assert council("verify", "last").code == 0


def test_resuming_a_finished_run_calls_nothing(council, lab, given):
    result = council("run", *given, "--json").json

    assert council("resume", "last", "--json").json == result
    assert len(lab.calls) == 6


@pytest.mark.slow
def test_two_processes_at_once_on_a_new_store(council, given):
    runs = [subprocess.Popen([*COMMAND, "run", *given[:3], "--json", "-q"], stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(run.communicate()[0]) for run in runs]

    assert [result["status"] for result in results] == ["complete"] * 2
    assert results[0]["seats"][0]["model"] != results[1]["seats"][0]["model"]


@pytest.mark.slow
def test_a_full_disk_is_a_clear_error_and_what_was_stored_stays(council, lab, given):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    lab.script = lambda call: "x" * 500_000 if role_of(call) == "chair" else None
    full = subprocess.run([*COMMAND, "run", *given], capture_output=True, text=True, preexec_fn=limit_file_size)
    assert (full.returncode, "Traceback" in full.stderr) == (3, False)
    assert all(part in full.stderr for part in ("space", "What was stored stays", "council resume"))

    lab.calls.clear()
    lab.script = lambda call: None
    assert council("resume", "last").code == 0
    assert [role_of(call) for call in lab.calls] == ["chair"]


@pytest.mark.parametrize("offset", [0, 4096])
def test_a_damaged_store_is_a_clear_error_and_is_left_as_it_is(council, lab, given, offset):
    council("run", *given)
    damaged = store_path().read_bytes()[:offset].ljust(store_path().stat().st_size, b"?")
    store_path().write_bytes(damaged)
    ran = council("run", *given)

    assert (ran.code, "damaged" in ran.err, len(lab.calls)) == (3, True, 6)
    assert store_path().read_bytes() == damaged


def test_a_run_with_an_edited_record_is_not_resumed(council, lab, given):
    lab.script = lambda call: "No JSON." if role_of(call) == "chair" else None
    council("run", *given)
    with closing(sqlite3.connect(store_path(), isolation_level=None)) as store:
        store.execute("UPDATE journal SET body = replace(body, 'postgres', 'keep-csv') WHERE kind = 'outcome'")
    lab.calls.clear()

    assert "not sound" in council("resume", "last").err
    assert lab.calls == []
