import json

import pytest

MARKER = {"task": "a/b", "threshold": "high", "skeptics": 3, "findings": ["F1"], "run_id": "now"}


def envelope(agent, verdict="UPHELD", severity="high", **more):
    findings = [{"id": "F1", "severity": severity}] if severity else []
    refutations = [{"target": "F1", "verdict": verdict}]
    return {"agent": agent, "role": "skeptic", "taskId": "a/b", "findings": findings, "refutations": refutations} | more


def three(**more):
    return [envelope(agent, **more) for agent in "xyz"]


@pytest.fixture
def check(council, tmp_path):
    def run(marker, envelopes, *flags):
        (tmp_path / "a_b").mkdir(exist_ok=True)
        files = {f"{n}.json": each for n, each in enumerate(envelopes)}
        for name, data in (files | ({} if marker is None else {"refutation-required.json": MARKER | marker})).items():
            (tmp_path / "a_b" / name).write_text(data if isinstance(data, str) else json.dumps(data))
        return council("gate", "--task", "a/b", "--evidence-dir", tmp_path, *flags)

    return run


@pytest.mark.parametrize(
    ("marker", "envelopes", "code"),
    [
        ({}, three(), 0),
        ({}, [*three()[:2], envelope("z", "REFUTED")], 0),
        ({}, [*three()[:2], envelope("z", "REFUTED"), envelope("w", "REFUTED")], 1),
        ({}, [envelope("x")] * 3, 1),
        ({}, [*three()[:2], envelope("z", taskId="a_b")], 1),
        ({}, [*three()[:2], envelope("z", run_id="earlier")], 1),
        ({}, [*three()[:2], envelope("z", role="self-probe")], 1),
        ({"findings": []}, three(), 1),
        ({"findings": []}, three(severity="medium"), 1),
        ({"findings": []}, three(severity=None), 1),
        ({"findings": [], "degraded": True}, three(), 1),
        ({"findings": []}, three(severity="low"), 0),
        ({"findings": []}, three()[:2], 0),
        ({"findings": []}, three(verdict="REFUTED"), 0),
        ({"degraded": True}, three()[:1], 0),
        ({"degraded": True}, three(verdict="REFUTED"), 1),
        ({"task": "other"}, three(), 1),
        ({"skeptics": 0}, [], 2),
        ({}, ["{broken"], 2),
        (None, three(), 0),
    ],
)
def test_the_gate(check, marker, envelopes, code):
    assert check(marker, envelopes).code == code


def test_its_flags(check):
    assert check(None, [], "--require-marker").code == 1
    advised = check({}, [], "--advisory")
    assert (advised.code, "WARNING" in advised.out) == (0, True)
    assert "DEGRADED" in check({"degraded": True}, []).out
    assert check({"degraded": True}, [], "--fail-on", "high").code == 1
    assert [check({}, three(severity="med"), "--fail-on", floor).code for floor in ("high", "medium", "x")] == [0, 1, 2]
