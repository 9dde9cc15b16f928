"""Polling first, and convening a council only where the vote is unsure."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace

from ..engine.money.estimates import Estimate
from ..engine.results import Disclosure, Usage
from ..protocols.poll import rules
from ..protocols.poll.result import PollResult
from ..protocols.poll.rules import Weights
from ..store.batches import Batch, Item
from .lines import line
from .plan import PanelSetup
from .result import Escalation
from .review import Line

COLUMNS = ("answer", "probability", "tied", ("votes", "{model}: {choice}"), "escalated", "confidence", "recommendation")


async def pooled(batch: Batch, weights: Weights | None, samples: int) -> AsyncIterator[Line]:
    """One line for each decision and panel whose samples are all in, with their votes weighed together."""
    group: list[Item] = []
    async for item in batch.items(results=True, protocol="poll"):
        group = [*group, item] if item.sample else [item]
        if len(group) == samples and all(each.result for each in group):
            yield _pooled(group, weights)


def _pooled(group: Sequence[Item], weights: Weights | None) -> Line:
    polls = [PollResult.model_validate(item.result) for item in group]
    worst = max(polls, key=lambda poll: ("complete", "degraded", "failed").index(poll.status))
    whole = {
        "votes": (votes := tuple(vote for poll in polls for vote in poll.votes)),
        "usage": sum((poll.usage for poll in polls), Usage()),
        "seats": tuple(seat for poll in polls for seat in poll.seats),
        "disclosures": tuple(dict.fromkeys(each for poll in polls for each in poll.disclosures)),
    }
    count = {}
    if worst.status != "failed" and worst.not_asked is None:  # One that stopped early has counted all its samples.
        count = rules.weighed(votes, [each.id for each in worst.options], weights) if weights else rules.counted(votes)
        count = rules.as_answer(count, has_options=bool(worst.options))
    return line(replace(group[0], sample=0), worst.model_copy(update=whole | count).model_dump(mode="json"))


def is_unsure(poll: Line, below: float) -> bool:
    return poll["status"] != "failed" and (not (poll["option"] or poll["answer"]) or poll["probability"] < below)


async def lines(batch: Batch, weights: Weights | None, samples: int, below: float) -> AsyncIterator[Line]:
    """The council's result where one was held, with the poll's vote and cost added. Both come in the input's order."""
    councils = batch.items(results=True, protocol="council")
    council = await anext(councils, None)
    async for poll in pooled(batch, weights, samples):
        if council and (council.decision_id, council.panel) == (poll["decision_id"], poll["panel"]):
            if council.result:
                usage = Usage(**poll["usage"]) + Usage(**council.result["usage"])
                vote = {
                    name: poll[name]
                    for name in ("run_id", "option", "tied", "probability", "votes", "usage", "seats", "not_asked")
                }
                yield line(council, council.result) | {"escalated": True, "poll": vote, "usage": usage.model_dump()}
            council = await anext(councils, None)
        elif not is_unsure(poll, below):
            yield poll | {"escalated": False}


def caveats(weights: Weights, panels: Sequence[PanelSetup], samples: int) -> Iterator[Disclosure]:
    """Warn if this poll has fewer models or samples than the weights were learned on."""
    fewest = min(len(set(panel.setup.config.pool)) for panel in panels)
    if fewest < len(weights.weights) or samples < weights.samples:
        message = (
            f"The weights were learned on {len(weights.weights)} models with --samples {weights.samples}, and this "
            f"poll has {fewest} with --samples {samples}. Its probabilities are not calibrated, and tend to be too low."
        )
        yield Disclosure(code="other_weights", message=message)


async def usage_by_protocol(batch: Batch) -> dict[str, Usage]:
    usage = {"poll": Usage(), "council": Usage()}
    async for item in batch.items(results=True):
        usage[item.protocol] += Usage(**item.result["usage"]) if item.result else Usage()
    return usage


async def savings(batch: Batch, below: float, decisions: int, for_all: Estimate) -> Escalation:
    usage, held = await usage_by_protocol(batch), len([item.run_id async for item in batch.items(protocol="council")])
    polls, councils = usage["poll"], usage["council"]
    calls, cost = for_all.calls, for_all.cost_usd
    if held:
        calls, cost = (
            round(councils.calls * decisions / held),
            councils.cost_usd and councils.cost_usd * decisions / held,
        )
    paid = (polls + councils).cost_usd
    return Escalation(
        below=below,
        decisions=decisions,
        escalated=held,
        poll_cost_usd=polls.cost_usd,
        council_cost_usd=councils.cost_usd,
        saved_calls=calls - polls.calls - councils.calls,
        saved_usd=None if cost is None or paid is None else round(cost - paid, 6),
        basis="measured" if held else "estimated",
    )
