"""Numbered steps from an empty database to today's tables. A released step never changes."""

from sqlalchemy import Connection, inspect, text

from ..errors import StoreError

# The SQL is what SQLite and PostgreSQL have in common.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE migrations (version INTEGER PRIMARY KEY)",
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY, protocol TEXT NOT NULL, decision_id TEXT, title TEXT NOT NULL,
            created_at DOUBLE PRECISION NOT NULL, spec TEXT NOT NULL, setup TEXT NOT NULL,
            status TEXT NOT NULL, answer TEXT, cost_usd DOUBLE PRECISION, result TEXT, seal TEXT,
            owner TEXT, epoch INTEGER NOT NULL)""",
        "CREATE INDEX ix_runs_created_at ON runs (created_at)",
        "CREATE TABLE setups (digest TEXT PRIMARY KEY, body TEXT NOT NULL)",
        "CREATE TABLE rotations (pool TEXT PRIMARY KEY, runs INTEGER NOT NULL)",
        """CREATE TABLE journal (
            run_id TEXT NOT NULL, kind TEXT NOT NULL, round TEXT NOT NULL, seat TEXT NOT NULL,
            turn INTEGER NOT NULL, attempt INTEGER NOT NULL, body TEXT NOT NULL, digest TEXT NOT NULL,
            PRIMARY KEY (run_id, kind, round, seat, turn, attempt))""",
    ),
    (
        """CREATE TABLE objections (
            implementation_id TEXT NOT NULL, id INTEGER NOT NULL, node TEXT NOT NULL,
            raised_by_dispatch_id TEXT NOT NULL, corrected_by_dispatch_id TEXT, objection TEXT NOT NULL,
            expected_action TEXT NOT NULL, writer_note TEXT, file TEXT, start_line INTEGER, end_line INTEGER,
            PRIMARY KEY (implementation_id, id))""",
        """CREATE TABLE dispatches (
            implementation_id TEXT NOT NULL, position INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (implementation_id, position))""",
    ),
    (
        "ALTER TABLE runs ADD COLUMN seconds DOUBLE PRECISION",
        """CREATE TABLE batches (
            id TEXT PRIMARY KEY, title TEXT NOT NULL, protocol TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL,
            status TEXT NOT NULL, cause TEXT, owner TEXT, terms TEXT NOT NULL)""",
        """CREATE TABLE batch_items (
            batch_id TEXT NOT NULL, position INTEGER NOT NULL, run_id TEXT NOT NULL, panel TEXT NOT NULL,
            sample INTEGER NOT NULL, scoring TEXT NOT NULL, PRIMARY KEY (batch_id, position))""",
        "CREATE INDEX ix_batch_items_run_id ON batch_items (run_id)",
        """CREATE TABLE submissions (
            id TEXT PRIMARY KEY, remote_id TEXT, created_at DOUBLE PRECISION NOT NULL, size INTEGER NOT NULL)""",
        "CREATE TABLE submitted (call TEXT PRIMARY KEY, submission TEXT NOT NULL)",
    ),
    (
        "CREATE TABLE owners (id TEXT PRIMARY KEY, seen_at DOUBLE PRECISION NOT NULL, slots INTEGER NOT NULL)",
        "CREATE TABLE commits (token TEXT PRIMARY KEY, at DOUBLE PRECISION NOT NULL)",
        "CREATE TABLE pacing (provider TEXT PRIMARY KEY, next_start DOUBLE PRECISION NOT NULL)",
        """CREATE TABLE holds (
            id TEXT PRIMARY KEY, batch_id TEXT NOT NULL, owner TEXT NOT NULL,
            usd DOUBLE PRECISION NOT NULL, tokens BIGINT NOT NULL)""",
        "ALTER TABLE batches ADD COLUMN spent_usd DOUBLE PRECISION",
        "ALTER TABLE batches ADD COLUMN spent_tokens BIGINT",
        "ALTER TABLE batch_items ADD COLUMN settled INTEGER",
    ),
    (
        """CREATE TABLE served (
            run_id TEXT PRIMARY KEY, front TEXT NOT NULL, request TEXT NOT NULL, parent TEXT,
            wanted INTEGER NOT NULL)""",
    ),
    (
        "CREATE TABLE shared_texts (digest TEXT PRIMARY KEY, body TEXT NOT NULL)",
        """CREATE TABLE rulings (
            scope TEXT NOT NULL, row_key TEXT NOT NULL, number INTEGER NOT NULL, ruling TEXT NOT NULL,
            content TEXT NOT NULL, who TEXT NOT NULL, at DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (scope, row_key, number))""",
        "CREATE TABLE outputs (path TEXT PRIMARY KEY, batch_id TEXT NOT NULL, body TEXT NOT NULL)",
        "CREATE TABLE former_items (batch_id TEXT NOT NULL, run_id TEXT NOT NULL, PRIMARY KEY (batch_id, run_id))",
    ),
)


def pending(connection: Connection) -> range:
    """The steps that this database still needs, counted from 1."""
    tables = inspect(connection).get_table_names()
    if tables and not {"migrations", "journal"} <= set(tables):
        raise StoreError("it holds another program's tables. Name another with --store")
    version = connection.scalar(text("SELECT max(version) FROM migrations")) if tables else 0
    if version > len(MIGRATIONS):
        raise StoreError(f"a newer version of council wrote it (format {version}). Upgrade council to open it")
    return range(version + 1, len(MIGRATIONS) + 1)


def migrate(connection: Connection) -> None:
    for version in pending(connection):
        for statement in MIGRATIONS[version - 1]:
            connection.execute(text(statement))
        connection.execute(text("INSERT INTO migrations VALUES (:version)"), {"version": version})
