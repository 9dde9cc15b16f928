"""Each row of the council's fallback table."""

import pytest

from orchestrator import run_council
from tests.lab import codes
from tests.loopback import Error
from tests.replies import DECISION, by_role

DOWN = Error(500, "It is down.")


def only(*models):
    return lambda call: None if call.model in models else DOWN


@pytest.mark.parametrize(
    ("scripts", "mode", "confidence", "opinions", "ballots", "code"),
    [
        ({"member": only("alpha-1", "beta-1")}, "standard", "medium", 2, 2, "lost_seat"),
        ({"member": only("alpha-1")}, "solo", "low", 1, None, "no_council"),
        ({"member": only()}, "solo", "low", 0, None, "no_council"),
        ({"reviewer": only("alpha-1", "gamma-1")}, "standard", "high", 3, 2, "lost_seat"),
        ({"reviewer": only()}, "standard", "medium", 3, None, "no_aggregate"),
    ],
)
async def test_fallback(lab, scripts, mode, confidence, opinions, ballots, code):
    lab.script = by_role(**scripts)
    result = await run_council(DECISION, config=lab.config(), substitute=False)

    assert (result.status, result.mode, result.confidence, len(result.opinions)) == (
        "degraded",
        mode,
        confidence,
        opinions,
    )
    assert (result.aggregate and result.aggregate.valid_ballots) == ballots
    assert code in codes(result)
    assert "substituted" not in codes(result)


async def test_one_ballot_even_after_one_more_reviewer_is_lightweight(lab):
    replies = iter([None])
    lab.script = by_role(reviewer=lambda call: next(replies, "No ballot."))
    result = await run_council(DECISION, config=lab.config())

    assert (result.status, result.mode, result.confidence) == ("degraded", "lightweight", "medium")
    assert [seat.seat for seat in result.seats if seat.role == "reviewer"][-1] == "reviewer-3"
    assert result.aggregate.valid_ballots == 1


async def test_a_seat_is_corrected_once_and_substituted_once(lab):
    lab.script = by_role(member=lambda call: "No JSON." if "is evidence coherence" in call.text else None)
    result = await run_council(DECISION, config=lab.config())

    models = [call.model for call in lab.of("member") if "is evidence coherence" in call.text]
    assert (models[:2], len(models), len(set(models))) == (["alpha-1"] * 2, 4, 2)
    assert result.seats[0].outcome == "lost"


def test_strict_exits_1_when_degraded_and_a_failure_exits_3_with_the_resume_command(council, lab, tmp_path):
    given = [lab.write("d.json", DECISION), "--config", lab.config_file(store="my runs.db")]
    assert council("run", *given, "--strict").code == 0

    lab.script = only("alpha-1", "beta-1")
    assert (council("run", *given).code, council("run", *given, "--strict").code) == (0, 1)

    lab.script = by_role(chair=only())
    failed = council("run", *given, "--store", tmp_path / "my runs.db", "--json")
    assert failed.code == 3
    assert f"council resume {failed.json['run_id']} --store '{tmp_path}/my runs.db'" in failed.err
    assert "It is down" in failed.err
