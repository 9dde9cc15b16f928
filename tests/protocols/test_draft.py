import pytest

from orchestrator import build_packet, read_decision
from tests.replies import by_role

RECORD = "Facing high postage costs, we decided for email and neglected post. Some mail lands in spam: #1 'complaint'."
DRAFTED = {
    "question": "How: should invoices go out?",
    "options": [
        {"description": "Post", "status_quo": True, "chosen": False},
        {"description": "Email", "status_quo": False, "chosen": True},
    ],
    "quotes": [
        {"quote": quote, "label": "measured", "about": 2}
        for quote in ("lands in spam: #1 'complaint'", "Stamps cost ten euros", "costs, we decided for email and")
    ],
    "outcome_quote": "we decided for email",
}


@pytest.fixture
def draft(lab, council, tmp_path):
    def run(*flags, **changes):
        lab.script = by_role(drafter=DRAFTED | changes)
        (tmp_path / "y.rst").write_text(RECORD)
        return council("draft", tmp_path / "y.rst", "--config", lab.config_file(), *flags)

    return run


def test_a_draft_is_a_decision_with_checked_quotes_and_no_outcome(lab, draft, council, tmp_path):
    ran = draft()
    (tmp_path / "d.yaml").write_text(ran.out)
    decision = read_decision(tmp_path / "d.yaml")
    assert (ran.code, len(lab.calls), decision.question) == (0, 1, DRAFTED["question"])
    assert ([each.id for each in decision.options], decision.expected) == (["email", "post"], "email")
    assert [each.text for each in decision.evidence] == ["About “Email”: lands in spam: #1 'complaint'"]
    assert "decided" not in build_packet(decision).model_dump_json()
    assert "not in the document were left out: 1" in ran.err
    assert "state the outcome" in ran.err
    assert council("verify", "last").code == 0


def test_an_outcome_needs_a_verified_quote(draft):
    result = draft("--json", outcome_quote="we all prefer email").json
    assert "expected" not in result["decision"]
    assert "no_outcome" in [each["code"] for each in result["disclosures"]]


def test_no_file_is_replaced_and_that_is_known_before_paying(lab, draft, tmp_path):
    assert draft("--out", tmp_path / "d.yaml").code == 0
    again = draft("--out", tmp_path / "d.yaml")
    assert (again.code, len(lab.calls), read_decision(tmp_path / "d.yaml").expected) == (2, 1, "email")
    planned = draft("--dry-run", "--json")
    assert (planned.err, planned.json["estimate"]["calls"], len(lab.calls)) == ("", 1, 1)


def test_one_option_is_no_choice(draft):
    assert draft(options=DRAFTED["options"][:1]).code == 3
