"""The rival methods, and the parts of the council that can be switched off."""

import pytest

from orchestrator import InputError, convene, render, resume_run, verify_run
from tests.lab import codes, priced, said
from tests.loopback import Error
from tests.replies import DECISION, by_role, good, labels_in

OPEN = {"question": "What is six times seven?"}


def saying(*rounds):
    """Each round's answers, by model."""

    def script(call):
        earlier = call.text.split("# Your last answer")[1:]
        turn = int(earlier[0].split("Turn ")[1][0]) + 1 if earlier else 0
        answer = rounds[turn][["alpha-1", "beta-1", "gamma-1"].index(call.model)]
        return good(call, reasoning=f"Turn {turn}. As Claude, I trust {call.model}.", answer=answer)

    return script


async def test_a_debate_is_blind_reports_who_changed_and_stops_when_stable(lab):
    lab.script = saying(["42", "41", "40"], ["42.0", "$42", "40"], ["42", "42", "40"])
    result = await convene("debate", OPEN, rounds=5, config=lab.config())

    assert (result.answer, result.rounds, result.stable, len(lab.calls)) == ("42", 2, True, 9)
    assert [(each.model, each.before, each.after) for each in result.changes] == [("lab/beta-1", "41", "42")]
    others = [call.text.partition("# The others' last answers")[2] for call in lab.calls[3:]]
    assert all(text.count("## Answer") == 2 and "-1" not in text.replace("quoted-1", "") for text in others)
    assert ("from 41 to 42" in render(result), (await verify_run(result.run_id)).ok) == (True, True)


async def test_members_who_agree_at_once_hold_no_debate(lab):
    result = await convene("debate", DECISION, config=lab.config())
    assert (result.option, result.rounds, len(lab.calls)) == ("keep-csv", 0, 3)


async def test_each_layer_of_a_mixture_reads_the_last(lab):
    lab.script = by_role(solver={"reasoning": "First layer."}, aggregator={"response": "A later layer."})
    result = await convene("mixture", OPEN, config=lab.config())

    assert (result.answer, result.recommendation, len(result.proposals)) == ("42", "A later layer.", 6)
    read = [(call.text.count("First layer."), call.text.count("A later layer.")) for call in lab.calls]
    assert read == [(0, 0)] * 3 + [(3, 0)] * 3 + [(0, 3)]


@pytest.mark.parametrize("protocol", ["debate", "mixture"])
async def test_a_cap_stops_them_and_a_resume_pays_only_for_the_rest(lab, protocol):
    lab.script = saying(["1", "2", "3"], ["1", "1", "1"]) if protocol == "debate" else lab.script
    config = lab.config(models=priced(max_output_tokens=300))
    stopped = await convene(protocol, OPEN, config=config, max_tokens=7000)
    paid = len(lab.calls)
    result = await resume_run(stopped.run_id, max_tokens=10**6)

    assert (stopped.status, 0 < paid < len(lab.calls), result.status) == ("failed", True, "complete")
    assert (len(lab.calls), (await verify_run(result.run_id)).ok) == ({"debate": 6, "mixture": 7}[protocol], True)


async def test_an_open_poll_groups_equal_answers(lab):
    lab.script = saying(["The Nile.", "**nile**", "Amazon"])
    result = await convene("poll", OPEN, config=lab.config())
    assert (result.answer, result.option, round(result.probability, 2)) == ("nile", None, 0.67)


async def test_only_an_open_council_is_asked_for_a_short_answer(lab):
    lab.script = by_role(chair={"answer": "42"})
    assert (await convene("council", OPEN, config=lab.config())).answer == "42"
    await convene("council", DECISION, config=lab.config())
    assert ["answer" in call.schema["properties"] for call in lab.of("chair")] == [True, False]


@pytest.mark.parametrize("name", ["no_review", "no_blinding", "no_lenses", "fixed_order", "no_chair", None])
async def test_an_ablation_changes_its_own_part_and_is_disclosed(lab, name):
    lab.script = by_role(member=lambda call: good(call, recommendation=f"Plan {call.model[0]}."))
    result = await convene(
        "council", DECISION, config=lab.config(), seed="7", rotation=0, **({name: True} if name else {})
    )
    later, order = lab.of("reviewer", "chair"), [opinion.seat[-1] for opinion in result.opinions]

    assert (result.status, "ablation" in codes(result)) == ("complete", bool(name))
    assert not name or name.replace("_", "-") in said(result, "ablation")
    assert (len(lab.of("reviewer")), len(lab.of("chair"))) == (2 * (name != "no_review"), name != "no_chair")
    assert {"lab/beta-1" in call.text for call in later} == {name == "no_blinding"}
    assert {"Your lens is" in call.text for call in lab.of("member")} == {name != "no_lenses"}
    assert (order == ["1", "2", "3"] and len({tuple(labels_in(call)) for call in later}) == 1) is (
        name == "fixed_order"
    )
    assert (result.recommendation == result.opinions[0].recommendation) is (name == "no_chair")
    assert (await verify_run(result.run_id)).ok


async def test_without_a_ranking_a_chair_is_needed_after_all(lab):
    with pytest.raises(InputError, match="needs the reviews"):
        await convene("council", DECISION, config=lab.config(), no_chair=True, no_review=True)
    lab.script = by_role(reviewer=lambda call: Error(400, "No."))
    result = await convene("council", DECISION, config=lab.config(), no_chair=True)
    assert (result.status, "no_aggregate" in codes(result), len(lab.of("chair"))) == ("degraded", True, 1)
