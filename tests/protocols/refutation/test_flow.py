import json
import subprocess
import sys
from itertools import count

import pytest

from orchestrator import InputError, gate, resume_run, run_council, verify_run
from tests.lab import POOL, codes, kill_at, store_path
from tests.loopback import Error
from tests.replies import DECISION, by_role, good, in_turn
from tests.trees import APP, FINDING, contents, edit, git, marker, project

REFUTED = {"verdict": "REFUTED", "severity": "info", "reason": "Callers never pass an empty list."}


@pytest.mark.parametrize(
    ("declared", "replies", "outcome", "severity", "passed"),
    [
        (3, [REFUTED, {"severity": "medium"}, {"severity": "critical"}], "survived", "critical", False),
        (3, [{"severity": "low"}] * 3, "survived", "low", True),
        (3, [REFUTED, REFUTED, {}], "demoted", "info", True),
        (4, [REFUTED, REFUTED, {}, {}], "demoted", "info", True),
        (3, [REFUTED, REFUTED, {"verdict": None}], "unverified", "high", False),
    ],
)
async def test_the_majority(lab, attack, evidence, declared, replies, outcome, severity, passed):
    lab.script = by_role(skeptic=in_turn(*replies))
    result = await attack(config={"tiers": {"mine": declared}}, tier="mine")

    (finding,) = result.findings
    assert (finding.outcome, finding.severity, len(finding.votes), result.passed) == (
        outcome,
        severity,
        declared,
        passed,
    )
    assert marker(evidence)["demoted" if outcome == "demoted" else "findings"] == ["F1"]
    assert result.gate.passed
    short = outcome == "unverified"
    assert (result.status == "degraded", marker(evidence).get("degraded", False), bool(finding.self_probe)) == (
        short,
    ) * 3
    assert (await gate("T", evidence_dir=evidence, fail_on="medium")).passed == passed
    assert not list(store_path().parent.glob("*-snapshots/*"))


async def test_the_marker_is_on_disk_before_the_first_request(lab, attack, evidence):
    seen = []
    lab.script = lambda call: seen.append(marker(evidence)["findings"])
    await attack([FINDING, FINDING | {"id": "F2", "severity": "low"}])
    assert seen == [["F1"]] * 3

    result = await attack([])
    assert (marker(evidence)["findings"], result.passed, result.usage.calls) == ([], True, 0)
    assert [path.name for path in (evidence / "T").glob("*.json")] == ["refutation-required.json"]
    assert len(list((evidence / "T").glob("*/*.json"))) == 4


@pytest.mark.parametrize("with_findings", [True, False])
@pytest.mark.slow
def test_a_kill_leaves_a_gate_that_fails(lab, council, command, repo, evidence, with_findings):
    kill_at(lab, [*command, *([lab.write("f.json", [FINDING])] if with_findings else [])], answered=0)
    checked = council("gate", "--task", "T", "--evidence-dir", evidence)
    assert checked.code == 1
    assert ("F1 has 0 of the 3 votes" if with_findings else "finders have not finished") in checked.out

    (repo / "app.py").write_text("changed meanwhile")
    assert council("resume", "last").code == int(with_findings)
    assert "total / len" in lab.calls[0].text
    assert council("gate", "--task", "T", "--evidence-dir", evidence).code == 0


@pytest.mark.slow
def test_five_hundred_findings_in_one_command(lab, council, command):
    findings = [FINDING | {"id": f"F{n}", "claim": f"Claim {n}."} for n in range(500)]
    ran = council(*command, lab.write("f.json", findings), "--json", "-q")

    assert (ran.code, len(lab.calls), ran.json["gate"]["passed"]) == (1, 1500, True)
    assert {finding["outcome"] for finding in ran.json["findings"]} == {"survived"}
    assert len(council("show", "last", "--format", "md").out) < 65_000


async def test_skeptics_see_no_sibling_and_come_from_other_families(lab, attack, evidence, repo):
    numbers = count()
    look = {"lookups": [{"kind": "search", "pattern": "VERDICT"}], "verdict": "REFUTED"}
    lab.script = lambda call: good(call, **{"reason": f"VERDICT-{next(numbers)}"} if "Lookup 1" in call.text else look)
    for _ in range(2):
        result = await attack([FINDING | {"author": POOL[0]}], max_parallel=1, evidence_dir=repo / "evidence")

    assert not any("VERDICT-" in call.text for call in lab.calls)
    assert {call.model for call in lab.calls} == {"beta-1", "gamma-1"}
    assert (result.findings[0].upheld, result.usage.calls) == (3, 6)


async def test_lookups_are_confined_and_bounded(lab, attack, repo, tmp_path):
    (tmp_path / "x").write_text("OUTSIDE")
    project(repo, {".env": "INSIDE=1", "keys.py": 'password = "hunter2hunter2"\n', "slow.txt": "a" * 1999 + "b"})
    (repo / "link").symlink_to(tmp_path / "x")
    lookups = [{"kind": "read", "path": path} for path in ("../x", str(tmp_path / "x"), "link", ".env", "keys.py")]
    lookups += [
        {"kind": "search", "pattern": pattern} for pattern in ("(a+)+$", "INSIDE|OUTSIDE|hunter", "(a{999}){9999}")
    ]
    lab.script = by_role(skeptic={"lookups": lookups})
    result = await attack(tier="S", substitute=False)

    served = lab.calls[1].body["messages"][-1]["content"]
    assert (served.count("Refused:"), served.count("No match."), "[masked]" in served) == (4, 2, True)
    assert not any(secret in served for secret in ("OUTSIDE", "INSIDE", "hunter2"))
    assert (result.status, len(lab.calls)) == ("failed", 12)
    assert "no lookups are left" in result.error


async def test_a_refutation_needs_a_citation_that_checks_unless_the_target_is_missing(lab, attack):
    lab.script = by_role(skeptic=in_turn(REFUTED | {"citations": [{"file": "app.py", "line": 999}]}))
    assert (await attack(tier="S")).findings[0].outcome == "survived"
    assert "no line 999" in lab.calls[1].text

    lab.script = by_role(skeptic=REFUTED | {"citations": []})
    result = await attack([FINDING | {"citations": ["gone.py:4", "app.py:400"]}], tier="S")
    assert (result.findings[0].outcome, "code_not_shown" in codes(result)) == ("demoted", True)
    assert "there is no such file" in lab.calls[-1].text


async def test_an_outage_fails_the_run_and_a_resume_asks_the_skeptics_again(lab, attack, evidence):
    lab.script = lambda call: Error(500, "down")
    result = await attack()
    assert (result.status, marker(evidence)["findings"], "degraded" in marker(evidence)) == ("failed", ["F1"], False)

    lab.script = lambda call: None
    result = await resume_run(result.run_id)
    assert (result.status, result.findings[0].upheld) == ("complete", 3)
    assert (await verify_run(result.run_id)).ok


async def test_diff_narrows_to_changed_code_with_what_is_uncommitted(attack, repo):
    project(repo, {"other.py": "x = 1\n"}, commit=True)
    project(repo, {"app.py": APP.replace("return 5", "return 6"), "new file.py": "y = 1\n"})
    places = {
        "old": "app.py:3",
        "edited": "app.py:23",
        "other": "other.py:1",
        "new": "new file.py:1",
        "lost": "gone.py:1",
    }
    result = await attack([FINDING | {"id": name, "citations": [place]} for name, place in places.items()], diff="main")

    assert [finding.id for finding in result.findings if finding.outcome == "skipped"] == ["old", "other"]


async def test_finders_have_disjoint_scopes_and_duplicates_merge(lab, attack, repo):
    project(repo, {f"part{n}.py": f"PART_{n} = 1\n" for n in range(5)} | {"blob.bin": b"\0\1", "old.txt": b"caf\xe9"})
    found = {key: FINDING[key] for key in ("kind", "claim", "citations")}
    reports = [
        found | {"severity": "med"},
        found | {"severity": "high", "claim": "An empty list divides by zero here."},
    ]
    lab.script = by_role(finder=in_turn(*({"findings": [report]} for report in reports)))
    result = await attack(None)

    assert [sum(f"PART_{n}" in call.text for call in lab.of("finder")) for n in range(5)] == [1] * 5
    assert [(f.reported_severity, f.outcome) for f in result.findings] == [("high", "survived")]


async def test_a_lost_finder_is_no_clean_hop(lab, attack, evidence):
    lab.script = by_role(finder=lambda call: Error(500, "down"))
    assert (await attack(None)).status == "failed"
    assert not (await gate("T", evidence_dir=evidence)).passed


@pytest.mark.parametrize("tool", ["ruff", "bandit"])
def test_real_sarif_goes_in_and_demoted_findings_come_out_suppressed(lab, council, command, repo, tool):
    project(repo, {"my jobs.py": "import os, subprocess\n\ndef go(c):\n    subprocess.call(c, shell=True)\n"})
    arguments = {"ruff": ["check", "--no-cache", "--output-format=sarif"], "bandit": ["-qr", ".", "-f", "sarif"]}[tool]
    log = lab.folder / "out.sarif"
    subprocess.run([sys.executable, "-m", tool, *arguments, "-o", log], cwd=repo, capture_output=True, check=False)
    lab.script = by_role(skeptic=REFUTED)
    ran = council(*command, log, "--format", "sarif")

    results = ran.json["runs"][0]["results"]
    assert (ran.code, len(results)) == (0, len(json.loads(log.read_text())["runs"][0]["results"]))
    assert {each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in results} == {"my%20jobs.py"}
    assert sum(bool(each["suppressions"]) for each in results) == len(lab.calls) / 3 > 0
    assert "shell=True" in lab.calls[0].text


def test_a_found_config_cannot_weaken_the_review(lab, council, command, repo, monkeypatch):
    monkeypatch.chdir(project(repo, {"council.toml": "[tiers]\nStandard = 1\n"}))
    assert council(*command, lab.write("f.json", [FINDING]), "--json").json["skeptics"] == 3


@pytest.mark.parametrize("max_hops", [3, 2])
async def test_a_fix_brings_in_a_defect_that_the_next_hop_finds(lab, attack, repo, evidence, max_hops):
    project(repo, commit=True)
    before = contents(repo)
    new = {
        "severity": "med",
        "kind": "bug",
        "claim": "It floors the mean.",
        "citations": [{"file": "app.py", "line": 3}],
    }
    lab.script = by_role(
        skeptic={"reason": "REASONING of a skeptic."},
        finder=lambda call: good(call, findings=[new] * ("//" in call.text)),
        writer=in_turn(edit("/ len(values)", "// (len(values) or 1)"), edit("//", "/")),
    )
    result = await attack(fix=True, max_hops=max_hops)

    assert [len(hop.survived) for hop in result.hops] == [1, 1, 0][:max_hops]
    assert (result.outcome, result.gate.passed) == ("clean" if max_hops == 3 else "unresolved", True)
    later = lab.of("finder", "skeptic")[3:]
    assert len(later) >= 4
    assert not any(words in call.text for call in later for words in ("REASONING", FINDING["claim"], "[open]"))
    assert (marker(evidence)["hop"], len(list((evidence / "T").glob("*-hop-*")))) == (max_hops, max_hops - 1)
    assert contents(repo) == before
    git(repo, "apply", input=result.patch.encode())
    assert "(len(values) or 1)" in (repo / "app.py").read_text()


async def test_a_survivor_that_is_only_argued_away_stays_unresolved(attack):
    result = await attack(fix=True, apply=True)
    assert (result.outcome, result.patch, len(result.hops)) == ("unresolved", "", 1)


@pytest.mark.parametrize(
    ("verdict", "outcome", "confidence"), [("UPHELD", "survived", "high"), ("REFUTED", "demoted", "medium")]
)
async def test_a_refuted_claim_lowers_a_councils_ceiling(lab, verdict, outcome, confidence):
    lab.script = by_role(claim_skeptic={"verdict": verdict})
    result = await run_council(DECISION, refute=True, config=lab.config())

    assert (result.claims[0].outcome, result.confidence) == (outcome, confidence)
    assert lab.of("chair")[0].model not in {call.model for call in lab.of("claim_skeptic")}
    assert (await verify_run(result.run_id)).ok


async def test_one_finders_like_reports_stay_apart(lab, attack):
    place = {"severity": "high", "kind": "bug", "citations": FINDING["citations"]}
    lab.script = by_role(
        finder={"findings": [place | {"claim": f"It divides by zero when {name} is 0."} for name in "bdd"]}
    )
    assert len((await attack(None)).findings) == 2


@pytest.mark.parametrize("apply", [True, False])
async def test_a_fix_counts_for_the_gate_only_once_it_is_applied(lab, attack, evidence, apply):
    lab.script = by_role(writer=edit("/ len(values)", "/ (len(values) or 1)"))
    assert (await attack(fix=True, apply=apply)).passed
    assert (await gate("T", evidence_dir=evidence, fail_on="high")).passed == apply


async def test_a_folder_of_the_users_own_is_left_alone(attack, evidence):
    project(evidence / "T", {"package.json": "{}"})
    with pytest.raises(InputError, match="is no evidence"):
        await attack()


async def test_an_old_run_cannot_replace_a_later_record(lab, attack, evidence):
    lab.script = lambda call: Error(500, "down")
    old = await attack()
    lab.script = lambda call: None
    later = await attack()
    with pytest.raises(InputError, match="has taken over task T"):
        await resume_run(old.run_id)
    assert marker(evidence)["run_id"] == later.run_id


async def test_odd_lines_reach_the_ledger_in_order_and_the_critic_sees_the_diff(lab, attack, repo):
    project(repo, {"other.py": "UNRELATED = 1\n"})
    places = [{"file": "app.py", "line": 3, "end_line": 2}, {"file": "app.py", "line": 10**20}]
    lab.script = by_role(writer=edit("return 5", "return 6"))
    result = await attack(
        [FINDING | {"id": str(n), "citations": [place]} for n, place in enumerate(places)], fix=True, bound=9
    )

    assert [(row.start_line, row.end_line) for row in result.revision.objections] == [(2, 3), (None, None)]
    assert ("-    return 5" in lab.of("critic")[0].text, "UNRELATED" in lab.of("critic")[0].text) == (True, False)
    assert "defect at all.\n- confidence" in lab.of("skeptic")[0].text


async def test_diff_follows_a_link(attack, repo):
    (repo / "alias.py").symlink_to("app.py")
    project(project(repo, commit=True), {"app.py": APP.replace("total /", "total //")})
    assert (await attack([FINDING | {"citations": ["alias.py:3"]}], diff="main")).findings[0].outcome == "survived"
