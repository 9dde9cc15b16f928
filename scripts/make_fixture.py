"""Write a store with a run of every protocol, which every later version must open. Its replies are scripted.

Run it once for each new format version, and never replace a fixture that was released.
"""

import asyncio
import gzip
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import orchestrator as council
from orchestrator.store.migrations import MIGRATIONS
from tests.lab import ROOT, decisions
from tests.replies import DECISION, by_role, good, in_turn
from tests.trees import FINDING, edit, fail, objection, project


async def fill(folder):
    def given(**scripts):
        provider = council.ScriptedProvider(by_role(**scripts))
        return {
            "store": folder / "council.db",
            "models": ["scripted/alpha", "scripted/beta"],
            "providers": {"scripted": provider},
        }

    repo, mend = project(folder / "repo"), edit("/ len(values)", "/ (len(values) or 1)")
    looking = in_turn({"lookups": [{"kind": "read", "path": "app.py"}]})
    await council.run_council(DECISION, refute=True, **given())
    await council.run_council(DECISION, **given(chair=lambda call: council.ProviderError("credit", "none is left")))
    for consent in (True, False):
        await council.run_panel(DECISION, decision_domain="design", consent_confirmed=consent, **given())
    await council.refute(
        [FINDING], task="T", repo=repo, evidence_dir=folder, fix=True, **given(skeptic=looking, writer=mend)
    )
    await council.revise(repo, goal="Handle an empty list.", **given(critic=in_turn(fail(objection(3))), writer=mend))
    await council.run_batch(
        [each | {"expected": "postgres"} for each in decisions(2)], protocol="poll", **given(voter=good)
    )
    await council.ledger_record(
        "by-hand", {"node": "n", "role": "critic", **fail(objection(3))}, store=folder / "council.db"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        asyncio.run(fill(Path(folder)))
        with closing(sqlite3.connect(Path(folder, "council.db"))) as connection:
            dump = "\n".join(connection.iterdump())
    with (ROOT / f"tests/compatibility/format-{len(MIGRATIONS)}.sql.gz").open("xb") as file:
        file.write(gzip.compress(dump.encode()))
