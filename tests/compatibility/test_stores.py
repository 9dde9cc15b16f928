import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import orchestrator as council
from orchestrator.store import migrations
from tests.lab import store_path
from tests.replies import good
from tests.trees import project

HERE = Path(__file__).parent


def restore(fixture):
    with closing(sqlite3.connect(store_path())) as connection:
        connection.executescript(gzip.decompress(fixture.read_bytes()).decode())


@pytest.mark.parametrize("fixture", sorted(HERE.glob("format-*.sql.gz")), ids=lambda path: path.name)
async def test_a_released_store_opens_whole(fixture):
    restore(fixture)
    runs = await council.list_runs()

    assert {run.protocol for run in runs} >= {"council", "panel", "poll", "refutation", "revision"}
    for run in runs:
        result = await council.load_result(run.run_id)
        assert all(run.run_id in council.render(result, format) for format in ("text", "md", "json", "html"))
        checked = await council.verify_run(run.run_id)
        assert (checked.problems, checked.replayed) == ((), True)
        providers = {"scripted": council.ScriptedProvider(good)}
        resumed = await council.resume_run(run.run_id, consent_confirmed=True, providers=providers)
        assert resumed.status == ("declined" if run.status == "declined" else "complete")
    assert len((await council.ledger_show("by-hand")).objections) == 1
    polls = next(batch for batch in await council.list_batches() if batch.protocol == "poll")
    assert (await council.compare(polls.batch_id)).decisions == 2


def test_todays_format_has_a_fixture():
    assert (HERE / f"format-{len(migrations.MIGRATIONS)}.sql.gz").exists(), (
        "run: python -m scripts.make_fixture format-N"
    )


async def test_the_first_format_is_migrated(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", migrations.MIGRATIONS[:1])
        await council.list_runs()
    assert await council.ledger_objections("none") == []


@pytest.mark.parametrize(
    ("task", "clear"), [("demoted", True), ("fixed", False), ("survived", False), ("untested", True)]
)
async def test_a_released_evidence_folder_passes_the_gate_as_it_did(tmp_path, task, clear):
    folder = project(tmp_path / "old", json.loads(gzip.decompress((HERE / "evidence-9166e2d.json.gz").read_bytes())))

    assert (await council.gate(task, evidence_dir=folder, require_marker=True)).passed
    assert (await council.gate(task, evidence_dir=folder, fail_on="med")).passed is clear
