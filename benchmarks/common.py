"""Running `council batch` as a process, and what the system counted for it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.lab import POOL
from tests.replies import DECISION

COUNCIL = [sys.executable, "-m", "orchestrator"]


def measured(command, **more):
    began = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **more)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}")
    return {"wall": time.monotonic() - began, "cpu": used.ru_utime + used.ru_stime, "megabytes": used.ru_maxrss / 1024}


def batch_command(folder, url, count, **provider):
    decisions, config = Path(folder, "decisions.jsonl"), Path(folder, "config.json")
    rows = (DECISION | {"id": f"d{n}", "question": f"Which store should service {n} use?"} for n in range(count))
    with decisions.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    config.write_text(json.dumps({"pool": POOL, "providers": {"lab": {"base_url": url, **provider}}}))
    return [*COUNCIL, "batch", decisions, "--config", config, "--out", Path(folder, "out.jsonl"), "--quiet"]


def batch(url, count, **provider):
    with TemporaryDirectory() as folder:
        return measured([*batch_command(folder, url, count, **provider), "--store", Path(folder, "council.db")])
