import json

import pytest

from orchestrator import InputError
from orchestrator.protocols.refutation.findings import as_findings, read_findings
from tests.trees import FINDING


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.json", json.dumps({"findings": [FINDING]})),
        ("f.jsonl", f"\n{json.dumps(FINDING | {'tool_extra': 1})}\n\n"),
        ("f.yaml", f"- {{ID: F1, Severity: HIGH, kind: bug, claim: {FINDING['claim']}, file: app.py, line: 3}}"),
        (
            "f.txt",
            f"findings:\n- {{id: F1, severity: high, kind: bug, claim: {FINDING['claim']}, citations: app.py:3}}",
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_format_gives_the_same_finding(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding)
    assert read_findings(tmp_path / name) == as_findings([FINDING], "")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([FINDING, FINDING], "finding 2: the id 'F1' is also that of x, finding 1"),
        ([FINDING | {"severity": "grave"}], r"finding 1 \(F1\): severity"),
        ([{"severity": "low", "claim": "x", "citation": []}], "Did you mean 'citations'"),
        ({"runs": [{"tool": {"driver": {"name": "t"}}, "results": [{}]}]}, r"runs\[0\].results\[0\]"),
        ({"runs": [{"tool": {"driver": {"name": "t"}}}]}, "did not finish"),
        ("text", "expected a list"),
    ],
)
def test_a_malformed_entry_is_named(data, words):
    with pytest.raises(InputError, match=words):
        as_findings(data, "x")


def sarif(*results):
    rules = [{"id": "scored", "properties": {"security-severity": "9.1"}}]
    listed = [{"ruleId": "r", "message": {"text": "m"}} | each for each in results]
    return as_findings({"runs": [{"tool": {"driver": {"name": "t", "rules": rules}}, "results": listed}]}, "x")


def test_sarif_severities():
    levels = [{"level": level} for level in ("error", "warning", "note")]
    found = sarif(*levels, {}, {"ruleId": "scored", "level": "note"}, {"properties": {"security-severity": 3}})
    assert [finding.severity for finding in found] == ["high", "med", "low", "med", "critical", "low"]
    assert len({finding.id for finding in found}) == 6


def test_a_fingerprint_keeps_the_id_when_the_line_moves():
    def at(line, **more):
        place = {"physicalLocation": {"artifactLocation": {"uri": "a.py"}, "region": {"startLine": line}}}
        return sarif({"locations": [place], **more})[0].id

    assert at(1, partialFingerprints={"h": "x"}) == at(9, partialFingerprints={"h": "x"})
    assert at(1) == at(1) != at(9)
