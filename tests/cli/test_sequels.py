"""Revisiting a decision, and following it up."""

import pytest

from tests.lab import priced
from tests.replies import DECISION, QUOTE, by_role

NEW = "A lock was added in March, and no row has been lost since."


@pytest.fixture
def first(lab, council):
    lab.script = by_role(chair={"decision_changers": ["A lock stops the loss.", "The load doubles.", "Costs rise."]})
    config = lab.config_file(models=priced())
    run_id = council("run", lab.write("d.json", DECISION), "--config", config, "--max-cost", 3, "--json").json["run_id"]
    (lab.folder / "new.txt").write_text(NEW)
    lab.calls.clear()
    return run_id


def test_a_revisit_is_blind_and_checks_the_old_conditions_by_quote(lab, council, first):
    said = [
        {
            "condition": 1,
            "reason": "It did.",
            "evidence_id": f"E{len(DECISION['evidence']) + 1}",
            "quote": "no row has been lost since",
            "met": True,
        },
        {"condition": 2, "reason": "So I hear.", "evidence_id": "E1", "quote": QUOTE, "met": True},
    ]
    lab.script = by_role(chair={"option": "keep-csv", "recommendation": "Stay."}, assessor={"assessments": said})
    result = council("revisit", first, "--evidence", f"measured:{lab.folder / 'new.txt'}", "--json").json

    assert [each["outcome"] for each in result["revisit"]["conditions"]] == ["met", "unproven", "not_assessed"]
    assert all(
        NEW in call.text and QUOTE in call.text and "Move the invoices to a" not in call.text for call in lab.calls
    )
    assert ["A lock stops the loss." in call.text for call in lab.calls] == [False] * 6 + [True]
    record = council("show", "last", "--format", "adr").out
    assert (f"supersedes: {first}" in record, "from postgres to keep-csv" in record) == (True, True)
    assert council("verify", "last").code == 0


@pytest.mark.slow
def test_both_keep_the_earlier_cap_and_a_revisit_needs_evidence(lab, council, first):
    assert "needs new evidence" in council("revisit", first).err
    assert (
        "It runs in standard mode" in council("revisit", first, "--evidence", lab.folder / "new.txt", "--dry-run").out
    )
    assert "cap of $3 " in council("follow-up", first, "How? " * 700_000).err


def test_a_follow_up_reads_the_answer_and_after_a_panel_the_scorecard(lab, council, first):
    result = council("follow-up", first, "How do we move?", "--json").json
    assert (QUOTE in lab.calls[0].text, "Move the invoices to a database." in lab.calls[0].text) == (True, True)
    assert "follow_up" in [each["code"] for each in result["disclosures"]]

    flags = ["--config", lab.config_file(), "--decision-domain", "design", "--consent-confirmed"]
    council("panel", lab.folder / "d.json", *flags)
    council("follow-up", "last", "What about durability?")
    assert all(words in lab.calls[-1].text for words in ("An earlier panel", "Running burden", "| "))


def test_our_own_record_is_not_run_again_with_its_verdict_in_view(lab, council, first):
    (record := lab.folder / "0001.md").write_text(council("show", first, "--format", "adr").out)
    ran = council("run", record, "--config", lab.config_file())
    assert (ran.code, f"council revisit {first}" in ran.err, lab.calls) == (2, True, [])


@pytest.mark.slow
def test_the_server_revisits_and_follows_up_under_the_earlier_cap(lab, serve):
    server = serve(models=priced())
    first = server.client.post("/api/runs", json={"decision": DECISION, "max_cost": 0.06}).json()["run_id"]
    server.ended(first)
    later = server.client.post(f"/api/runs/{first}/revisit", json={"evidence": [{"text": NEW, "label": "measured"}]})
    assert (server.ended(later.json()["run_id"])["follow_up_of"], len(lab.of("assessor"))) == (first, 1)
    asked = {"decision": {"question": "How? " * 20_000}, "follow_up_of": first}
    assert "cap of $0.06" in server.ended(server.client.post("/api/runs", json=asked).json()["run_id"])["error"]
