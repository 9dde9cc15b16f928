"""The council's rules, end to end on scripted replies."""

import pytest

from orchestrator import InputError, ScriptedProvider, render, run_council
from orchestrator.decisions.packet import LISTS
from orchestrator.engine.replies import citations
from tests.lab import codes, said
from tests.replies import ANSWER, DECISION, QUOTE, by_role, good, labels_in

POOL = ["scripted/alpha", "scripted/beta", "scripted/gamma"]


async def convene(decision=DECISION, *, models=POOL, options=None, **scripts):
    provider = ScriptedProvider(by_role(**scripts))
    result = await run_council(decision, models=models, providers={"scripted": provider}, **options or {})
    return result, provider.requests


def claim(**changes):
    return {
        "checked_claims": [{"claim": "Rows are lost.", "evidence_id": "E1", "quote": QUOTE, "holds": True} | changes]
    }


@pytest.mark.parametrize(
    ("chair", "level", "reason"),
    [
        ({}, "high", "No rule lowers it"),
        ({"confidence": "LOW"}, "low", "The chair said low"),
        ({"option": "unknown"}, "low", "decisive evidence is missing"),
        ({"unresolved_disagreements": [{"point": "Load", "could_change_option": True}]}, "medium", "unresolved"),
        ({"unresolved_disagreements": [{"point": "Load", "could_change_option": False}]}, "high", "No rule"),
        (claim(holds=False), "medium", "no claim that holds"),
        (claim(quote="the CSV file lost 300 rows"), "medium", "no claim that holds"),
        (claim(evidence_id="E2", quote="simple to back up"), "medium", "no claim that holds"),
        (claim(evidence_id=None, quote=None), "medium", "no claim that holds"),
        (claim(holds=False) | {"confidence": "low"}, "low", "The chair said low"),
    ],
)
async def test_confidence_is_the_chairs_lowered_to_the_ceiling(chair, level, reason):
    result, _ = await convene(chair=chair)

    assert result.confidence == level
    assert reason in " ".join(result.confidence_reasons)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"evidence_id": "E9"}, "no item with that id"),
        ({"quote": "the CSV file lost nothing"}, "not in that text"),
        ({"quote": "CSV"}, "too short"),
        ({"evidence_label": "formal"}, "labels that item measured"),
    ],
)
async def test_a_failed_citation_is_marked_for_reviewers_and_chair_and_voids_nothing(changes, problem):
    citation = {"claim": "Lost.", "evidence_id": "E1", "evidence_label": "measured", "quote": QUOTE} | changes
    result, requests = await convene(member={"decisive_evidence": [citation]})

    assert (result.status, len(result.opinions)) == ("complete", 3)
    assert problem in result.opinions[0].decisive_evidence[0].problem
    assert all("unverified: " in request.text and problem in request.text for request in requests[3:])


async def test_the_context_and_options_can_be_cited():
    citations = [
        {"claim": "A file.", "evidence_id": "context", "evidence_label": "unknown", "quote": "appends invoices to"},
        {"claim": "A move.", "evidence_id": "POSTGRES", "evidence_label": "Unknown", "quote": "Move to PostgreSQL"},
    ]
    result, _ = await convene(member={"decisive_evidence": citations})

    assert [citation.verified for citation in result.opinions[0].decisive_evidence] == [True, True]


async def test_none_means_the_status_quo_and_every_member_who_chose_otherwise_is_listed():
    result, _ = await convene(chair={"option": "none", "dissent": []})

    assert result.option == "keep-csv"
    assert [(d.source, d.option) for d in result.dissent] == [(f"member-{n}", "postgres") for n in (1, 2, 3)]
    assert result.departs_from_ranking
    assert "Response A chose postgres" in said(result, "chair_departs")


async def test_opposite_ballots_are_reported_as_a_tie():
    def reviewer(call):
        return good(call, ranking=["a", "b", "c"] if labels_in(call)[0] == "Response A" else ["C", "B", "A"])

    result, requests = await convene(reviewer=reviewer)

    assert [standing.place for standing in result.aggregate.ranking] == [1, 1, 3]
    assert "tied with Response C" in requests[-1].text


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"ranking": ["A", "A", "B"]}, "repeated: Response A"),
        ({"ranking": ["A", "B"]}, "missing: Response C"),
        ({"ranking": ["A", "B", "E1"]}, "is not one of"),
        ({"evaluations": []}, "one evaluation for each label"),
    ],
)
async def test_a_bad_ballot_is_never_edited_and_is_asked_for_once_more(fault, told):
    result, requests = await convene(reviewer=lambda call: good(call, **({} if told in call.text else fault)))

    assert [request.role for request in requests].count("reviewer") == 4
    assert (result.status, result.aggregate.valid_ballots) == ("complete", 2)


async def test_an_open_question_has_no_option():
    result, _ = await convene({"question": "How should we page people at night?"})

    assert (result.status, result.option, result.confidence) == ("complete", None, "medium")


async def test_lightweight_mode_is_four_calls_disclosed_and_at_most_medium():
    result, requests = await convene(options={"mode": "lightweight"})

    assert [request.model for request in requests] == ["alpha", "beta", "gamma", "gamma"]
    assert (result.mode, result.status, result.confidence) == ("lightweight", "complete", "medium")
    assert codes(result) == ["scripted", "lightweight"]


async def test_reviewers_and_chair_come_from_models_that_wrote_no_opinion():
    result, _ = await convene(models=[*POOL, "scripted/delta", "scripted/omega", "scripted/sigma"])

    assert len({seat.model for seat in result.seats}) == 6
    assert "self_review" not in codes(result)


async def test_one_family_and_self_review_are_disclosed_told_to_the_chair_and_set_no_ceiling():
    result, requests = await convene(models=["scripted/claude-a", "scripted/anthropic/claude-b"])

    assert "independent perspectives of one model family" in said(result, "single_family")
    assert "self_review" in codes(result)
    assert "one model family" in requests[-1].text
    assert result.confidence == "high"


async def test_more_members_need_more_lenses():
    with pytest.raises(InputError, match="4 members need 4 distinct lenses"):
        await convene(options={"config": {"members": 4}})


@pytest.mark.parametrize("condition", ["consequential", "unresolved", "evidence_sufficient"])
async def test_if_warranted_declines_by_the_table_or_by_one_triage_call(condition):
    facts = {"consequential": True, "unresolved": True, "evidence_sufficient": True, condition: False}
    by_table, no_calls = await convene(DECISION | {"activation": facts}, options={"if_warranted": True})
    by_call, one_call = await convene(options={"if_warranted": True}, triage=facts | {"to_collect": ["A load test."]})
    asked_for, _ = await convene(DECISION | {"activation": facts})

    assert (by_table.status, len(no_calls), by_call.status, len(one_call)) == ("declined", 0, "declined", 1)
    assert [unmet.condition for unmet in by_table.unmet_conditions + by_call.unmet_conditions] == [condition] * 2
    assert by_call.to_collect == ("A load test.",)
    assert asked_for.status == "complete"


async def test_a_warranted_council_goes_on():
    result, requests = await convene(options={"if_warranted": True})

    assert (result.status, len(requests)) == ("complete", 7)


async def test_a_packet_too_large_for_a_model_is_refused_before_any_call():
    provider = ScriptedProvider(good)
    config = {"pool": POOL, "models": {POOL[1]: {"context_window": 8000}}}
    with pytest.raises(InputError, match="scripted/beta reads 8,000"):
        await run_council(DECISION | {"context": "word " * 9000}, config=config, providers={"scripted": provider})

    assert provider.requests == []


async def test_a_users_prompt_overrides_ours(tmp_path):
    (tmp_path / "member.md.jinja").write_text("Our own words on {{ lens.name }}.")
    _, requests = await convene(options={"config": {"prompts": tmp_path}})

    assert "Our own words on evidence coherence." in requests[0].text


async def test_a_small_model_gets_a_grammar_of_real_quotes_and_the_report_is_no_advice():
    def spare(call):
        return {name: value for name, value in good(call).items() if name in call.schema["properties"]}

    result, requests = await convene(models=["scripted/tiny-360m"], member=spare, reviewer=spare, chair=spare)

    citations = requests[0].schema["properties"]["decisive_evidence"]["prefixItems"][0]["anyOf"]
    assert citations[0]["properties"]["quote"] == {"enum": ["With 30 writers the CSV file lost 3 rows."]}
    assert len(requests[3].schema["properties"]["ranking"]["enum"]) == 6
    assert (result.status, len(requests)) == ("complete", 6)
    assert "is no advice" in said(result, "small_model")


def citing(*cited):
    listed = [{"claim": "So.", "evidence_id": name, "evidence_label": label, "quote": q} for name, label, q in cited]
    return {"decisive_evidence": listed}


async def test_every_part_of_the_packet_can_be_cited_and_a_users_own_id_wins():
    lists = {name: [f"A line of {name}."] for name in LISTS}
    own = {"id": "Guardrails", "label": "contract", "text": "The user's own item."}
    cited = [(name, "unknown", f"line of {name}") for name in LISTS if name != "guardrails"]
    cited += [("question", None, "Which store should"), ("guardrails", "contract", "user's own item")]
    cited += [
        ("packet.guardrails", "unknown", "line of guardrails"),
        ('Option "postgres"', "unknown", "Move to PostgreSQL"),
    ]
    result, requests = await convene(DECISION | lists | {"evidence": [own]}, member=citing(*cited))

    assert [each.problem for each in result.opinions[0].decisive_evidence] == [None] * len(cited)
    assert all(f'(id "{name}")' in requests[0].text for name, label, _ in cited[:-1] if label != "contract")


async def test_each_text_is_prepared_once(monkeypatch):
    prepared, real = [], citations.Quotable
    monkeypatch.setattr(citations, "Quotable", lambda text: prepared.append(text) or real(text))
    await convene(member=citing(*[("E1", "measured", QUOTE)] * 10))

    assert len(prepared) == 1


@pytest.mark.parametrize(
    ("changes", "shown", "level"),
    [
        ({"basis": "supported"}, "Supported:", "high"),
        ({"basis": "contradicted", "holds": False}, "Contradicted:", "medium"),
        ({"basis": "general_knowledge"}, "General knowledge:", "medium"),
        ({"basis": "not_in_packet", "holds": False}, "Not in the packet:", "medium"),
        ({"evidence_id": None, "quote": None, "holds": False}, "Not in the packet:", "medium"),
    ],
)
async def test_a_claim_is_shown_by_its_basis(changes, shown, level):
    result, _ = await convene(chair=claim(**changes))

    assert (f"**{shown}** Rows are lost." in render(result), result.confidence) == (True, level)


@pytest.mark.parametrize(("count", "chair", "disclosed"), [(5, None, False), (5, "scripted/m0", True), (3, None, True)])
async def test_a_chair_whose_model_wrote_an_opinion_is_told_and_disclosed(count, chair, disclosed):
    pool = [f"scripted/m{n}" for n in range(count)]
    result, requests = await convene(models=pool, options={"chair": chair, "rotation": 0})

    assert (result.seats[-1].model in {opinion.model for opinion in result.opinions}) == disclosed
    assert ("The chair's model" in said(result, "self_review")) == disclosed
    assert ("came from the same model as you" in requests[-1].text) == disclosed


async def test_the_schema_allows_a_null_option_only_for_an_open_question():
    for decision, allowed in ((DECISION, False), ({"question": "How?"}, True)):
        _, requests = await convene(decision)
        assert {"null" in str(requests[n].schema["properties"]["option"]) for n in (0, -1)} == {allowed}


async def test_an_open_question_gets_its_own_lenses_and_a_whole_answer():
    compared = {
        "agreements": ["Use Redis."],
        "conflicts": ["The window."],
        "seen_by_one": ["Skew."],
        "not_covered": ["Cost."],
    }
    result, requests = await convene({"question": "How?"}, member={"recommendation": ANSWER}, chair=compared)

    assert "the rival approach" in {opinion.lens for opinion in result.opinions}
    assert [request.text.count(ANSWER) for request in requests] == [0, 0, 0, 3, 3, 3]
    assert not any("The rubric" in request.text for request in requests)
    parts = [
        "## Answer",
        "Agreed:** Use Redis.",
        "In conflict:**",
        "Only one saw:** Skew.",
        "None covered:**",
        "## Cost",
    ]
    assert sorted(parts, key=render(result).index) == parts

    result, requests = await convene({"question": "How?"}, options={"preset": "architecture"})
    assert ("lifetime ownership" in {each.lens for each in result.opinions}, "The rubric" in requests[3].text) == (
        True,
        True,
    )
