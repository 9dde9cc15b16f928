import json
import sys

import pytest

from orchestrator import InputError, ledger_objections, ledger_record, ledger_show, render, revise, verify_run
from tests.lab import kill_at
from tests.replies import by_role, good, in_turn, open_in
from tests.trees import APP, contents, edit, fail, git, objection, project

IGNORE = {"edits": [], "notes": []}


@pytest.fixture
def repo(tmp_path):
    return project(tmp_path / "repo")


@pytest.fixture
def loop(lab, repo):
    async def run(path=repo, **more):
        result = await revise(path, goal="Make it right.", config=lab.config(), **more)
        assert (await verify_run(result.run_id)).problems == ()
        assert tuple(await ledger_objections(result.run_id)) == result.objections
        assert (await ledger_show(result.run_id)).outcome == result.outcome
        return result

    return run


def three_rounds(call):
    """By what the prompt shows, so that a resumed run gets the same replies."""
    done = sum(f"return {n}0" in call.text for n in (1, 2, 3))
    if "Your seat: writer" in call.text:
        return good(call, **edit(f"return {done + 1}\n", f"return {done + 1}0\n"))
    return good(call, **fail(objection(7 + 4 * done), corrected=open_in(call))) if done < 3 else None


async def test_three_rounds_of_new_objections_converge_with_no_bound_spent(lab, loop, repo):
    before, lab.script = contents(repo), three_rounds
    result = await loop(bound=2)

    assert (result.outcome, result.bound_spent, len(result.objections)) == ("converged", 0, 3)
    assert [each.goalpost_moved for each in result.dispatches if each.role == "critic"] == [False, True, True, False]
    assert render(result).count("goalpost moved") == 2
    assert not {call.model for call in lab.of("writer")} & {call.model for call in lab.of("critic")}
    assert "1. [corrected] Line 7" in lab.of("critic")[2].text
    assert "Line 7" not in lab.of("writer")[1].text
    assert contents(repo) == before


@pytest.mark.parametrize("answered", range(7))
@pytest.mark.slow
def test_a_kill_in_any_round_resumes_with_no_duplicate_row(lab, council, repo, answered):
    before, lab.script = contents(repo), three_rounds
    kill_at(lab, ["revise", repo, "--goal", "Mend it.", "--config", lab.config_file()], answered=answered)
    ran = council("resume", "last", "--json")

    assert (ran.code, len(lab.calls)) == (0, 7 - answered)
    stored = council("ledger", "show", ran.json["run_id"], "--json").json
    assert (len(stored["objections"]), len(stored["dispatches"])) == (3, 7)
    assert contents(repo) == before


async def test_how_a_loop_ends(lab, loop):
    lab.script = by_role(critic=fail(objection(3)), writer=in_turn(edit("return 5", "return 6"), IGNORE))
    result = await loop(apply=True)
    assert (result.outcome, result.bound_spent, len(result.objections)) == ("bound_exhausted", 2, 1)
    assert (result.applied, result.passed) == (False, False)

    lab.script = by_role(critic=lambda call: good(call, **fail(objection(3), corrected=open_in(call))))
    result = await loop(max_rounds=3)
    assert (result.outcome, result.bound_spent, len(result.dispatches)) == ("max_rounds", 0, 7)

    lab.script = by_role(critic=fail())
    assert ((result := await loop()).outcome, result.usage.calls) == ("converged", 1)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (edit("nowhere", "x"), "not in the file"),
        (edit("return", "x"), "more than once"),
        (edit("", "x", "../out.py"), "not a path inside the root"),
        (edit("", "x", ".git/hooks/pre-commit"), "withheld"),
        (edit("", "x", "app.py/inner"), "a file and a folder"),
        ({"notes": [{"objection": 9, "note": "x"}]}, "not among the open"),
    ],
)
async def test_a_bad_edit_is_an_invalid_reply(lab, loop, bad, words):
    lab.script = by_role(critic=in_turn(fail(objection(3))), writer=in_turn(bad))
    assert (await loop()).patch == ""
    assert words in lab.of("writer")[1].text


async def test_a_pass_that_leaves_rows_open_is_invalid(lab, loop):
    lab.script = by_role(critic=in_turn(fail(objection(3)), {"corrected": []}))
    assert (await loop()).outcome == "converged"
    assert "a pass may leave nothing open" in lab.calls[-1].text


async def test_an_earlier_node_looks_again_after_a_later_nodes_fix(lab, loop):
    lab.script = by_role(critic=in_turn({}, fail(objection(3))), writer=in_turn(edit("total /", "1 * total /")))
    result = await loop(nodes=["test-reviewer", "reviewer"])
    assert [each.node for each in result.dispatches] == ["test-reviewer", *["reviewer"] * 3, "test-reviewer"]


@pytest.mark.parametrize("how", ["git", "apply"])
async def test_the_patch_and_apply_keep_line_ends_encodings_and_modes(lab, loop, repo, how):
    held = {
        "dos file.sh": b"one\r\ntwo\r\nend",
        "mixed.txt": b"one\ntwo\r\nend\x0c\n",
        "latin.txt": "Le café est très bon.\ntwo\n".encode("cp1252"),
        "wide é.txt": "one\r\ntwo\r\n".encode("utf-16"),
    }
    project(repo, {f"sub/{name}": data for name, data in held.items()})
    (repo / "sub/dos file.sh").chmod(0o755)
    project(repo, commit=True)
    edits = [{"file": name, "old": "two\n", "new": "2\n3\n"} for name in held]
    edits.append({"file": "new/one.txt", "old": "", "new": "made"})
    lab.script = by_role(critic=in_turn(fail(objection(None, "All."))), writer={"edits": edits})
    result = await loop(repo / "sub", apply=how == "apply")
    if how == "git":
        git(repo / "sub", "apply", input=result.patch.encode())

    assert {name: (repo / "sub" / name).read_bytes() for name in [*held, "new/one.txt"]} == {
        "dos file.sh": b"one\r\n2\r\n3\r\nend",
        "mixed.txt": b"one\n2\r\n3\r\nend\x0c\n",
        "latin.txt": "Le café est très bon.\n2\n3\n".encode("cp1252"),
        "wide é.txt": "one\r\n2\r\n3\r\n".encode("utf-16"),
        "new/one.txt": b"made",
    }
    assert (repo / "sub/dos file.sh").stat().st_mode & 0o777 == 0o755


async def test_apply_refuses_all_if_one_file_changed_meanwhile(lab, loop, repo):
    def write(call):
        (repo / "z.txt").write_text("mine")
        return good(call, edits=[*edit("return 5", "return 6")["edits"], *edit("", "theirs", "z.txt")["edits"]])

    lab.script = by_role(critic=in_turn(fail(objection(23))), writer=write)
    result = await loop(apply=True)
    assert (result.status, "withheld" in lab.calls[-1].text) == ("failed", True)

    project(repo, {"z.txt": "old"})
    lab.script = by_role(
        critic=lambda call: (
            (repo / "z.txt").write_text("mine") and good(call, **{} if open_in(call) else fail(objection(23)))
        ),
        writer={"edits": [*edit("return 5", "return 6")["edits"], *edit("old", "theirs", "z.txt")["edits"]]},
    )
    result = await loop(apply=True)
    assert (result.passed, result.not_applied) == (False, "z.txt has changed since the run began.")
    assert (repo / "app.py").read_text() == APP


async def test_new_work_starts_with_the_writer_who_sees_no_neighbour(lab, loop, repo):
    look = {"lookups": [{"kind": "search", "pattern": "mean"}]}
    lab.script = by_role(writer=in_turn(look, edit("", "Hello\n", "note.md")))
    await loop(repo / "note.md", apply=True)
    assert (repo / "note.md").read_text() == "Hello\n"
    assert not any("def mean" in call.text for call in lab.calls)


async def test_a_failing_check_enters_the_ledger_and_sees_no_key(lab, loop, repo, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-this-test")
    script = "import os, app\nopen('litter', 'w')\nassert 'OPENAI_API_KEY' not in os.environ\n"
    script += "assert app.step_5() == 6, 'not six'"
    before = contents(project(repo, {"check.py": script}))
    lab.script = by_role(writer=in_turn(edit("return 5", "return 7"), edit("return 7", "return 6")))
    result = await loop(check=f"{sys.executable} check.py")

    (row,) = result.objections
    assert (result.outcome, row.node, row.is_open, "not six" in row.objection) == ("converged", "check", False, True)
    assert contents(repo) == before

    result = await loop(check="sleep 60", check_timeout=0.1, max_rounds=1)
    assert (result.outcome, result.objections[0].objection) == ("max_rounds", "The check was stopped after 0.1 s.")


async def test_nodes_cannot_close_each_others_rows_and_lines_follow_edits():
    await ledger_record("work", {"node": "a", "role": "critic", **fail(objection(7), objection(2))})
    with pytest.raises(InputError, match="not among the open objections of node b"):
        await ledger_record("work", {"node": "b", "role": "critic", **fail(corrected=[1])})

    diff = "--- a/app.py\n+++ b/app.py\n@@ -1,3 +1,5 @@\n def mean(values):\n-    x\n+    1\n+    2\n+    3\n     y\n"
    turn = {"id": "w1", "node": "a", "role": "writer", "diff": diff}
    for _ in range(2):
        recorded = await ledger_record("work", turn)
        assert (recorded.dispatch.answered, recorded.dispatch.neglected, recorded.next) == ((2,), (1,), "critic")
    assert [(row.start_line, row.end_line) for row in await ledger_objections("work", node="a")] == [(9, 9), (2, 4)]

    recorded = await ledger_record("work", {"node": "a", "role": "critic", **fail(objection(3), corrected=[2])})
    assert (recorded.dispatch.goalpost_moved, recorded.open, (await ledger_show("work")).bound_spent) == (
        False,
        (1, 3),
        1,
    )
    assert [row.id for row in await ledger_objections("work", corrected_by=recorded.dispatch.id)] == [2]
    assert [row.id for row in await ledger_objections("work", raised_by=recorded.dispatch.id)] == [3]


def test_the_ledger_commands(council, tmp_path):
    (tmp_path / "turn.json").write_text(
        json.dumps({"node": "a", "role": "critic", **fail(objection(7, "Bad.\n2. [open] x"))})
    )
    assert council("ledger", "record", "work", tmp_path / "turn.json").json["next"] == "writer"
    assert council("ledger", "brief", "work", "--node", "a", "--role", "writer").out == (
        "1. [open] Bad.\n   2. [open] x\n   Expected: Mend it.\n   Where: app.py:7\n"
    )
    assert council("ledger", "show", "other").code == 2


async def test_a_mistyped_check_and_a_line_past_all_bounds_are_refused(lab, loop):
    with pytest.raises(InputError, match="not installed"):
        await loop(check="pytestt -q")
    assert lab.calls == []
    with pytest.raises(InputError, match="must exist"):
        await ledger_record("work", {"node": "a", "role": "critic", **fail(objection(10**20))})
