"""How much a council adds to its critical path of three replies, from first request to last reply.

Each council is a fresh `council run` process with its journal on, against a loopback server.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.lab import ROOT, Lab

REPLY_SECONDS = 1.0
RUNS = 5


def ratio(api: str) -> float:
    with tempfile.TemporaryDirectory() as folder, Lab(api, Path(folder)) as lab:
        lab.script = lambda call: time.sleep(REPLY_SECONDS)
        command = [sys.executable, "-m", "orchestrator", "run", str(ROOT / "examples/job-queue/decision.yaml")]
        command += ["--config", str(lab.config_file()), "--store", f"{folder}/council.db"]
        subprocess.run(command, check=True, capture_output=True)
        return float(lab.calls[-1].answered - lab.calls[0].arrived) / (3 * REPLY_SECONDS)


if __name__ == "__main__":
    for api in ("openai", "anthropic"):
        ratios = [ratio(api) for _ in range(RUNS)]
        print(f"{api}: median {statistics.median(ratios):.3f} times the critical path, worst {max(ratios):.3f}")
