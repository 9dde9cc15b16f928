"""What a user does after an upgrade. It runs in a process of its own, so that the package can be an edited copy."""

import asyncio
import json
import sys
from pathlib import Path

import orchestrator as council
from tests.compatibility.history import BATCHES, POOL, with_own_prompt
from tests.lab import decisions
from tests.replies import good


async def go_on(folder):
    script = council.ScriptedProvider(good)
    given = {"providers": {"scripted": script}}
    seen = {"package": council.__file__, "batches": {}, "resumed": {}}

    async def verified():
        checks = [await council.verify_run(run.run_id) for run in await council.list_runs()]
        return [len(checks), [[check.problems, check.notes] for check in checks if not (check.ok and check.replayed)]]

    async def batch(name, listed, options):
        script.requests.clear()
        result = await council.run_batch(listed, models=POOL, **options, **given)
        said = "stored_prompts" in [disclosure.code for disclosure in result.disclosures]
        is_new = any("mood" in request.text for request in script.requests)
        seen["batches"][name] = [result.status, len(script.requests), said, is_new]

    seen["before"] = await verified()
    known = len(await council.list_batches())
    for name, (listed, options) in BATCHES.items():
        await batch(name, listed, options)
    await batch("own prompt", decisions(3), with_own_prompt(folder))
    seen["new batches"] = len(await council.list_batches()) - known
    await batch("more samples", BATCHES["polls"][0], {"protocol": "poll", "samples": 2})
    await batch("edited prompt", decisions(3), with_own_prompt(folder, "Vote with care."))
    await batch("fresh", BATCHES["councils"][0], BATCHES["councils"][1] | {"fresh": True})
    await batch("after fresh", *BATCHES["councils"])
    for run in await council.list_runs():
        if run.status in ("failed", "awaiting_consent"):
            script.requests.clear()
            result = await council.resume_run(run.run_id, consent_confirmed=True, **given)
            seen["resumed"][run.run_id] = [result.status, [request.role for request in script.requests]]
    return seen | {"after": await verified()}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(go_on(Path(sys.argv[1])))))
