"""A loopback provider with three models, and the config that points at it."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tests.loopback import Hang, Loopback
from tests.replies import DECISION, good, role_of

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
POOL = ["lab/alpha-1", "lab/beta-1", "lab/gamma-1"]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Lab(Loopback):
    """`script(call)` may return None, for a sound reply."""

    def __init__(self, api, folder):
        super().__init__(lambda call: self.script(call) or good(call), models=[name[4:] for name in POOL])
        self.api = api
        self.folder = folder
        self.script = lambda call: None

    def config(self, **more):
        provider = {"api": self.api, "base_url": self.url(self.api)} | more.pop("provider", {})
        retry = {"initial_wait": 0} | more.pop("retry", {})
        return {"pool": POOL, "providers": {"lab": provider} | more.pop("providers", {}), "retry": retry} | more

    def config_file(self, **more):
        return self.write("config.json", self.config(**more))

    def write(self, name, data):
        path = self.folder / name
        path.write_text(json.dumps(data))
        return path

    def write_lines(self, name, rows):
        (self.folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self.folder / name

    def of(self, *roles):
        return [call for call in self.calls if role_of(call) in roles]


def priced(models=POOL, **more):
    return {model: {"input_price": 1, "output_price": 10, **more} for model in models}


def decisions(count):
    return [DECISION | {"id": f"d{n}", "question": f"Which store should service {n} use?"} for n in range(count)]


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def codes(result):
    return [disclosure.code for disclosure in result.disclosures]


def said(result, code):
    return " ".join(disclosure.message for disclosure in result.disclosures if disclosure.code == code)


def store_path():
    return Path(os.environ["COUNCIL_STORE"])


def kill_at(lab, arguments, *, answered, how=signal.SIGKILL):
    """Run the command in a process, and signal it once so many replies are journalled and another call hangs.

    Returns how the process ended and the calls that were answered. `lab.calls` is left empty.
    """
    script, kept, lock = lab.script, [], threading.Lock()

    def until_then(call):
        with lock:
            if len(kept) == answered:
                return Hang()
            kept.append(call)
        return script(call)

    lab.calls.clear()
    lab.script = until_then
    command = [sys.executable, "-m", "orchestrator", *map(str, arguments), "--log-json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as process:
        events = Counter()
        for line in process.stderr:
            events[json.loads(line)["event"] if line.startswith("{") else line] += 1
            if events["call.replied"] == answered < events["call.sent"]:
                break
        assert events["call.sent"] > answered, events
        time.sleep(0.2)  # the requests on their way arrive
        process.send_signal(how)
        if how == signal.SIGINT:  # The first one waits for the call that hangs.
            next(line for line in process.stderr if line.startswith("Waiting for"))
            process.send_signal(how)
        err = process.stderr.read()
    lab.calls.clear()
    lab.script = script
    return Ran(process.returncode, "", err), kept
