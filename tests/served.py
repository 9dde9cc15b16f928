import subprocess
import sys
import time

import httpx2


class Served:
    """A `council serve` process, and a client of it."""

    def __init__(self, arguments):
        self._command, self.port = [sys.executable, "-m", "orchestrator", "serve", *map(str, arguments)], 0
        self.start()
        self.client = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)

    def start(self):
        self.process = subprocess.Popen([*self._command, "--port", str(self.port)], stderr=subprocess.PIPE, text=True)
        line = self.process.stderr.readline()
        assert line.startswith("Serving on"), line + self.process.stderr.read()
        self.url = line.split()[-1]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        assert "Traceback" not in (log := self.process.communicate()[1]), log

    def ended(self, run_id):
        while (status := self.client.get(f"/api/runs/{run_id}").json())["status"] == "running":
            time.sleep(0.05)
        return status
