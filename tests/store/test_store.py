import stat

import anyio
import pytest
from sqlalchemy import inspect

from orchestrator.errors import InputError, LeaseLostError, RunBusyError, StoreError
from orchestrator.store import Key, RunSpec, Store, owners
from orchestrator.store.tables import metadata


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return (
        str(tmp_path / "data" / "council.db") if request.param == "sqlite" else request.getfixturevalue("shared_store")
    )


async def create(store, run_id="r1", pool="pool"):
    spec = RunSpec(run_id=run_id, protocol="p", rules=1, decision_id=None, brief={}, seed="s", rotation=0, setup="d")
    return await store.create(spec, title="A\0 title", setup="{}", pool=pool)


async def test_the_migrations_make_the_tables_that_the_code_uses(location):
    async with Store.open(location) as store:
        made = await store.database.read(
            lambda c: {name: {column["name"] for column in inspect(c).get_columns(name)} for name in metadata.tables}
        )

    assert made == {name: set(table.columns.keys()) for name, table in metadata.tables.items()}


async def test_entries_come_back_as_written(location):
    body = {"text": "nul \0, quote ', 保持"}
    async with Store.open(location) as store:
        _, journal = await create(store)
        await journal.write({Key("outcome", "r", "s", 0, 1): body})
    async with Store.open(location) as store:
        (entry,) = (await store.load("last")).entries

    assert (entry.body, entry.is_intact) == (body, True)


async def test_rotations_are_allotted_atomically_for_each_pool(location):
    turns = []

    async def one(number):
        async with Store.open(location) as store:
            turns.append((await create(store, f"r{number}"))[0].rotation)

    async with anyio.create_task_group() as group:
        for number in range(8):
            group.start_soon(one, number)
    async with Store.open(location) as store:
        other, _ = await create(store, "other", pool="another")

    assert (sorted(turns), other.rotation) == (list(range(8)), 0)


async def test_a_live_owner_keeps_its_run_and_a_replaced_one_cannot_write(location, monkeypatch):
    async with Store.open(location) as store:
        _, old = await create(store)
        with pytest.raises(RunBusyError):
            await store.claim("r1")
        monkeypatch.setattr(owners, "is_alive", lambda connection, owner: False)
        _, new = await store.claim("r1")
        with pytest.raises(LeaseLostError):
            await old.write({Key("note", "old"): {}})
        await new.write({Key("note", "new"): {}})

        assert [entry.key.round for entry in (await store.load("r1")).entries] == ["new"]


async def test_a_run_is_found_by_a_start_of_its_id_that_no_other_shares(location):
    async with Store.open(location) as store:
        for run_id in ("ab1", "ab2"):
            await create(store, run_id)

        assert (await store.load("ab2")).spec.run_id == "ab2"
        for name, message in [("ab", "Several"), ("%", "no run"), ("' OR 1 --", "no run")]:
            with pytest.raises(InputError, match=message):
                await store.load(name)


async def test_a_sqlite_store_is_private(tmp_path):
    async with Store.open(str(tmp_path / "new" / "c.db")) as store:
        await create(store)

        assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").iterdir()} == {0o600}


@pytest.mark.parametrize(
    ("statement", "message"),
    [("INSERT INTO migrations VALUES (99)", "newer version"), ("DROP TABLE journal", "another program")],
)
async def test_a_newer_or_foreign_database_is_refused(location, statement, message):
    async with Store.open(location) as store:
        await store.database.write(lambda connection: connection.exec_driver_sql(statement))

    with pytest.raises(StoreError, match=message):
        async with Store.open(location):
            pass
