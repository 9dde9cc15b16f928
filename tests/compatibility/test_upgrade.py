"""Stored runs outlive a change to the prompts, the replies, the rules and our own sentences."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from examples.extending.plugin.premortem import PREMORTEM, Failure
from orchestrator import InputError, ScriptedProvider, convene, resume_run, run_batch, verify_run
from orchestrator.server.requests import requests
from tests.compatibility.history import fill, no_credit
from tests.compatibility.test_stores import HERE, restore
from tests.lab import ROOT, decisions, store_path
from tests.replies import DECISION, good

EDITS = [
    ("prompts/member.md.jinja", "# Your seat: member", "# Your seat: a member"),
    ("prompts/voter.md.jinja", "on your own", "by yourself"),
    ("configs/presets/general.toml", "really establish", "truly establish"),
    ("configs/presets/general.toml", "act on it tomorrow", "act on it today"),
    ("protocols/council/rules.py", "No rule lowers it.", "Nothing lowers it."),
    ("protocols/council/rules.py", "A wrong choice would not hurt much.", "Little is at stake."),
    ("engine/money/accounts.py", "and may share its blind spots", "which may err alike"),
    ("engine/replies/parsing.py", "is not one of", "is none of"),
    ("protocols/council/replies.py", "    confidence_basis: str\n", '    confidence_basis: str\n    mood: str = ""\n'),
    ("protocols/council/replies.py", "    label: str\n", '    label: str\n    mood: str = ""\n'),
    ("workspace/lookups.py", 'kind: Literal["read",', 'mood: str = ""\n    kind: Literal["guess", "read",'),
    ("protocols/council/protocol.py", "\n)\n", "\n)\nobject.__setattr__(COUNCIL, 'rules', COUNCIL.rules + 1)\n"),
]


@pytest.fixture(scope="module")
def later_version(tmp_path_factory):
    package = tmp_path_factory.mktemp("later") / "orchestrator"
    shutil.copytree(ROOT / "orchestrator", package)
    for name in ("prompts", "configs", "providers"):
        shutil.copytree(ROOT / name, package / name)
    (package / "prompts/unused.md.jinja").write_text("No seat reads this.")
    for name, old, new in EDITS:
        text = (package / name).read_text()
        assert old in text, name
        (package / name).write_text(text.replace(old, new, 1))
    (package.parent / "tests").symlink_to(ROOT / "tests")
    return package.parent


@pytest.mark.parametrize("written_by", ["release-9166e2d", pytest.param("today", marks=pytest.mark.slow)])
async def test_a_store_outlives_an_upgrade(written_by, later_version, tmp_path):
    if written_by == "today":
        await fill(store_path().parent)
    else:
        restore(HERE / f"{written_by}.sql.gz")
    command = [sys.executable, "-m", "tests.compatibility.upgrade", tmp_path]
    ran = subprocess.run(command, cwd=later_version, env=os.environ, capture_output=True, text=True)  # noqa: ASYNC221
    assert ran.returncode == 0, ran.stderr
    seen = json.loads(ran.stdout)

    assert seen["package"].startswith(str(later_version))
    assert (seen["before"], seen["after"][1], seen["new batches"]) == ([24, []], [], 0)
    # The status, the calls made, whether it says that it kept its prompts, and whether a new field was asked for.
    assert seen["batches"] == {
        "councils": ["finished", 0, True, False],
        "polls": ["finished", 0, True, False],
        "panels": ["finished", 0, True, False],
        "stopped": ["finished", 1 + 4, True, False],
        "own prompt": ["finished", 0, True, False],
        "more samples": ["finished", 4, True, False],
        "edited prompt": ["finished", 6, False, False],
        "fresh": ["finished", 14, False, True],
        "after fresh": ["finished", 0, False, False],
    }
    assert sorted(seen["resumed"].values()) == [
        ["complete", ["advocate"] * 4 + ["examiner"] * 4 + ["arbiter"]],
        ["complete", ["arbiter"]],
        ["complete", ["chair"]],
        ["complete", ["reviewer", "reviewer", "chair"]],
    ]


async def test_a_template_that_the_protocol_does_not_use_reruns_nothing(tmp_path):
    script = ScriptedProvider(good)
    given = {"protocol": "poll", "models": ["x/a"], "providers": {"x": script}}
    await run_batch(decisions(2), **given)
    for name in ("critic", "notes"):
        (tmp_path / f"{name}.md.jinja").write_text("Be stern.")
    again = await run_batch(decisions(2), **given, config={"prompts": tmp_path}, fresh=True)

    assert (again.reused, len(script.requests)) == (2, 2)


def given(**changes):
    script = ScriptedProvider({"seer": {"cause": "Locks."}, "guard": {"precaution": "Measure."}} | changes)
    return {"providers": {"x": script}}


async def test_a_flow_reads_the_rules_that_its_run_began_under():
    async def flow(run, brief):
        return await PREMORTEM.flow(run, brief.model_copy(update={"seers": 5 if run.rules >= 2 else 3}))

    later = replace(PREMORTEM, rules=2, flow=flow)
    stopped = await convene(PREMORTEM, DECISION, models=["x/a"], **given(guard=no_credit))
    resumed = await resume_run(stopped.run_id, protocol=later, **given())
    new = await convene(later, DECISION, models=["x/a"], **given())

    assert (len(resumed.causes), len(new.causes)) == (3, 5)
    checks = [await verify_run(result.run_id, protocol=later) for result in (resumed, new)]
    assert [(check.ok, check.replayed) for check in checks] == [(True, True)] * 2


async def test_a_flow_that_makes_no_allowance_for_older_rules_has_its_hashes_checked():
    result = await convene(PREMORTEM, DECISION, models=["x/a"], **given())

    def flow(run, brief):
        return PREMORTEM.flow(run, brief.model_copy(update={"seers": 5}))

    checked = await verify_run(result.run_id, protocol=replace(PREMORTEM, rules=2, flow=flow))
    assert (checked.ok, checked.replayed) == (True, False)
    assert not (await verify_run(result.run_id, protocol=replace(PREMORTEM, flow=flow))).ok


async def test_a_new_field_with_no_default_is_refused_before_a_call(monkeypatch):
    class Dated(Failure):
        when: str

    stopped = await convene(PREMORTEM, DECISION, models=["x/a"], **given(seer=no_credit))
    monkeypatch.setattr("examples.extending.plugin.premortem.Failure", Dated)
    with pytest.raises(InputError, match="before Dated had when"):
        await resume_run(stopped.run_id, protocol=PREMORTEM, **given())


def test_an_idempotency_key_of_the_first_release_still_fits_its_request():
    asked = {"decision": {"question": "Wohin? ✓", "options": ["a", "b"]}, "max_cost": 2, "mode": "lightweight"}
    assert requests()["council"](**asked).digest[:16] == "34674d48ec198e8b"
    assert requests()["refutation"](task="T").digest[:16] == "140ebbd6c2e8fd31"
