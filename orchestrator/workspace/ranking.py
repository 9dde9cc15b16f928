"""Ranked search by words, with SQLite's FTS5. It finds the best pieces of files, and then the best passages in them."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

PIECE_CHARACTERS = 12_000
PIECES = 24
PASSAGE_LINES = 8
MOST_WORDS = 24

_TABLE = "CREATE VIRTUAL TABLE words USING fts5(path, text, content='', tokenize='porter unicode61')"
_INSERT = "INSERT INTO words(rowid, path, text) VALUES (?, ?, ?)"


class Place(NamedTuple):
    path: str
    first: int
    last: int


class WordIndex:
    """It is built in memory by the first search, and shared by the seats."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._pieces: list[Place] = []

    def best(self, words: str, folder: str, texts: Iterable[tuple[str, str]]) -> list[Place]:
        """The best pieces under a folder. `texts` gives each file's name and text, and is read only once."""
        with self._lock:
            if self._database is None:
                self._database = _indexed(self._cut(texts))
            pieces = self._pieces
            self._database.create_function("wanted", 1, lambda row: f"{pieces[row].path}/".startswith(f"{folder}/"))
            return [pieces[row] for row in _ranked(self._database, words, "AND wanted(rowid)" * bool(folder))]

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def _cut(self, texts: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        self._pieces = []
        for name, text in texts:
            start, first = 0, 1
            while start < len(text):
                end = text.find("\n", start + PIECE_CHARACTERS) + 1 or len(text)
                count = text.count("\n", start, end - 1) + 1
                self._pieces.append(Place(name, first, first + count - 1))
                yield name, text[start:end]
                start, first = end, first + count


def passages(words: str, pieces: Sequence[Place], lines_of: Callable[[str], Sequence[str]]) -> list[Place]:
    """The best passage of each piece, best first. `lines_of` gives masked lines, so a secret matches nothing."""
    places = [
        (rank, Place(path, start, min(start + PASSAGE_LINES - 1, last)))
        for rank, (path, first, last) in enumerate(pieces)
        for start in range(first, last + 1, PASSAGE_LINES // 2)
    ]
    texts = (("", "\n".join(lines_of(path)[first - 1 : last])) for _, (path, first, last) in places)
    with closing(_indexed(texts)) as database:
        best = dict(places[row] for row in reversed(_ranked(database, words, most=-1)))
    return [best[rank] for rank in sorted(best)]


def _indexed(texts: Iterable[tuple[str, str]]) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.execute(_TABLE)
    # A large buffer saves most of the merging of index segments.
    database.execute("INSERT INTO words(words, rank) VALUES ('hashsize', 64000000)")
    database.executemany(_INSERT, ((row, *each) for row, each in enumerate(texts)))
    database.commit()
    return database


def _ranked(database: sqlite3.Connection, words: str, condition: str = "", most: int = PIECES) -> list[int]:
    query = f"SELECT rowid FROM words WHERE words MATCH ? {condition} ORDER BY rank, rowid LIMIT {most}"
    return [row for (row,) in database.execute(query, [_any_of(words)])]


def _any_of(words: str) -> str:
    """An FTS5 query for any of the words. `retryLimit` and `retry limit` find each other."""
    typed = re.findall(r"[^\W_]+", words)
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", words))[:MOST_WORDS]
    terms = [*typed[:MOST_WORDS], *parts, *map("".join, pairwise(parts))]
    return " OR ".join(f'"{term}"' for term in dict.fromkeys(map(str.lower, terms))) or '""'
