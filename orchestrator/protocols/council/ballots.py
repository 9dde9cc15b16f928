"""Check ballots and count them. The live and the hand-run council share this code."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from ...values import Value

METHOD = "mean rank, then median rank, then more first places"

_LABEL = re.compile(r"(?:response\s+)?([a-z]+)")


class Standing(Value):
    """How one opinion fared. Rank 1 is the best."""

    label: str
    member: str | None = None
    average_rank: float
    median_rank: float
    first_place_votes: int
    last_place_votes: int
    ballots_count: int
    place: int
    tied_with: tuple[str, ...]


class Aggregate(Value):
    """The valid ballots as one ranking, best first."""

    method: str
    valid_ballots: int
    ties: tuple[tuple[str, ...], ...]
    ranking: tuple[Standing, ...]


def read_label(text: str) -> str:
    """The full label that `b` or `response B` means. Other text comes back stripped."""
    text = text.strip()
    match = _LABEL.fullmatch(text.lower())
    return f"Response {match[1].upper()}" if match else text


def ballot_fault(ranking: Sequence[str], labels: Sequence[str]) -> str | None:
    """Why the ranking does not hold each label exactly once, or None if it does."""
    counts = Counter(read_label(entry) for entry in ranking)
    known = set(labels)
    faults = {
        "missing": [label for label in labels if label not in counts],
        "repeated": [label for label in labels if counts[label] > 1],
        "unknown": [repr(entry) for entry in dict.fromkeys(ranking) if read_label(entry) not in known],
    }
    return "; ".join(f"{kind}: {', '.join(found)}" for kind, found in faults.items() if found) or None


def aggregate(rankings: Sequence[Sequence[str]], members: Mapping[str, str]) -> Aggregate:
    """Count valid ballots. `members` maps label to member; tied labels keep its order."""
    ranks = _ranks_by_label(rankings, list(members))
    groups: dict[tuple[float, float, int], list[str]] = {}
    for label, given in ranks.items():
        score = (round(fmean(given), 4), float(median(given)), -given.count(1))
        groups.setdefault(score, []).append(label)

    standings: list[Standing] = []
    for (average_rank, median_rank, _), group in sorted(groups.items()):
        place = len(standings) + 1
        standings.extend(
            Standing(
                label=label,
                member=members[label],
                average_rank=average_rank,
                median_rank=median_rank,
                first_place_votes=ranks[label].count(1),
                last_place_votes=ranks[label].count(len(members)),
                ballots_count=len(rankings),
                place=place,
                tied_with=tuple(other for other in group if other != label),
            )
            for label in group
        )
    ties = [tuple(group) for _, group in sorted(groups.items()) if len(group) > 1]
    return Aggregate(method=METHOD, valid_ballots=len(rankings), ties=tuple(ties), ranking=tuple(standings))


def _ranks_by_label(rankings: Sequence[Sequence[str]], labels: Sequence[str]) -> dict[str, list[int]]:
    if not rankings:
        raise ValueError("There is no ballot to count.")
    ranks: dict[str, list[int]] = {label: [] for label in labels}
    for ranking in rankings:
        if fault := ballot_fault(ranking, labels):
            raise ValueError(f"Only valid ballots can be counted ({fault}).")
        for rank, entry in enumerate(ranking, start=1):
            ranks[read_label(entry)].append(rank)
    return ranks
