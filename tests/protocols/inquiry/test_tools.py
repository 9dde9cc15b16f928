import json
import re
import sqlite3
import sys
from contextlib import closing

import pytest

from orchestrator import InputError, estimate_council, render, run_council, verify_run
from tests.lab import ROOT, codes, kill_at, said, store_path
from tests.replies import DECISION, by_role, looking, results_in
from tests.trees import project


def act(how, tool="wiki.act"):
    return {"kind": "tool", "tool": tool, "arguments": json.dumps({"how": how})}


def first_seat(script):
    """Only one investigator looks, since each call starts a server."""
    return by_role(investigator=lambda call: script(call) if "evidence coherence" in call.text else None)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "calls.log").touch()
    return tmp_path / "calls.log"


@pytest.fixture
def wiki(log):
    return {"command": [sys.executable, str(ROOT / "tests/tool_server.py"), str(log)], "allow": ["act"]}


@pytest.mark.slow
async def test_the_real_git_server(lab, tmp_path):
    repo = project(tmp_path / "repo", commit=True)
    server = {"command": [sys.executable, "-m", "mcp_server_git", "-r", str(repo)], "allow": ["git_log"]}
    arguments = json.dumps({"repo_path": str(repo)})
    asked = [{"kind": "tool", "tool": f"git.{name}", "arguments": arguments} for name in ("git_log", "git_reset")]
    lab.script = first_seat(looking(asked, then=results_in))
    result = await run_council(
        DECISION, tools=["git"], config=lab.config(tools={"git": server | {"label": "measured"}})
    )

    (exhibit,) = result.inquiry.exhibits
    assert ("Start" in exhibit.text, exhibit.label, result.status) == (True, "measured", "complete")
    assert "not offered" in result.inquiry.looked_at[1].outcome
    assert "git_commit" not in lab.of("investigator")[0].text


@pytest.mark.slow
async def test_a_result_is_quoted_masked_and_cited_by_its_address(lab, wiki, log, monkeypatch):
    monkeypatch.setenv("WIKI_TOKEN", "the-wikis-own-token")
    monkeypatch.setenv("OPENAI_API_KEY", "a-providers-own-key")
    lab.script = first_seat(looking([act("limits"), act("keys")], then=results_in))
    result = await run_council(
        DECISION, tools=["wiki"], config=lab.config(tools={"wiki": wiki | {"env": ["WIKI_TOKEN"]}})
    )

    assert "given [masked] and None" in [exhibit.text for exhibit in result.inquiry.exhibits]
    assert "https://wiki.example/limits" in render(result, "text")
    outside = [re.sub(r"(?s)<(quoted-\w+)>.*?</\1>", "", call.text) for call in lab.of("investigator", "member")]
    assert "seat: chair" in lab.of("member")[0].text
    assert not any("seat: chair" in text for text in outside)
    assert ((await verify_run(result.run_id)).problems, log.read_text().split()) == ((), ["limits", "keys"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "seconds", "words"),
    [("hang", 8, "did not answer in 8 s"), ("die", 60, "it failed"), ("flood", 120, "had 50,400,000 characters")],
)
async def test_a_faulty_tool_is_an_answer_and_a_disclosure(lab, wiki, how, seconds, words):
    lab.script = first_seat(looking([act(how), act("limits")], then=results_in))
    result = await run_council(DECISION, tools=["wiki"], config=lab.config(tools={"wiki": wiki | {"timeout": seconds}}))

    assert words in said(result, "lookup_fault")
    assert any("40 rows a second" in exhibit.text for exhibit in result.inquiry.exhibits)
    assert (result.option, max(len(call.text) for call in lab.calls) < 30_000) == ("postgres", True)


async def test_a_server_that_never_starts_degrades_the_run(lab):
    dead = {"command": [sys.executable, "-c", "raise SystemExit('no licence')"], "allow": ["act"]}
    result = await run_council(DECISION, tools=["wiki"], config=lab.config(tools={"wiki": dead}))

    assert (result.status, lab.of("investigator")) == ("degraded", [])
    assert "no licence" in said(result, "tool_unavailable")


@pytest.mark.slow
def test_a_kill_and_a_resume_repeat_no_lookup(council, lab, wiki, log):
    lab.script = by_role(investigator=looking([act("one")], then=results_in))
    config = ["--config", lab.config_file(tools={"wiki": wiki}, max_parallel=1)]
    kill_at(lab, ["run", lab.write("decision.json", DECISION), "--tool", "wiki", *config], answered=4)
    log.write_text("")
    with closing(sqlite3.connect(store_path())) as store:
        (journalled,) = store.execute("SELECT count(*) FROM journal WHERE kind = 'note' AND seat != ''").fetchone()
    (run,) = council("runs", "--json").json

    assert council("resume", run["run_id"], *config).code == 0
    assert (journalled > 0, len(log.read_text().split()), len(lab.calls)) == (True, 3 - journalled, 12 - 4)


async def test_the_dry_run_warns_that_text_could_leave(lab, wiki, tmp_path):
    given = {"tools": ["wiki"], "config": lab.config(tools={"wiki": wiki})}

    assert "may_send_out" in codes(await estimate_council(DECISION, repo=project(tmp_path / "repo"), **given))
    assert "may_send_out" not in codes(await estimate_council(DECISION, **given))


@pytest.mark.parametrize(
    ("server", "words"),
    [
        ({"command": "sh"}, "allow"),
        ({"allow": ["a"]}, "either command or url"),
        ({"command": "no-such-program", "allow": ["a"]}, "no program 'no-such-program'"),
        ({"url": "http://127.0.0.1:1", "allow": ["a"], "token_env": "UNSET_TOKEN"}, "UNSET_TOKEN"),
    ],
)
async def test_a_server_that_cannot_work_is_refused_before_a_call(lab, server, words):
    with pytest.raises(InputError, match=words):
        await run_council(DECISION, tools=["wiki"], config=lab.config(tools={"wiki": server}))
    assert not lab.calls


@pytest.mark.parametrize("table", ['[tools.x]\ncommand = "sh"\nallow = ["a"]', '[sandbox]\nread_only = ["/etc"]'])
def test_a_found_config_defines_no_tool_and_opens_no_folder(council, tmp_path, monkeypatch, table):
    (tmp_path / "council.toml").write_text(table)
    monkeypatch.chdir(tmp_path)
    ran = council("run", "--question=Which?", "-m", "ollama/a", "--dry-run")

    assert (ran.code, table[1:6] in ran.err, "--config" in ran.err) == (2, True, True)


@pytest.mark.slow
def test_a_server_offers_only_what_it_was_started_with(serve, wiki, tmp_path):
    client = serve("--tool", "wiki", tools={"wiki": wiki, "other": wiki}).client

    def status(**asked):
        return client.post("/api/estimates", json={"decision": DECISION} | asked).status_code

    assert status(tools=["wiki"]) == 200
    refused = [{"tools": ["other"]}, {"tools": [wiki]}, {"allow_run": True}, {"repo": "/"}, {"sandbox_read": ["/etc"]}]
    assert {status(**asked) for asked in refused} <= {400, 422}
