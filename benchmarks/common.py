"""Running `council batch` as a process, and what the system counted for it."""

import compileall
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.lab import POOL, ROOT, decisions

COUNCIL = [sys.executable, "-m", "orchestrator"]


# An installed package has its bytecode, and a checkout may not.
for _folder in ("orchestrator", "providers"):
    compileall.compile_dir(ROOT / _folder, quiet=2)


def measured(command, **more):
    began = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **more)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}")
    return {"wall": time.monotonic() - began, "cpu": used.ru_utime + used.ru_stime, "megabytes": used.ru_maxrss / 1024}


def batch_command(folder, url, count, **provider):
    listed, config = Path(folder, "decisions.jsonl"), Path(folder, "config.json")
    with listed.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in decisions(count))
    config.write_text(json.dumps({"pool": POOL, "providers": {"lab": {"base_url": url, **provider}}}))
    return [*COUNCIL, "batch", listed, "--config", config, "--out", Path(folder, "out.jsonl"), "--quiet"]


def batch(url, count, **provider):
    with TemporaryDirectory() as folder:
        return measured([*batch_command(folder, url, count, **provider), "--store", Path(folder, "council.db")])
