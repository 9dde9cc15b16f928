"""Councils on our examples, with the replies that a capable model wrote for each seat in a fresh context."""

import json
import re
from pathlib import Path

import pytest

from orchestrator import ScriptedProvider, render, run_council
from tests.lab import ROOT
from tests.replies import role_of

SEATS = {"alder": "member-1", "birch": "member-2", "cedar": "member-3", "damson": "reviewer-1", "elm": "reviewer-2"}


@pytest.mark.parametrize(
    ("name", "path", "quotes"),
    [
        ("rate-limiter", "open/rate-limiter.yaml", 17),
        ("column-migration", "open/column-migration.yaml", 17),
        ("incident-note", "open/incident-note.yaml", 25),
        ("job-queue", "job-queue/decision.yaml", 24),
        ("api-versioning", "api-versioning.md", 28),
    ],
)
async def test_every_honest_quote_verifies_and_the_code_comes_out_whole(name, path, quotes):
    replies = json.loads((Path(__file__).parent / f"model_written/{name}.json").read_text())
    script = ScriptedProvider(lambda call: replies["chair-1" if role_of(call) == "chair" else SEATS[call.model]])
    models = [f"x/{model}" for model in SEATS]
    result = await run_council(ROOT / "examples" / path, models=models, providers={"x": script}, seed="1", rotation=0)

    cited = [*(each for opinion in result.opinions for each in opinion.decisive_evidence), *result.claims]
    assert [each.verified for each in cited if each.quote] == [True] * quotes
    assert (result.status, len(script.requests)) == ("complete", 6)
    assert "[withheld]" not in "".join(re.findall(r"(?s)<quoted-\w+>.*?</quoted", script.requests[-1].text))
    for code in re.findall(r"(?ms)^```\w*\n(.*?)^```", result.recommendation):
        assert code in render(result, "md")
