"""What the stored runs have cost."""

from collections import defaultdict
from datetime import date, datetime
from typing import Literal, Unpack

from ..engine.money.bills import bills, usage
from ..engine.results import Usage
from ..errors import InputError
from ..settings import Settings
from ..store import batches
from ..values import Value
from .stored import open_store

By = Literal["model", "day", "protocol", "batch"]
NO_BATCH = "(no batch)"


class Spending(Value):
    by: By
    since: date | None
    groups: dict[str, Usage]
    total: Usage


async def cost(*, by: By = "model", since: date | str | None = None, **settings: Unpack[Settings]) -> Spending:
    """The usage of every stored call, also of runs that did not end. Days are local, and each call counts once."""
    try:
        first = date.fromisoformat(since.strip().replace("/", "-")) if isinstance(since, str) else since
    except ValueError:
        raise InputError(f"--since {since}: write the date with its year first, such as 2026-03-31.") from None
    groups: defaultdict[str, Usage] = defaultdict(Usage)
    async with open_store(settings) as store:
        batch_of = await batches.first_of_each_run(store) if by == "batch" else {}
        async for info, journal in store.calls():
            own = defaultdict(list)
            for sent, got in (bill for calls in bills(journal).values() for bill in calls):
                day = datetime.fromtimestamp(sent.get("at") or info.created_at.timestamp()).astimezone().date()
                names = {"model": sent["model"], "day": str(day), "protocol": info.protocol}
                if first is None or day >= first:
                    own[names.get(by) or batch_of.get(info.run_id, NO_BATCH)].append((sent, got))
            for name, calls in own.items():
                groups[name] += usage(calls)
    return Spending(by=by, since=first, groups=dict(sorted(groups.items())), total=sum(groups.values(), Usage()))
