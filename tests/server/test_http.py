import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.protocols.reporting import money
from tests.lab import POOL, decisions, priced, rows_of
from tests.loopback import Hang
from tests.replies import DECISION, by_role, good, role_of
from tests.trees import FINDING, fail, objection, project


def test_a_runs_life(lab, serve):
    server = serve()
    client, asked, keyed = server.client, {"decision": DECISION}, {"idempotency-key": "one"}
    assert (client.post("/api/estimates", json=asked).json()["estimate"]["calls"], lab.calls) == (6, [])
    lab.script = lambda call: Hang() if role_of(call) == "chair" else None
    with ThreadPoolExecutor(4) as pool:
        (run_id,) = set(
            pool.map(lambda _: client.post("/api/runs", json=asked, headers=keyed).json()["run_id"], range(4))
        )
    assert client.post("/api/runs", json=asked | {"mode": "lightweight"}, headers=keyed).status_code == 409
    while not lab.of("chair"):
        time.sleep(0.02)
    assert client.get(f"/api/runs/{run_id}/result").status_code == 409
    for finishing in (True, False):  # The second cuts off the call that hangs.
        status = client.post(f"/api/runs/{run_id}/cancel").json()
        assert (status["status"], status["finishing"]) == ("cancelled", finishing)

    lab.script = lambda call: None
    client.post(f"/api/runs/{run_id}/resume")
    events = client.get(f"/api/runs/{run_id}/events").text
    assert (events.count("event: call.replied"), events.count("event: run.ended"), len(lab.calls)) == (6, 1, 7)
    assert client.get(f"/api/runs/{run_id}/events", headers={"last-event-id": "12"}).text.count("event: call") == 1
    assert client.get(f"/api/runs/{run_id}/result").json()["option"] == "postgres"
    assert [len(client.get("/api/runs", params={"search": words}).json()) for words in ("BILLING store", "%")] == [1, 0]
    assert client.get("/api/runs/none").status_code == 404

    panel = client.post("/api/runs", json=asked | {"protocol": "panel", "decision_domain": "design"}).json()["run_id"]
    assert server.ended(panel)["status"] == "awaiting_consent"
    for action, body in [
        ("consent", {"consent_confirmed": "yes"}),
        ("consent", {"consent_confirmed": False}),
        ("resume", {}),
    ]:
        client.post(f"/api/runs/{panel}/{action}", json=body)
    assert (server.ended(panel)["status"], lab.of("advocate")) == ("awaiting_consent", [])
    client.post(f"/api/runs/{panel}/consent", json={"consent_confirmed": True})
    assert server.ended(panel)["status"] == "complete"
    assert "/api/runs/{run_id}/consent" in client.get("/openapi.json").json()["paths"]


@pytest.mark.slow
def test_what_a_request_may_not_do(lab, serve, tmp_path, council):
    root = project(tmp_path / "root", {"notes.txt": "Rows were lost.", ".env": "KEY=1"})
    (root / "link.txt").symlink_to(lab.write("outside.txt", "private"))
    server = serve("--root", root, "--max-cost", 0.0001, "--token", "a-long-enough-token", models=priced())
    client, asked = server.client, {"decision": DECISION}

    assert [client.get(path).status_code for path in ("/api/runs", "/", "/openapi.json")] == [401] * 3
    assert client.get("/api/runs", headers={"authorization": "Bearer wrong"}).status_code == 401
    client.post("/login", data={"token": "a-long-enough-token"})
    assert client.get("/").status_code == 200
    client.cookies.clear()
    client.headers["authorization"] = "Bearer a-long-enough-token"
    for header in ({"origin": "http://other.example"}, {"origin": "null"}, {"host": "other.example"}):
        assert client.post("/api/runs", json=asked, headers=header).status_code == 403

    def citing(file):
        return {"decision": DECISION | {"evidence": [{"file": file}]}}

    review = {"protocol": "refutation", "task": "T", "findings": [FINDING]}
    refused = [citing(file) for file in ("../outside.txt", str(tmp_path / "outside.txt"), "link.txt", ".env")]
    refused += [asked | more for more in ({"config": {}}, {"models": ["local/x"]}, {"base_url": "http://127.0.0.1:1"})]
    refused += [review | more for more in ({"repo": ".."}, {"check": "true"}, {"findings": "../outside.txt"})]
    assert {client.post("/api/runs", json=body).status_code for body in refused} == {400, 422}
    assert client.get("/api/runs").json() == []

    for body in (citing("notes.txt") | {"max_cost": 100, "models": POOL[:1]}, review):
        run_id = client.post("/api/runs", json=body).json()["run_id"]
        server.ended(run_id)
        client.post(f"/api/runs/{run_id}/resume", json={"max_cost": 100})
        assert "cap of $0.0001" in server.ended(run_id)["error"]
    assert lab.calls == []
    assert "needs a token" in council("serve", "--allow-host", "other.example").err


@pytest.mark.slow
def test_fifty_runs_finish_across_a_kill(lab, serve):
    server, is_down = serve(), threading.Event()
    lab.script = lambda call: None if is_down.is_set() or role_of(call) == "member" else Hang()
    with ThreadPoolExecutor(50) as pool:
        ids = list(
            pool.map(
                lambda each: server.client.post("/api/runs", json={"decision": each}).json()["run_id"], decisions(50)
            )
        )
    while len(lab.of("reviewer")) < 100:
        time.sleep(0.05)
    server.kill()
    is_down.set()
    server.start()

    assert [server.ended(run_id)["status"] for run_id in ids] == ["complete"] * 50
    assert (len(lab.of("member")), len(lab.of("chair"))) == (150, 50)


@pytest.mark.slow
def test_an_upload_stays_in_a_folder_of_its_own_and_a_long_batch_pages_both_ways(lab, serve, council, tmp_path):
    client = serve("--root", tmp_path).client
    sent = client.post("/estimate", data={"question": "Q?"}, files={"evidence_file": ("../../up.txt", b"A fact.")})
    assert ("up.txt" in sent.text, list(tmp_path.rglob("up.txt"))) == (True, [])
    assert client.post("/drafts", files={"record": ("big.md", b"x" * 33_000_000)}).status_code == 413
    record = b"question: Q?\nevidence: [{file: ../form.json}]"
    assert "links to form.json" in client.post("/estimate", files={"record": ("d.yaml", record)}).text

    flags = ["--protocol", "poll", "-m", POOL[0], "--out", tmp_path / "o.csv", "--config", lab.config_file()]
    council("batch", lab.write_lines("in.jsonl", decisions(205)), *flags)
    middle = client.get("/batches/last?after=100&search=service").text
    assert (middle.count('scope="row"'), "after=0" in middle, "after=200" in middle) == (100, True, True)
    assert client.get("/batches/last?search=service+204").text.count('scope="row"') == 1
    assert client.get("/batches/last/download").content.startswith(b"PK")


@pytest.mark.slow
def test_every_kind_of_page(lab, serve, council, tmp_path):
    config, repo = ["--config", lab.config_file()], project(tmp_path / "repo")
    listed = lab.write_lines("in.jsonl", [each | {"expected": "postgres"} for each in decisions(2)])
    batch = council("batch", listed, "--protocol", "poll", "--out", tmp_path / "o.csv", "--json", *config).json[
        "batch_id"
    ]
    council("ledger", "record", "a/b", lab.write("t.json", {"node": "n", "role": "critic", **fail(objection(3))}))
    council(
        "refute", lab.write("f.json", [FINDING]), "--repo", repo, "--task", "T", "--evidence-dir", tmp_path, *config
    )
    client = serve().client

    pages = {
        "/batches": "in.jsonl",
        f"/batches/{batch}": "d1",
        f"/compare?batch={batch}": "image/svg",
        "/runs": "service 1",
    }
    pages |= {
        "/ledgers": "a/b",
        "/ledger?name=a/b": "Line 3 is wrong",
        "/runs/last": "Survived",
        "/runs/last/calls/1": "skeptic",
    }
    assert {path: words in client.get(path).text for path, words in pages.items()} == dict.fromkeys(pages, True)
    assert client.post("/api/runs/last/resume").status_code == 409


@pytest.mark.slow
def test_the_pages_show_what_the_commands_do(lab, serve, council, tmp_path):
    weights = lab.write("w.json", {"weights": dict(zip(POOL, (3, 1, 1), strict=True))})
    lab.script = by_role(voter=lambda call: good(call, option="postgres" if call.model == "alpha-1" else "keep-csv"))
    listed, out = lab.write_lines("in.jsonl", decisions(2)), tmp_path / "o.jsonl"
    poll = ["batch", listed, "--protocol", "poll", "--weights", weights, "--out", out]
    poll += ["--config", lab.config_file(models=priced())]
    writer, critic = ({"node": "n", "role": role} for role in ("writer", "critic"))
    for turn in [critic | fail(objection(3)), *[writer, critic | fail()] * 3, critic | fail(corrected=[1])]:
        council("ledger", "record", "work", lab.write("t.json", turn), "--bound", 5)
    client = serve(models=priced()).client

    assert "Converged" in client.get("/ledger?name=work").text
    plain = [each for each in poll if each not in ("--weights", weights)]
    for command, ruling in ((plain, ""), (poll, ""), ([*poll, "--escalate-below", 0.99], ""), (poll, "keep-csv")):
        usage = council(*command, "--json").json["usage"]
        if ruling:
            council("rule", out, "d1", ruling)
        page, rows = client.get("/batches/last").text, rows_of(out)
        shown = re.findall(
            r'"/runs/([\w-]+)".*?"strong">(.*?)<.*?"Confidence">(.*?)<.*?review\?row=[\w-]+">(.*?)<', page, re.S
        )
        confidence = [row.get("confidence") or f"{row['probability']:.0%}" for row in rows]
        causes = [row["review_cause"] or ("change" if row["ruling"] else "rule") for row in rows]
        assert shown == list(
            zip((r["run_id"] for r in rows), (r["final"] for r in rows), confidence, causes, strict=True)
        )
        assert (len(shown), shown[1][1] == "keep-csv") == (2, command is plain or bool(ruling))
        assert f"for {money(usage['cost_usd'])}" in page
