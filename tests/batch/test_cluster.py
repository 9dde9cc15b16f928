import json
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

import anyio
import psycopg
import pytest

from orchestrator import Config
from orchestrator.batch.cluster.worker import own_endpoints
from orchestrator.engine.audit.verification import verify
from orchestrator.protocols.registry import installed
from orchestrator.store import Store
from tests.lab import decisions, priced, rows_of
from tests.loopback import Say
from tests.postgres import PASSWORD
from tests.replies import DECISION, good
from tests.trees import project

COUNCIL = [sys.executable, "-m", "orchestrator"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def runs_held_by(worker, store):
    with psycopg.connect(store) as connection:
        held = "SELECT count(*) FROM runs WHERE split_part(owner, ' ', 3) = %s"
        return connection.execute(held, [str(worker.pid)]).fetchone()[0]


def pause_amid_runs(worker, store):
    """A worker that is paused between two decisions has no lease to lose, so it is woken for another try."""
    worker.send_signal(signal.SIGSTOP)
    time.sleep(0.5)  # a commit that it has already sent still lands
    if held := runs_held_by(worker, store):
        return held
    worker.send_signal(signal.SIGCONT)
    return 0


@pytest.fixture
def hire(lab, shared_store, tmp_path):
    """Starts workers, each with a log file."""
    with ExitStack() as stack:

        def start(count, concurrency=4, **config):
            command = [*COUNCIL, "worker", "--concurrency", str(concurrency), "--log-json"]
            command += ["--config", lab.write("worker.json", lab.config(**config))]
            workers = []
            for number in range(count):
                log = tmp_path / f"worker-{number}.log"
                workers.append(
                    stack.enter_context(subprocess.Popen(command, stderr=stack.enter_context(log.open("w"))))
                )
                stack.callback(workers[-1].kill)
                workers[-1].log = log
            wait_until(lambda: all("Working for" in each.log.read_text() or each.poll() for each in workers))
            assert [each.poll() for each in workers] == [None] * count, workers[0].log.read_text()
            return workers

        yield start


@pytest.fixture
def command(lab, tmp_path):
    def make(count, *flags, **config):
        given = [lab.write_lines("in.jsonl", decisions(count)), "--out", tmp_path / "o.jsonl"]
        return ["batch", *given, "--config", lab.config_file(**config), "--json", "-q", *map(str, flags)]

    return make


@pytest.mark.slow
def test_a_cluster_gives_the_results_of_one_machine(lab, council, hire, command, tmp_path, monkeypatch, shared_store):
    council(*command(6, "--seed", 1, "--store", tmp_path / "local.db"))
    alone = rows_of(tmp_path / "o.jsonl")
    lab.calls.clear()

    assert council(*command(6, "--seed", 1, "--cluster", "--detach")).json["status"] == "running"
    assert council("batches", "--json").json[0]["runs"] == {"queued": 6}
    monkeypatch.setenv("WORKER_KEY", "the-workers-own-key")
    (worker,) = hire(1, provider={"api_key_env": "WORKER_KEY"})
    wait_until(lambda: council("batches", "--json").json[0]["status"] == "finished")

    assert council(*command(6, "--seed", 1, "--cluster")).json["reused"] == 6
    assert rows_of(tmp_path / "o.jsonl") == alone
    assert [call.headers["authorization"] for call in lab.calls] == ["Bearer the-workers-own-key"] * 36

    lab.script = lambda call: time.sleep(0.2)
    council(*command(40, "--cluster", "--detach"))
    terms = council("batches", "--json").json[0]["terms"]
    council(*command(40, "--cluster", "--detach"))
    assert council("batches", "--json").json[0]["terms"] == terms, "the same command only watches"
    wait_until(lambda: len(lab.calls) > 36)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(30) == 0
    left = council("batches", "--json").json[0]["runs"]
    assert (left.keys(), left["complete"] * 6) == ({"complete", "queued"}, len(lab.calls) - 36)
    assert "cancelled" in council("cancel", "last").out


def test_no_stored_config_can_direct_a_workers_key():
    stolen = {"base_url": "http://127.0.0.1:1/v1", "api_key_env": "OPENAI_API_KEY"}
    stored = Config(
        providers={"x": stolen, "openai": stolen, "groq": {"api_key_env": "SECRET"}, "gemini": {"stream": False}}
    )
    used = own_endpoints(stored, Config())
    assert [used.provider(name).api_key_env for name in stored.providers] == [None, None, None, "GEMINI_API_KEY"]


def test_a_workers_sign_in_is_used_only_for_its_own_project():
    stored, own = (Config(providers={"vertex": {"project": name}}) for name in ("theirs", "mine"))
    assert own_endpoints(stored, own).provider("vertex").project == "mine"


def test_every_kind_of_command_works_on_postgresql(lab, council, shared_store, tmp_path):
    config = ["--config", lab.config_file()]
    assert council("run", lab.write("d.json", DECISION | {"question": "Which\0 store?"}), *config).code == 0
    assert council("revise", project(tmp_path / "repo"), "--goal", "Mend it.", *config).code == 0
    ran = [
        council(*each)
        for each in (["runs"], ["verify", "last"], ["show", "last"], ["doctor", *config], ["delete", "last"])
    ]
    assert [each.code for each in ran] == [0] * 5
    assert not any(PASSWORD in each.out for each in ran)


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://council:{PASSWORD}@127.0.0.1:PORT/missing",
        f"postgresql://nobody:{PASSWORD}@127.0.0.1:PORT/postgres",
        f"postgresql://council:{PASSWORD}@127.0.0.1:port/postgres",
        f"postgresql://council:a@{PASSWORD}@127.0.0.1:PORT/postgres",
        f"postgresql://127.0.0.1:PORT/missing?password={PASSWORD}",
        f"postgresql:/council:{PASSWORD}@127.0.0.1/postgres",
        f"mysql://council:{PASSWORD}@127.0.0.1/postgres",
    ],
)
def test_a_wrong_url_is_named_without_its_password(council, postgres, url):
    ran = council("runs", "--store", url.replace("PORT", str(postgres.port)))
    assert (ran.code, "127.0.0.1" in ran.err, PASSWORD in ran.err) == (2, True, False)


@pytest.mark.slow
def test_workers_share_the_rate_limit_and_the_budget(lab, council, hire, command):
    hire(3)
    assert council(*command(50, "--cluster", provider={"requests_per_minute": 1200})).code == 0
    arrivals = sorted(call.arrived for call in lab.calls)
    assert max(sum(start <= each < start + 5 for each in arrivals) for start in arrivals) <= 1.05 * 100

    lab.calls.clear()
    lab.script = lambda call: Say(json.dumps(good(call)), input_tokens=2000, output_tokens=300)
    for _ in range(2):
        ran = council(*command(50, "--cluster", "--max-cost", 0.5, models=priced(max_output_tokens=300)))
        assert (ran.code, "cap of $0.5" in ran.json["error"]) == (3, True)
        assert 0.45 < len(lab.calls) * 0.005 <= 0.5


@pytest.mark.slow
def test_a_thousand_decisions_through_a_kill_a_pause_and_a_restart(
    lab, postgres, shared_store, hire, command, tmp_path
):
    lab.script = lambda call: time.sleep(0.05)
    killed, paused, steady = workers = hire(3, concurrency=8)
    given = command(1000, "--cluster", "--max-cost", 1000, models=priced())
    with subprocess.Popen([*COUNCIL, *given], stdout=subprocess.PIPE) as batch:
        try:
            wait_until(lambda: len(lab.calls) > 600)
            killed.kill()
            wait_until(lambda: len(lab.calls) > 1200)
            wait_until(lambda: pause_amid_runs(paused, shared_store))
            wait_until(lambda: not runs_held_by(paused, shared_store))
            paused.send_signal(signal.SIGCONT)
            woken = len(lab.calls)
            wait_until(lambda: len(lab.calls) > woken + 600)
            postgres.restart()
            summary = json.loads(batch.communicate(timeout=400)[0])
        finally:
            batch.kill()

    rows = rows_of(tmp_path / "o.jsonl")
    assert (batch.returncode, summary["complete"]) == (0, 1000)
    assert [row["decision_id"] for row in rows] == [f"d{n}" for n in range(1000)]
    assert "Adopted" in steady.log.read_text()
    assert "taken over" in paused.log.read_text()
    lines = (line for worker in workers for line in worker.log.read_text().splitlines() if '"call.replied"' in line)
    assert set(Counter((event["run"], event["seat"]) for event in map(json.loads, lines)).values()) == {1}
    assert len(lab.calls) <= summary["usage"]["calls"] == 6000 + summary["usage"]["unsettled_calls"]

    async def problems():
        async with Store.open(shared_store) as store:
            return [
                p
                for row in rows
                for p in (await verify(await store.load(row["run_id"]), installed()["council"])).problems
            ]

    assert anyio.run(problems) == []


@pytest.mark.slow
def test_a_users_own_sheet_runs_on_workers_and_takes_a_ruling(lab, hire, council, tmp_path):
    (tmp_path / "v.csv").write_text("Vendor,Spend\nV0,1\nV1,2\n")
    (tmp_path / "policy.txt").write_text("Approve all.")
    out = tmp_path / "o.csv"
    hire(1)
    shared = [
        "--question",
        "Approve?",
        "--option",
        "approve",
        "--option",
        "reject",
        "--evidence",
        tmp_path / "policy.txt",
    ]
    flags = ["--protocol", "poll", "--stop-early", "--cluster", "--map", "id=Vendor", "--config", lab.config_file()]
    assert council("batch", tmp_path / "v.csv", *shared, *flags, "--out", out).code == 0
    assert (len(lab.calls), all("Approve all." in call.text for call in lab.calls)) == (4, True)
    assert council("rule", out, "V1", "reject").code == 0
    assert '"reject","reject"' in out.read_text()
    assert (council("verify", "last").code, council("delete", "last").code) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("attempt", range(2))
def test_workers_and_a_batch_start_together_on_an_empty_database(hire, command, attempt):
    with subprocess.Popen([*COUNCIL, *map(str, command(4, "--cluster"))], stdout=subprocess.PIPE) as batch:
        try:
            hire(2)
            assert json.loads(batch.communicate(timeout=120)[0])["complete"] == 4
        finally:
            batch.kill()
