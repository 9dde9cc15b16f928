"""Accuracy against cost: which entries are worth their price."""

from .result import Comparison, Entry


def with_frontier(made: Comparison) -> Comparison:
    def standing(entry: Entry) -> tuple[float, float]:
        return round(entry.accuracy, 9), -round(made.price_of(entry), 9)

    def is_beaten(entry: Entry) -> bool:
        own = standing(entry)
        return any(other != own and other[0] >= own[0] and other[1] >= own[1] for other in map(standing, made.entries))

    def described(entry: Entry) -> str:
        price = f"${entry.cost_usd:.2g}" if made.is_priced else f"{entry.calls:.2g} call{'s' * (entry.calls != 1)}"
        return f"{entry.name} ({entry.accuracy:.1%}, for {price} an answer)"

    best = max(made.entries, key=standing)
    gaps = {name: gap for gap in made.differences if best.name in (gap.a, gap.b) for name in (gap.a, gap.b)}
    cheaper = [each for each in made.entries if made.price_of(each) < made.price_of(best) and each.name in gaps]
    close = min((each for each in cheaper if not gaps[each.name].is_clear), key=made.price_of, default=None)
    headline = f"The most accurate is {described(best)}"
    if close:
        gap = gaps[close.name]
        headline += f", but these {gap.decisions:,} decisions cannot tell it from {described(close)}."
        headline += f" About {gap.needed:,} would, if the gap is real." if gap.needed else ""
    elif cheaper:
        headline += ", and it is clearly ahead of all that costs less."
    else:
        headline += ", and nothing that it was compared with costs less."
    entries = tuple(each.model_copy(update={"on_frontier": not is_beaten(each)}) for each in made.entries)
    return made.model_copy(update={"entries": entries, "headline": headline})
