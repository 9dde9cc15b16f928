"""SARIF in and out, the review's body, and the action."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import InputError, render
from tests.lab import ROOT, priced
from tests.replies import by_role, good
from tests.trees import APP, FINDING, edit, git, project


def at(file, line, **more):
    return {"physicalLocation": {"artifactLocation": {"uri": file}, "region": {"startLine": line}}, **more}


def log(**changes):
    result = {"ruleId": "R", "level": "error", "message": {"text": "It may be zero."}, "locations": [at("app.py", 3)]}
    return {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "C"}}, "results": [result | changes]}]}


@pytest.mark.parametrize(
    ("suppressions", "outcome"),
    [([{"kind": "inSource"}], "skipped"), ([{"kind": "external", "status": "rejected"}], "survived"), ([], "survived")],
)
async def test_suppressions_are_honoured(attack, suppressions, outcome):
    result = await attack(log(suppressions=suppressions))

    is_skipped = outcome == "skipped"
    assert (result.findings[0].outcome, result.passed, "suppressed" in render(result)) == (
        outcome,
        is_skipped,
        is_skipped,
    )


@pytest.mark.parametrize("key", ["relatedLocations", "codeFlows"])
async def test_related_places_reach_the_skeptics(lab, attack, repo, key):
    project(repo, {"web.py": "SOURCE = input()\n"})
    step = at("web.py", 1, message={"text": "user input"})
    await attack(log(**{key: [{"threadFlows": [{"locations": [{"location": step}]}]} if key == "codeFlows" else step]}))

    assert all(words in lab.calls[0].text for words in ("web.py:1, user input", "1| SOURCE"))


@pytest.mark.parametrize(
    ("word", "severity"), [("MEDIUM", "med"), ("Critical", "critical"), ("moderate", "med"), ("7.5", "high")]
)
async def test_a_word_as_security_severity(attack, word, severity):
    assert (await attack(log(properties={"security-severity": word}))).findings[0].reported_severity == severity


async def test_an_empty_message_is_named(attack):
    with pytest.raises(InputError, match="its message is empty"):
        await attack(log(message={"text": ""}))


@pytest.fixture
async def reviewed(lab, attack, tmp_path):
    """A review of a folder inside a repository, with findings of every outcome."""
    top = project(tmp_path / "top", {"svc/app.py": APP, "svc/far.py": "x = 1\n"}, commit=True)
    project(top, {"svc/app.py": APP.replace("total /", "total //")})
    hostile = "Ask @octocat and @org/team.\n\n::error::forged\n\n```\n  ::stop-commands::x\n##[add-mask]y\n```"
    findings = [
        FINDING | {"id": "inline", "claim": hostile, "citations": ["far.py:1", "./app.py:3"]},
        FINDING | {"id": "nowhere", "citations": []},
        FINDING | {"id": "gone", "citations": ["/elsewhere/gone.py:3"]},
        FINDING | {"id": "refuted", "claim": "A false one."},
        FINDING | {"id": "low", "severity": "low"},
    ]
    lab.script = by_role(skeptic=lambda call: good(call, verdict="REFUTED" if "A false one" in call.text else "UPHELD"))
    return await attack(findings, repo=top / "svc", diff="main")


def test_code_scanning_gets_only_what_stands_each_with_a_location(reviewed):
    results = json.loads(render(reviewed, "code-scanning"))["runs"][0]["results"]

    places = {each["fingerprints"]["councilFinding/v1"]: each["locations"][0]["physicalLocation"] for each in results}
    assert {
        name: (place["artifactLocation"]["uri"], place["region"]["startLine"]) for name, place in places.items()
    } == {
        "inline": ("svc/app.py", 3),
        "nowhere": ("svc/app.py", 1),
        "gone": ("svc/app.py", 1),
    }


def test_a_review_comments_only_inside_the_diff(reviewed):
    review = json.loads(render(reviewed, "github"))

    assert [(each["path"], each["line"], each["side"]) for each in review["comments"]] == [("svc/app.py", 3, "RIGHT")]
    assert (review["event"], "### nowhere" in review["body"], "Ask" in review["comments"][0]["body"]) == (
        "COMMENT",
        True,
        True,
    )
    assert review["body"].split("\n\n")[2].startswith("| Finding | Place | Claim |")
    assert not re.search(r"@\w", review["body"] + review["comments"][0]["body"])


@pytest.mark.parametrize("format", ["text", "md", "json", "github", "sarif", "code-scanning"])
def test_no_format_issues_a_workflow_command(reviewed, format):
    text = render(reviewed, format)

    assert "forged" in text
    assert not re.search(r"(?m)^\s*::|##\[", text)


def test_strict_fails_on_a_fix_that_is_not_applied(lab, council, command):
    lab.script = by_role(writer=edit("/ len(values)", "/ (len(values) or 1)"))
    fixing = [*command, lab.write("f.json", [FINDING]), "--fix"]

    assert [council(*fixing, *flags).code for flags in ([], ["--strict"], ["--strict", "--apply"])] == [0, 1, 0]


def test_a_secret_in_a_patchs_context_is_only_in_the_patch(lab, council, command, repo):
    body = "".join(f"KEYMATERIAL{n:053}\n" for n in range(9))
    key = f'KEY = """-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----"""\n'
    project(repo, {"app.py": f'{key}a = 1\npassword = "hunter2hunter2"\n'})
    lab.script = by_role(writer=edit("a = 1", "a = 2"))
    council(*command, lab.write("f.json", [FINDING]), "--fix")

    for format in ("text", "md", "json", "html", "sarif", "github", "patch"):
        out = council("show", "last", "--format", format).out
        assert ("hunter2" in out, "KEYMATERIAL" in out) == (format == "patch",) * 2, format
    assert not any("KEYMATERIAL" in call.text for call in lab.calls)


def test_the_action_passes_actionlint_in_the_sample_workflow(tmp_path):
    if not (program := shutil.which("actionlint")):
        (pytest.fail if os.environ.get("COUNCIL_TEST_ALL") else pytest.skip)("needs actionlint")
    sample = (ROOT / "examples/pull-request.yml").read_text()
    local = re.sub(r"uses: OWNER/council-orchestrator@\S+", "uses: ./", sample)

    def lint(workflow):
        files = {
            "action.yml": (ROOT / "action.yml").read_text(),
            ".github/workflows/review.yml": workflow,
            ".git/HEAD": "",
        }
        return subprocess.run(
            [program], cwd=project(tmp_path, files), capture_output=True, text=True, check=False
        ).stdout

    assert lint(local) == ""
    assert "max-kost" in lint(local.replace("max-cost", "max-kost"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_the_actions_script_posts_the_review_and_fails_the_job(lab, repo, tmp_path):
    base = git(project(repo, commit=True), "rev-parse", "HEAD").decode().strip()
    project(repo, {"app.py": APP.replace("total /", "total //")})
    gh = project(
        tmp_path / "bin", {"gh": f'#!/bin/sh\necho "$GH_TOKEN $*" > {tmp_path}/called; cat > {tmp_path}/posted'}
    )
    (gh / "gh").chmod(0o755)
    files = {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "RUNNER_TEMP")}
    given = {"BASE": base, "NUMBER": "7", "MODELS": "", "MAX_COST": "5", "STRICT": "true", "REVIEW_TOKEN": "t"}
    given |= {"FINDINGS": str(lab.write("f.json", [FINDING])), "GITHUB_REPOSITORY": "o/r"}
    given |= {"ARGUMENTS": f"--config\n{lab.config_file(models=priced())}", "PATH": f"{gh}:{os.environ['PATH']}"}
    given |= {"COUNCIL": str(Path(sys.executable).with_name("council"))}
    ran = subprocess.run(
        ["bash", ROOT / "scripts/review_pull_request.sh"], cwd=repo, env=os.environ | files | given, check=False
    )

    posted = json.loads((tmp_path / "posted").read_text())
    assert (ran.returncode, posted["commit_id"], posted["comments"][0]["line"]) == (1, base, 3)
    assert (tmp_path / "called").read_text() == "t api --silent --input - repos/o/r/pulls/7/reviews\n"
    assert "Unresolved" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
    assert json.loads(Path((tmp_path / "GITHUB_OUTPUT").read_text().strip()[6:]).read_text())["runs"][0]["results"]
