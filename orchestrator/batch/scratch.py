"""A table of keys on disk, so that a batch's memory does not grow with its rows."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any


class Scratch:
    """It keeps its keys in the order in which they were first set."""

    def __init__(self) -> None:
        # SQLite makes a nameless database a temporary file, and deletes it on closing.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE kept (key PRIMARY KEY, value)")

    def get(self, key: str | int) -> Any:
        row = self._database.execute("SELECT value FROM kept WHERE key = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def set(self, key: str | int, value: object) -> None:
        statement = "INSERT INTO kept VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        self._database.execute(statement, [key, json.dumps(value)])

    def drop(self, key: str | int) -> None:
        self._database.execute("DELETE FROM kept WHERE key = ?", [key])

    def count(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM kept").fetchone()[0])

    def values(self) -> Iterator[Any]:
        return (json.loads(row[0]) for row in self._database.execute("SELECT value FROM kept ORDER BY rowid"))

    def close(self) -> None:
        self._database.close()
