"""What a user might have stored: finished and stopped runs of every protocol, with scripted replies.

It uses only the public API, so that any release can run it to write its fixture.
"""

from pathlib import Path

import orchestrator as council
from tests.lab import decisions
from tests.replies import DECISION, by_role, good, in_turn
from tests.trees import FINDING, edit, fail, objection, project

POOL = ["scripted/alpha", "scripted/beta"]
OWN_PROMPT = "Vote as you see fit."

# By name: the decisions, and the options of `run_batch`.
BATCHES = {
    "councils": (decisions(2), {"refute": True, "tier": "XS"}),
    "polls": ([each | {"expected": "postgres"} for each in decisions(2)], {"protocol": "poll"}),
    "panels": (decisions(1), {"protocol": "panel", "decision_domain": "design", "consent_confirmed": True}),
    "stopped": (decisions(5)[2:], {"mode": "lightweight", "concurrency": 1}),
}


def with_own_prompt(folder: Path, text: str = OWN_PROMPT):
    (folder / "prompts").mkdir(exist_ok=True)
    (folder / "prompts/voter.md.jinja").write_text(text)
    return {"protocol": "poll", "config": {"prompts": folder / "prompts"}}


def no_credit(call):
    return council.ProviderError("credit", "none is left")


async def fill(folder):
    def given(models=POOL, **scripts):
        provider = council.ScriptedProvider(by_role(**scripts))
        return {"store": folder / "council.db", "models": models, "providers": {"scripted": provider}}

    repo, mend = project(folder / "repo"), edit("/ len(values)", "/ (len(values) or 1)")
    looking = in_turn({"lookups": [{"kind": "guess"}]}, {"lookups": [{"kind": "read", "path": "app.py"}]})
    cited = [("E1", "the **CSV** file lost 3 rows"), ("question", "Which store should the"), ("E1", "lost")]
    loosely = {
        "recommendation": "As Claude, I weigh the operational trade-offs.\n\n```py\nx = 1\n```",
        "decisive_evidence": [
            {"claim": "It is so.", "evidence_id": name, "evidence_label": "measured", "quote": quote}
            for name, quote in cited
        ],
    }
    unfounded = [{"claim": "Lua is atomic.", "evidence_id": None, "quote": None, "holds": False}]
    open_question = {"question": "How should billing store invoices?", "evidence": DECISION["evidence"]}

    await council.run_council(DECISION, refute=True, **given())
    await council.run_council(DECISION, **given(member=loosely, chair={"checked_claims": unfounded}))
    await council.run_council(DECISION, **given(member=in_turn({"option": None}, {"confidence": "total"})))
    await council.run_council(DECISION, **given(["scripted/tiny-135m"]))
    await council.run_council(open_question, **given([f"scripted/m{n}" for n in range(5)]))
    await council.run_council(DECISION, if_warranted=True, **given(triage={"unresolved": False}))
    await council.run_council(DECISION, **given(chair=no_credit))
    await council.run_council(open_question, **given(member=loosely, reviewer=no_credit))
    for consent in (True, False):
        await council.run_panel(
            DECISION, decision_domain="design", consent_confirmed=consent, **given(examiner={"grade": "material"})
        )
    await council.run_panel(DECISION, decision_domain="design", consent_confirmed=True, **given(arbiter=no_credit))
    await council.refute(
        [FINDING], task="T", repo=repo, evidence_dir=folder, fix=True, **given(skeptic=looking, writer=mend)
    )
    found = {"findings": [{key: value for key, value in FINDING.items() if key != "id"} | {"severity": "med"}]}
    await council.refute(task="U", repo=repo, evidence_dir=folder, **given(finder=found))
    await council.revise(repo, goal="Handle an empty list.", **given(critic=in_turn(fail(objection(3))), writer=mend))
    await council.ledger_record(
        "by-hand", {"node": "n", "role": "critic", **fail(objection(3))}, store=folder / "council.db"
    )

    def until_the_second(call):
        return no_credit(call) if "service 3" in call.text else good(call)

    await council.run_batch(decisions(3), **with_own_prompt(folder), **given())
    for name, (listed, options) in BATCHES.items():
        scripts = {"chair": until_the_second} if name == "stopped" else {}
        await council.run_batch(listed, **options, **given(**scripts))
