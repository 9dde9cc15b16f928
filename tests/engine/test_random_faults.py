"""Seeded runs with random faults. What each result says is held against what the provider saw."""

import json
import random
from collections import Counter
from contextlib import aclosing

import pytest

from orchestrator import Decision, ProviderError, Reply, ScriptedProvider, Tokens, build_packet
from orchestrator.engine.audit.verification import verify
from orchestrator.engine.calls.adapters import Adapters
from orchestrator.engine.prompts.templates import Prompts
from orchestrator.engine.runner import Runner
from orchestrator.engine.setup import Setup
from orchestrator.protocols.council.protocol import COUNCIL
from orchestrator.protocols.council.result import CouncilBrief
from orchestrator.protocols.debate import DEBATE, DebateBrief
from orchestrator.protocols.mixture import MIXTURE, MixtureBrief
from orchestrator.protocols.panel.protocol import PANEL
from orchestrator.protocols.panel.result import PanelBrief
from orchestrator.settings import load_config
from orchestrator.store import Store
from tests.lab import codes, priced, said, store_path
from tests.replies import DECISION, good

MODELS = ["one/alpha", "two/beta", "one/gamma", "two/delta"]
ERRORS = ["transient"] * 6 + ["busy", "rate_limit", "timeout", "rejected", "too_long", "no_model", "auth", "credit"]
LEVELS = ["low", "medium", "high"]


class Weather:
    """A provider's behaviour in one run, and its own record of what it did."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rates = {}
        self.calm = False
        self.valid = []
        self.calls = 0
        self.usd = 0

    def __call__(self, request):
        self.calls += 1
        pick = self.random
        rate = max(
            self.rates.setdefault(key, pick.choice([0, 0, 0, 0.3, 0.7, 1])) for key in (request.model, request.role)
        )
        faulty = not self.calm and pick.random() < rate
        if faulty and pick.random() < 0.5:
            return ProviderError(pick.choice(ERRORS), "scripted fault")
        reply = self.sound(request)
        if "confidence" in reply:
            reply["confidence"] = pick.choice(LEVELS)
        if "option" in reply:
            reply["option"] = pick.choice(["postgres", "postgres", "keep-csv", "none", "unknown"])
        if "answer" in reply:
            reply["answer"] = pick.choice(["postgres", "postgres", "keep-csv", "none"])
        text, stop = json.dumps(reply), "complete"
        if faulty:
            text, stop = pick.choice(
                [("", stop), ("Prose.", stop), (text[:-5], stop), (text, "truncated"), (text, "refused")]
            )
        else:
            self.valid.append((request.role, request.model, reply))
        tokens = Tokens(input=len(request.text) // 4, output=pick.randint(1, request.max_output_tokens))
        self.usd += (tokens.input + 10 * tokens.output) / 1e6
        return Reply(text, stop, tokens)

    def sound(self, request):
        return good(request)

    def replies(self, role):
        return [reply for played, _, reply in self.valid if played == role]


def check_any(result, weather):
    answered = [seat for seat in result.seats if seat.outcome in ("answered", "substituted")]
    assert sorted((s.role, s.model[4:]) for s in answered) == sorted((role, model) for role, model, _ in weather.valid)
    assert (result.usage.calls, result.usage.cost_usd) == (weather.calls, pytest.approx(weather.usd))
    for seat in result.seats:
        assert (seat.model != seat.planned_model) == (seat.outcome == "substituted") or seat not in answered
        for outcome, code in [("lost", "lost_seat"), ("substituted", "substituted")]:
            assert (f"{seat.seat} ({seat.round})" in said(result, code)) == (seat.outcome == outcome)
    if result.status != "failed":
        reduced = any(seat.outcome != "answered" for seat in result.seats) or "cap fits" in said(result, "lightweight")
        assert result.status == ("degraded" if reduced else "complete")


def check_council(result, weather):
    members, ballots, chairs = (weather.replies(role) for role in ("member", "reviewer", "chair"))
    assert (result.status == "failed") == (not chairs) == (result.recommendation is None)
    if not chairs:
        return
    by_budget = "cap fits" in said(result, "lightweight")
    mode = "solo" if len(members) < 2 else "lightweight" if len(ballots) == 1 or by_budget else "standard"
    assert (result.mode, len(result.opinions), len(result.reviews)) == (mode, len(members), len(ballots))
    assert {"solo": "no_council", "lightweight": "lightweight", "standard": "scripted"}[mode] in codes(result)
    ceiling = "high" if (mode, len(members), bool(ballots)) == ("standard", 3, True) else "medium"
    if mode == "solo" or chairs[0]["option"] == "unknown":
        ceiling = "low"
    assert result.confidence == min(ceiling, chairs[0]["confidence"], key=LEVELS.index)


def check_panel(result, weather):
    votes = Counter(reply["option"].replace("none", "keep-csv") for reply in weather.replies("advocate"))
    if result.status == "failed":
        assert result.confidence is None
        return
    (option, most), *others = votes.most_common()
    tie = bool(others) and others[0][1] == most
    assert votes.total() >= 2
    assert (result.option, result.converged) == (None if tie else option, most)
    all_examined = len(weather.replies("examiner")) == votes.total()
    assert result.confidence == ("LOW" if tie or most < 2 else "HIGH" if most >= 3 and all_examined else "MEDIUM")


def check_debate(result, weather):
    if result.status != "failed":
        votes = Counter(vote.choice for vote in result.votes).most_common()
        assert len(result.votes) == len(weather.replies("solver")) >= 2
        assert result.option == (None if votes[1:] and votes[1][1] == votes[0][1] else votes[0][0])
        assert result.stable or result.rounds == 2


def check_mixture(result, weather):
    if result.status != "failed":
        assert result.option == weather.replies("aggregator")[-1]["answer"].replace("none", "keep-csv")
        assert len(result.proposals) == len(weather.valid) - 1


CASES = {
    "debate": (DEBATE, lambda packet: DebateBrief(packet=packet), check_debate),
    "mixture": (MIXTURE, lambda packet: MixtureBrief(packet=packet), check_mixture),
    "council": (COUNCIL, lambda packet: CouncilBrief(packet=packet), check_council),
    "panel": (PANEL, lambda p: PanelBrief(packet=p, decision_domain="design", consent_confirmed=True), check_panel),
}


async def storm(store, name, seed):
    protocol, brief, check = CASES[name]
    weather = Weather(seed)
    pool = MODELS[: weather.random.randint(1, 4)]
    cap = weather.random.choice([None, None, None, 0.03, 0.07, 0.1])
    given = {"pool": pool, "models": priced(pool, max_output_tokens=1000), "retry": {"initial_wait": 0, "attempts": 2}}
    config = load_config({"config": given, "max_cost": cap, "substitute": weather.random.random() < 0.8})
    setup = Setup(config, Prompts.load(protocols=[protocol]))
    async with aclosing(Adapters(config, dict.fromkeys(["one", "two"], ScriptedProvider(weather)))) as adapters:
        result = await Runner(setup, store, adapters).start(
            protocol, brief(build_packet(Decision(**DECISION))), title=""
        )
        statuses = [result.status]
        assert cap is None or weather.usd <= cap
        for last in (False, True):
            check_any(result, weather)
            check(result, weather)
            stored = await store.load(result.run_id)
            assert (await verify(stored, protocol)).problems == ()
            if result.status != "failed":
                return statuses
            assert not last, "a resume in calm weather must complete the run"
            weather.calm = True
            uncapped = setup.amended(config.model_copy(update={"max_cost": None}))
            result = await Runner(uncapped, store, adapters).resume(protocol, result.run_id, {})
    return statuses


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("debate", 0),
        *(pytest.param(name, 0, marks=pytest.mark.slow) for name in CASES if name != "debate"),
        *(pytest.param("council", n, marks=pytest.mark.slow) for n in range(100, 500, 100)),
    ],
)
async def test_a_hundred_runs_with_random_faults(name, first):
    seen = set()
    async with Store.open(str(store_path())) as store:
        for seed in range(first, first + 100):
            try:
                seen.update(await storm(store, name, seed))
            except AssertionError as error:
                error.add_note(f"seed {seed}")
                raise

    assert seen == {"complete", "degraded", "failed"}
