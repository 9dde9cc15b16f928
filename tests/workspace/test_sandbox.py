import secrets
import socket
import sys
from pathlib import Path

import psutil
import pytest

from orchestrator import InputError, revise, run_council, verify_run
from orchestrator.workspace import Snapshot, Tree
from orchestrator.workspace.commands import run_command
from orchestrator.workspace.sandbox import Sandbox
from tests.replies import DECISION, by_role, looking, results_in
from tests.trees import contents, edit, project


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path / "repo", {".env": "PASSWORD=swordfish"})


@pytest.fixture
def run(sandbox, repo, tmp_path):
    with Tree(Snapshot.take(repo, tmp_path / "store", whole=True)) as tree:
        yield lambda command, seconds=30, **limits: run_command(
            command, tree, seconds, sandbox.model_copy(update=limits)
        )


async def test_a_command_writes_only_into_its_copy(run, repo, tmp_path):
    before = contents(repo)
    ran = await run(f"echo new > app.py; cat app.py; echo x > {tmp_path}/outside; touch {sys.prefix}/outside")

    assert ran.output.startswith("new\n")
    assert "Read-only file system" in ran.output
    assert (contents(repo), (tmp_path / "outside").exists(), Path(sys.prefix, "outside").exists()) == (
        before,
        False,
        False,
    )
    assert (await run("head -c 8 app.py")).output == "def mean"


async def test_a_command_sees_no_key_and_no_file_outside(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(project(tmp_path / "home", {"notes": "swordfish"})))
    monkeypatch.setenv("ANY_NAME", "swordfish")
    everything = f"{{ env; cat /proc/*/environ .env ~/notes {tmp_path}/home/notes {tmp_path}/store/*; }} 2>/dev/null"
    # It counts, since what it printed would be masked.
    counting = f"{everything} | grep -ac 'swordfis[h]'"

    assert (await run(counting)).output == "0\n"
    monkeypatch.setenv("HOME", "/nowhere")
    assert (await run(counting, read_only=(tmp_path / "home",))).output == "1\n"


async def test_a_command_cannot_reach_a_listener_on_loopback(run, repo):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = f'{sys.executable} -c "import socket; socket.create_connection({listener.getsockname()})"'

        assert "ConnectionRefusedError" in (await run(command)).output
        assert (await run_command(command, None, 30, None)).exit_code == 0


@pytest.mark.parametrize(
    ("command", "limits", "stopped"),
    [
        ("sleep 60", {"seconds": 0.5}, "after 0.5 s"),
        ("for n in $(seq 30); do sleep 60 & done; wait", {"processes": 10}, "for starting over 10 processes"),
        (
            "python -c 'import time; x = b\"x\" * 200_000_000; time.sleep(60)'",
            {"memory_mb": 100},
            "for using over 100 MB of memory",
        ),
        ("yes", {"output_mb": 1}, "for printing over 1 MB"),
        ("sleep 0.2", {}, None),
    ],
)
async def test_nothing_outlives_its_limits(run, command, limits, stopped):
    mark = f"61.{secrets.randbelow(10**9)}"
    ran = await run(f"setsid sleep {mark} & {command}", **limits)
    left = [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())]

    assert (ran.stopped, len(ran.output) < 7000) == (stopped, True)
    assert psutil.wait_procs(left, timeout=5)[1] == []


async def test_the_disk_is_capped(run):
    assert "No space left" in (await run("head -c 60000000 /dev/zero > big", memory_mb=50)).output


async def test_a_command_and_its_output_are_an_exhibit(lab, sandbox, repo):
    command = "python -c 'import app; app.mean([])'"
    lab.script = by_role(investigator=looking([{"kind": "run", "command": command}], then=results_in))
    result = await run_council(DECISION, repo=repo, allow_run=True, sandbox_read=[sys.prefix], config=lab.config())

    (exhibit,) = result.inquiry.exhibits
    assert (exhibit.text.partition("\n")[0], exhibit.exit_code) == (f"$ {command}", 1)
    assert "ZeroDivisionError" in lab.of("chair")[0].text
    assert (await verify_run(result.run_id)).problems == ()


async def test_nothing_runs_unless_it_is_allowed(lab, repo, tmp_path):
    lab.script = by_role(investigator=looking([{"kind": "run", "command": f"touch {tmp_path}/ran"}], then={}))
    result = await run_council(DECISION, repo=repo, config=lab.config())

    assert ("not offered" in result.inquiry.looked_at[0].outcome, (tmp_path / "ran").exists()) == (True, False)


async def test_a_revisions_check_runs_in_the_sandbox(lab, sandbox, repo, tmp_path):
    lab.script = by_role(writer=edit("total = sum(values)", "total = sum(values)  # all"))
    check = f"grep -q '# all' app.py && ! test -e {tmp_path}/private"
    (tmp_path / "private").touch()
    result = await revise(repo, goal="Comment it.", check=check, sandbox=True, config=lab.config())

    assert (result.status, len(lab.of("writer")), "# all" in result.patch) == ("complete", 1, True)


@pytest.mark.parametrize("bwrap", [None, "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1"])
def test_with_no_working_sandbox_it_exits_2(council, lab, tmp_path, monkeypatch, bwrap):
    if bwrap:
        (project(tmp_path / "bin", {"bwrap": bwrap}) / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    ran = council("run", "--question=Which?", "--allow-run", "--config", lab.config_file())

    assert (ran.code, "apt install bubblewrap" in " ".join(ran.err.split()), lab.calls) == (2, True, [])


def test_the_home_folder_is_never_given():
    with pytest.raises(InputError, match="holds your home folder"):
        Sandbox().ready([Path.home()])
