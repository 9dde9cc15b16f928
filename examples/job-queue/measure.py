"""Drain a SQLite job queue with 1 and with 8 worker processes: python measure.py

Each empty job costs two durable commits (WAL, synchronous=FULL): one claims it and one deletes it.
Worker counts alternate over five rounds, so that other load on the machine falls on both alike.
"""

import multiprocessing
import platform
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

JOBS = 2000
ROUNDS = 5
CLAIM = """UPDATE jobs SET taken = 1
           WHERE id = (SELECT id FROM jobs WHERE taken = 0 ORDER BY id LIMIT 1) RETURNING id"""


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60, isolation_level=None)
    database.execute("PRAGMA synchronous = FULL")
    return database


def work(path: Path) -> tuple[list[int], float]:
    """The jobs that this worker did, and its longest wait to claim one, in seconds."""
    done: list[int] = []
    longest_wait = 0.0
    with closing(connect(path)) as database:
        while True:
            start = time.perf_counter()
            claimed = database.execute(CLAIM).fetchall()
            longest_wait = max(longest_wait, time.perf_counter() - start)
            if not claimed:
                return done, longest_wait
            database.execute("DELETE FROM jobs WHERE id = ?", claimed[0])
            done.append(claimed[0][0])


def drain(workers: int) -> tuple[float, float]:
    """Jobs a second, and the longest wait of any worker."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "queue.db")
        with closing(connect(path)) as database:
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("CREATE TABLE jobs (id INTEGER PRIMARY KEY, taken INTEGER DEFAULT 0)")
            database.execute("BEGIN")
            database.executemany("INSERT INTO jobs (id) VALUES (?)", [(job,) for job in range(JOBS)])
            database.execute("COMMIT")
        with multiprocessing.Pool(workers) as pool:
            start = time.perf_counter()
            results = pool.map(work, [path] * workers, chunksize=1)
            seconds = time.perf_counter() - start
    if sorted(job for done, _ in results for job in done) != list(range(JOBS)):
        raise SystemExit("A job was lost or done twice.")
    return JOBS / seconds, max(wait for _, wait in results)


def main() -> None:
    print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {JOBS} jobs a round")
    rounds = [{workers: drain(workers) for workers in (1, 8)} for _ in range(ROUNDS)]
    for workers in (1, 8):
        rates, waits = zip(*(results[workers] for results in rounds), strict=True)
        print(
            f"{workers} workers: median {median(rates):.0f} jobs/s ({min(rates):.0f} to {max(rates):.0f}), "
            f"longest wait to claim {max(waits):.2f} s"
        )


if __name__ == "__main__":
    main()
