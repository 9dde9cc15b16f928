"""Seeded runs of every protocol under random faults, caps and kills: python -m benchmarks.random_faults [RUNS] [FIRST]

The provider is scripted, and keeps its own books. About a quarter of the runs get SIGKILL inside a call,
once the provider has charged for it. Every run is then held against those books, verified, and resumed until it ends.
"""

import asyncio
import os
import pickle
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from orchestrator import ScriptedProvider, convene, resume_run, verify_run
from orchestrator.protocols.registry import installed
from tests.engine.test_random_faults import CASES, MODELS, Weather
from tests.lab import priced, said
from tests.replies import DECISION, good
from tests.trees import APP, FINDING, project

KINDS = [*installed(), "council with an inquiry", "panel with an inquiry"]
READ = [{"kind": "read", "path": "app.py"}]
OBJECTION = {"objection": "It is off by one.", "expected_action": "Return 6.", "file": "app.py"}


class Storm(Weather):
    """Its seats also look things up, find faults and mend them. It can kill its own process."""

    def __init__(self, seed, books):
        super().__init__(seed)
        self.books, self.fatal_call = books, None

    def __call__(self, request):
        reply = super().__call__(request)
        if self.calls == self.fatal_call:
            self.books.write_bytes(pickle.dumps(self))
            os.kill(os.getpid(), signal.SIGKILL)
        return reply

    def sound(self, request):
        reply, chance = good(request), self.random.random
        if "lookups" in reply and "# What your lookups found" not in request.text and chance() < 0.5:
            return reply | {"lookups": READ}
        edit = {"file": "app.py", "old": "def step_5", "new": f"# Step {self.calls}.\ndef step_5"}
        objects = request.role == "critic" and "[open]" not in request.text and chance() < 0.7
        by_role = {
            "investigator": {"exhibits": [{"path": "app.py", "start_line": 1, "end_line": 3}]},
            "finder": {"findings": [{name: value for name, value in FINDING.items() if name != "id"}]},
            "skeptic": {"verdict": self.random.choice(["UPHELD", "REFUTED"])},
            "critic": {"objections": [OBJECTION], "verdict": "fail"} if objects else {},
            "writer": {"edits": [edit]},
        }
        return reply | by_role.get(request.role, {})

    @property
    def providers(self):
        return dict.fromkeys(["one", "two"], ScriptedProvider(self))


def arguments(kind, folder):
    name, repo = kind.split()[0], project(folder / "repo")
    own = {
        "panel": {"decision_domain": "design", "consent_confirmed": True},
        "draft": {"document": {"text": "We send invoices by email."}},
        "refutation": {"task": "T", "repo": repo, "evidence_dir": folder / "evidence"},
        "revision": {"path": repo, "goal": "Mend it."},
    }.get(name, {})
    return name, DECISION if installed()[name].takes_decision else None, own | ({"repo": repo} if " " in kind else {})


def check(kind, result, storm, *, killed):
    usage, seats = result.usage, result.seats
    assert usage.calls - usage.unsettled_calls <= storm.calls <= usage.calls, "calls are miscounted"
    assert usage.known_cost_usd - 1e-9 <= storm.usd <= usage.known_cost_usd + usage.unsettled_usd + 1e-9, "the cost"
    answers = [reply for _, _, reply in storm.valid if not reply.get("lookups")]
    unused = len(answers) - sum(seat.outcome in ("answered", "substituted") for seat in seats)
    assert 0 <= unused <= usage.unsettled_calls * killed, "an answer was lost or paid for twice"
    for outcome, code in [("lost", "lost_seat"), ("substituted", "substituted")]:
        assert all(seat.seat in said(result, code) for seat in seats if seat.outcome == outcome), "a hidden reduction"
    assert result.status != "complete" or all(seat.outcome == "answered" for seat in seats), "falsely complete"
    if kind in CASES and not killed:
        CASES[kind][2](result, storm)


def killed_in(start, storm):
    """Start the run in a child process. Returns the provider's books, and whether the kill came before the end."""
    if not (child := os.fork()):
        try:
            storm.fatal_call = storm.random.randint(1, 7)
            asyncio.run(start())
            storm.books.write_bytes(pickle.dumps(storm))
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
    storm = pickle.loads(storm.books.read_bytes())
    storm.fatal_call = None
    return storm, killed


def one_run(seed, folder):
    kind, storm = KINDS[seed % len(KINDS)], Storm(seed, folder / "books")
    pool, cap = MODELS[: storm.random.randint(1, 4)], storm.random.choice([None, None, None, 0.05, 0.1, 0.2])
    config = {"pool": pool, "models": priced(pool, max_output_tokens=1000), "retry": {"initial_wait": 0, "attempts": 2}}
    name, decision, own = arguments(kind, folder)
    given = {"config": config, "max_cost": cap, "substitute": storm.random.random() < 0.8, "seed": seed}
    store, killed = str(folder / "council.db"), False

    def start():
        return convene(name, decision, **own, **given, store=store, providers=storm.providers, run_id="run")

    def resume(**more):
        return asyncio.run(resume_run("run", store=store, providers=storm.providers, **more))

    if storm.random.random() < 1 / 3:
        storm, killed = killed_in(start, storm)
        result = resume()
    else:
        result = asyncio.run(start())
    first = result.status
    assert cap is None or storm.usd <= cap, "the cap was passed"
    for is_last in (False, True):
        check(kind, result, storm, killed=killed)
        assert asyncio.run(verify_run("run", store=store)).problems == ()
        if result.status != "failed":
            break
        assert not is_last, "a resume with no faults did not end the run"
        storm.calm = True
        result = resume(max_cost=100)
    assert (folder / "repo/app.py").read_text() == APP, "the user's file was changed"
    return kind, first, killed


def main(runs=10_000, first=0):
    seen, broken = Counter(), 0
    for seed in range(first, first + runs):
        with TemporaryDirectory() as folder:
            try:
                kind, status, killed = one_run(seed, Path(folder))
                seen.update({(kind, status): 1, (kind, "killed"): killed})
            except Exception:
                broken += 1
                print(f"seed {seed}, {KINDS[seed % len(KINDS)]}: {traceback.format_exc(-2)}", flush=True)
    for kind in KINDS:
        print(kind, {each: seen[kind, each] for each in ("complete", "degraded", "failed", "killed")})
    print(f"{broken} of {runs:,} runs broke an invariant.")
    return bool(broken)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
