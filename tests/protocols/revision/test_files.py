"""What writers and critics are told, and files that are deleted or renamed."""

import shutil

import pytest

from orchestrator import revise
from tests.replies import by_role, in_turn
from tests.trees import contents, edit, fail, git, objection, project

FILES = {
    "run.sh": "echo one\n",
    "old notes.txt": "gone\n",
    "empty": "",
    "latin.txt": b"caf\xe9\n",
    "bye.txt": b"\xe9\n",
}


def moving(file, **how):
    return {"file": file, "old": "", "new": ""} | how


async def test_the_writer_is_told_the_check_and_the_critic_its_result(lab, tmp_path):
    lab.script = by_role(writer=edit("return 5", "return 6"))
    check = "grep -q 'return 6' app.py && echo $((20 + 22)) passed"
    await revise(project(tmp_path / "repo"), goal="Six.", check=check, config=lab.config())

    assert check in lab.of("writer")[0].text
    assert "exited with 0.\n42 passed" in lab.of("critic")[0].text


@pytest.mark.parametrize("goal", ["Make failed uploads retry with a backoff.", "Tidy zz/net.py."])
async def test_the_file_that_the_goal_needs_is_shown(lab, tmp_path, goal):
    files = {f"a{n}.py": "value = 1\n" * 900 for n in range(20)} | {
        "zz/net.py": "def upload(): NEEDLE  # no retry\n" * 90
    }
    await revise(project(tmp_path / "repo", files), goal=goal, config=lab.config())

    assert "90| def upload(): NEEDLE" in lab.calls[0].text


async def test_deletes_and_renames_apply_as_git_applies_them(lab, tmp_path):
    repo = project(tmp_path / "repo", FILES)
    (repo / "run.sh").chmod(0o755)
    twin = shutil.copytree(project(repo, commit=True), tmp_path / "twin")
    edits = [
        *(moving(name, delete=True) for name in ("old notes.txt", "empty", "bye.txt")),
        moving("run.sh", old="one", new="two", rename_to="bin/go.sh"),
        moving("latin.txt", rename_to="l.txt"),
    ]
    lab.script = by_role(writer={"edits": edits})
    result = await revise(repo, goal="Move.", check="bin/go.sh && ! test -e run.sh", apply=True, config=lab.config())
    git(twin, "apply", input=result.patch.encode())

    ours, gits = (
        {p.relative_to(top).as_posix(): v for p, v in contents(top).items() if ".git" not in p.parts}
        for top in (repo, twin)
    )
    assert (result.applied, sorted(ours), ours["bin/go.sh"]) == (
        True,
        ["app.py", "bin/go.sh", "l.txt"],
        (b"echo two\n", 0o100755),
    )
    assert ours == gits


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (moving("src/none.py", delete=True), "no such file"),
        (moving("app.py", delete=True), "outside the work"),
        (moving("src/a.py", rename_to="src/b.py"), "exists already"),
        (moving("src/a.py", rename_to="../a.py"), "not a path inside"),
        (moving("src/a.py", rename_to="src/.env"), "credentials"),
    ],
)
async def test_a_bad_delete_or_rename_is_sent_back(lab, tmp_path, bad, words):
    repo = project(tmp_path / "repo", {"src/a.py": "a\n", "src/b.py": "b\n"})
    lab.script = by_role(critic=in_turn(fail(objection(1, file="src/a.py"))), writer=in_turn({"edits": [bad]}))
    result = await revise(repo / "src", root=repo, goal="Move.", config=lab.config())

    assert (words in lab.of("writer")[1].text, result.patch) == (True, "")
