"""Three workers against one where replies bound the time, and what a council costs one PostgreSQL."""

import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg

from benchmarks.common import COUNCIL, batch_command, measured
from benchmarks.server import serving, stats
from tests.postgres import Postgres


def database_cpu(postgres):
    server = psutil.Process(int(Path(postgres.folder, "data/postmaster.pid").read_text().split()[0]))
    return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children()))


def run(postgres, url, *, workers, concurrency, decisions):
    store = postgres.new_store()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        command = [*COUNCIL, "worker", "--store", store, "--concurrency", str(concurrency)]
        for _ in range(workers):
            worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            stack.callback(worker.kill)
            next(line for line in worker.stderr if line.startswith("Working"))
        time.sleep(2)  # DBOS finds its queue
        before = database_cpu(postgres)
        measured([*batch_command(folder, url, decisions), "--store", store, "--cluster"])
        used = database_cpu(postgres) - before
    with psycopg.connect(store) as connection:
        (size,) = connection.execute("SELECT pg_database_size(current_database())").fetchone()
    return stats(url)["seconds"], used / decisions, size / decisions


if __name__ == "__main__":
    with Postgres() as postgres:
        with serving(1.0) as url:
            one, three = (run(postgres, url, workers=n, concurrency=8, decisions=120)[0] for n in (1, 3))
        print(f"one worker {one:.1f} s, three {three:.1f} s: {one / three:.2f} times as fast")
        with serving(0.25) as url:
            seconds, cpu, size = run(postgres, url, workers=2, concurrency=32, decisions=1000)
        print(f"{1000 / seconds:.0f} a second; each takes {1000 * cpu:.0f} ms of its CPU and {size / 1000:.0f} kB")
