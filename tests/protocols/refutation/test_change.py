"""What seats are shown of a change, and what is never called clean."""

import random
import re
import sys

import pytest

from orchestrator import estimate_refutation, gate, render
from orchestrator.workspace import Edit, Snapshot, Tree
from orchestrator.workspace.diffs import Diff
from tests.lab import codes, said
from tests.replies import by_role, good, looking
from tests.trees import APP, FINDING, git, project

GUARDED = APP.replace("    total =", "    if not values:\n        return 0\n    total =")
FOUND = {key: FINDING[key] for key in ("kind", "claim", "citations")} | {"severity": "med"}


@pytest.fixture
def unguarded(repo):
    project(repo, {"app.py": GUARDED, "caller.py": "from app import mean\n\nprint(mean([]))\n"}, commit=True)
    git(repo, "switch", "-qc", "work")
    project(repo)
    git(repo, "commit", "-qam", "Tidy the mean")
    return repo


async def test_a_finders_med_is_tested_and_blocks(lab, attack, unguarded):
    lab.script = by_role(finder={"findings": [FOUND]}, skeptic={"severity": "med"})
    result = await attack(None, diff="main")

    assert (result.threshold, result.outcome, result.passed) == ("med", "unresolved", False)
    for call in lab.calls:
        assert "1|  def mean(values):\n|-     if not values:\n|-         return 0\n2|      total" in call.text
        assert re.search(r"<quoted-\w+>\nTidy the mean\n", call.text)


async def test_an_untested_med_is_not_clean(attack, evidence):
    claim = "It is wrong " + "in a long way " * 30 + "at the very end."
    result = await attack([FINDING | {"severity": "med", "claim": claim}])

    assert (result.threshold, result.outcome, claim in render(result, "md")) == ("high", "incomplete", True)
    assert "Clean" not in render(result, "text")
    assert [(await gate("T", evidence_dir=evidence, fail_on=floor)).passed for floor in ("high", "med")] == [
        True,
        False,
    ]


def test_strict_fails_on_an_untested_med(council, command, lab):
    findings = [FINDING | {"severity": "med"}]
    assert [council(*command, lab.write("f.json", findings), *flags).code for flags in ([], ["--strict"])] == [0, 1]


@pytest.mark.slow
async def test_all_of_1000_changed_files_are_read_and_priced(lab, attack, repo, evidence):
    project(repo, commit=True)
    project(repo, {f"p{n % 7}/m{n}.py": f"MARK_{n} = 1\n" + "filler = 0\n" * 40 for n in range(1000)})
    config = {"finders": 2, "models": {name: {"context_window": 9000} for name in lab.config()["pool"]}}
    planned = await estimate_refutation(
        task="T", repo=repo, diff="main", evidence_dir=evidence, config=lab.config(**config)
    )
    result = await attack(None, config, diff="main")

    assert sorted(int(n) for call in lab.calls for n in re.findall(r"MARK_(\d+)", call.text)) == list(range(1000))
    assert (result.status, result.outcome, planned.estimate.calls) == ("complete", "clean", len(lab.calls))
    assert len(lab.calls) > 64


async def test_a_huge_hunk_and_a_long_line_are_read_whole(lab, attack, repo):
    project(repo, commit=True)
    project(repo, {"big.py": "".join(f"x{n} = {n}\n" for n in range(12_000)) + "y" * 70_000 + " THE_END\n"})
    await attack(None, diff="main")

    shown = "".join(call.text for call in lab.calls)
    assert (len(set(re.findall(r"x\d+ =", shown))), "THE_END" in shown) == (12_000, True)


async def test_deleted_emptied_and_renamed_files_are_shown(lab, attack, repo):
    project(repo, {"auth.py": "CHECK_TOKEN = True\n", "blank.py": "WAS_HERE = 1\n", "old.py": APP * 3}, commit=True)
    git(repo, "rm", "-q", "auth.py")
    git(repo, "mv", "old.py", "new.py")
    project(repo, {"blank.py": ""})
    lab.script = by_role(
        finder=lambda call: good(call, findings=[FOUND | {"citations": [{"file": "auth.py", "line": 1}]}]),
        skeptic={"verdict": "REFUTED", "citations": []},
    )
    result = await attack(None, diff="main", tier="S", substitute=False)

    shown = "".join(call.text for call in lab.of("finder"))
    assert all(words in shown for words in ("|- CHECK_TOKEN", "|- WAS_HERE", "new.py (renamed from old.py)"))
    assert "|- CHECK_TOKEN" in lab.of("skeptic")[0].text
    assert "REFUTED needs a citation" in lab.of("skeptic")[1].text
    assert not result.unread


async def test_what_cannot_be_read_degrades_and_is_listed(attack, repo):
    project(repo, {".env": "A=old-secret"}, commit=True)
    project(repo, {".env": "A=new-secret", "logo.png": b"\0\1", "huge.py": "x = 1\n" * 400_000, "ok.py": "y = 1\n"})
    result = await attack(None, diff="main")

    assert (result.status, result.outcome, list(result.unread)) == (
        "degraded",
        "incomplete",
        [".env", "huge.py", "logo.png"],
    )
    assert "over the limit of 2 MB" in render(result, "md")


async def test_a_whole_tree_too_large_for_its_finders_is_not_clean(lab, attack, repo):
    project(repo, {f"m{n}.py": f"MARK_{n}_ = 1\n" + "filler = 0\n" * 2000 for n in range(9)})
    result = await attack(None, {"finders": 2})

    read = {f"m{n}.py" for call in lab.calls for n in re.findall(r"MARK_(\d+)_", call.text)}
    assert (len(lab.calls), result.status, result.outcome) == (2, "degraded", "incomplete")
    assert read | set(result.unread) >= {f"m{n}.py" for n in range(9)}
    assert "did not fit" in said(result, "partly_read")


async def test_files_that_belong_together_share_a_finder(lab, attack, repo):
    project(repo, commit=True)
    files = {
        "a/pay.py": "PAY = 1\n",
        "tests/test_pay.py": "PAY_TEST = 1\n",
        "z/web.py": "from a.pay import PAY as WEB\n",
    }
    project(repo, files | {f"m/other{n}.py": "OTHER = 1\n" * 9 for n in range(4)})
    await attack(None, diff="main")

    assert sorted(sum(word in call.text for word in ("PAY =", "PAY_TEST", "as WEB")) for call in lab.calls) == [0, 0, 3]


async def test_lookups_read_the_base(lab, attack, unguarded):
    project(unguarded, {"fresh.py": "z = 1\n"})
    asked = [{"kind": "read", "path": name, "base": True} for name in ("app.py", "fresh.py")]
    lab.script = by_role(skeptic=looking(asked, then={}))
    await attack(diff="main", tier="S", findings=[FINDING | {"citations": ["app.py:2"]}])

    answers = lab.calls[1].body["messages"][-1]["content"]
    assert ("2|     if not values:" in answers, "there is no such file" in answers) == (True, True)


async def test_a_finding_that_the_change_breaks_unchanged_code_is_kept(lab, attack, unguarded):
    elsewhere = {"citations": [{"file": "caller.py", "line": 3}]}
    lab.script = by_role(finder={"findings": [FOUND | elsewhere]})
    assert (await attack(None, diff="main")).findings[0].outcome == "survived"
    assert "|-     if not values:" in lab.of("skeptic")[0].text

    assert (await attack([FINDING | elsewhere], diff="main")).findings[0].outcome == "skipped"
    project(unguarded, {"app.py": APP.replace("mean(values)", "mean(values, default)")})
    assert (await attack([FINDING | elsewhere], diff="main")).findings[0].outcome == "survived"


async def test_a_reproduction_runs_on_the_change_and_on_the_base(lab, attack, unguarded, sandbox):
    lab.script = by_role(skeptic=looking([{"kind": "run", "command": "python caller.py"}], then={}))
    given = {"diff": "main", "tier": "S", "findings": [FINDING | {"citations": ["app.py:2"]}]}
    result = await attack(**given, allow_run=True, sandbox_read=[sys.prefix])

    (run,) = result.findings[0].votes[0].runs
    assert (run.on_change.exit_code, run.on_base.exit_code, run.on_base.output) == (1, 0, "0")
    assert re.search(
        r"(?s)python caller.py.*exited with 1.*ZeroDivisionError.*On the base, it exited with 0", render(result)
    )

    lab.script = by_role(skeptic=looking([{"kind": "run", "command": "true"}], then={"reason": "I ran it."}))
    result = await attack(**given)
    assert (result.findings[0].votes[0].runs, "sandbox" in render(result)) == ((), False)


async def test_reuse_pays_only_for_what_changed(lab, attack, unguarded, evidence):
    project(unguarded, {"lib/a.py": "a = 1\n", "docs/b.txt": "b\n"})
    searching = looking([{"kind": "search", "pattern": "mean", "path": "lib"}], then={})
    lab.script = by_role(skeptic=searching)

    async def calls(claim=FINDING["claim"], **more):
        result = await attack([FINDING | {"claim": claim}], **{"reuse": True} | more)
        assert (result.findings[0].upheld, result.gate.passed, "reused" in codes(result)) == (
            3,
            True,
            not result.usage.calls,
        )
        return result.usage.calls

    assert [await calls(reuse=False), await calls(), await calls(reuse=False)] == [6, 0, 6]
    project(unguarded, {"docs/b.txt": "Nobody read this.\n"})
    assert [await calls(), await calls("Another claim."), await calls(models=["lab/alpha-1"])] == [0, 6, 6]
    for change in ({"lib/new.py": "b = 2\n"}, {"app.py": APP + "# far below\n" * 99}):
        project(unguarded, change)
        assert [await calls(), await calls()] == [6, 0]


async def test_an_identical_rerun_with_finders_is_free_and_a_later_hop_never_reuses(lab, attack, unguarded):
    fix = {"edits": [{"file": "app.py", "old": "/ len(values)", "new": "/ (len(values) or 1)"}], "notes": []}
    lab.script = by_role(finder=lambda call: good(call, findings=[FOUND] * ("or 1" not in call.text)), writer=fix)
    first = await attack(None, diff="main", fix=True)
    again = await attack(None, diff="main", reuse=True)
    assert (again.usage.calls, again.findings[0].reused_from) == (0, first.run_id)

    fixed = await attack(None, diff="main", reuse=True, fix=True)
    assert [seat.role for seat in fixed.seats] == ["writer", "critic", "finder"]


@pytest.mark.parametrize("seed", range(25))
def test_a_diffs_rows_give_back_both_sides(tmp_path, seed):
    chance = random.Random(seed)
    old, new = ([chance.choice("abcde") for _ in range(chance.randint(1, 30))] for _ in range(2))
    before, after = ("\n".join(lines) + "\n" for lines in (old, new))
    with Tree(Snapshot.take(project(tmp_path / "repo", {"f": before}), tmp_path / "store")) as tree:
        (piece,) = Diff(tree, tree.edited([Edit(file="f", old=before, new=after)]), ["f"]).pieces("f", 0, 9000)

    rows = re.findall(r"(?m)^(\d*)\|(.) (.)$", piece["text"])
    assert [line for _, mark, line in rows if mark != "+"] == old
    assert [(int(number), line) for number, mark, line in rows if mark != "-"] == list(enumerate(new, 1))
