"""Parts of the council that a researcher can switch off."""

from collections.abc import Collection

from ...engine.results import Disclosure
from .ballots import Aggregate
from .replies import ChairReply
from .result import Opinion

MEANING = {
    "no_review": "No seat reviews the opinions.",
    "no_blinding": "Reviewers and the chair see each opinion's model and lens.",
    "no_lenses": "Members get no lens.",
    "fixed_order": "Every seat reads the opinions in the members' order.",
    "no_chair": "The top-ranked opinion is the answer.",
}


def disclosure(ablations: Collection[str]) -> Disclosure | None:
    said = " ".join(f"--{name.replace('_', '-')}: {MEANING[name]}" for name in ablations)
    return Disclosure(code="ablation", message=f"This is no full council. {said}") if said else None


def in_place_of_a_chair(opinions: Collection[Opinion], ranked: Aggregate) -> ChairReply:
    """The top-ranked opinion. A tie goes to the first label, which is a draw by lot unless the order is fixed."""
    label = min(standing.label for standing in ranked.ranking if standing.place == 1)
    top = next(opinion for opinion in opinions if opinion.label == label)
    same = {"option", "recommendation", "answer", "decision_changers", "confidence", "confidence_basis"}
    return ChairReply(
        **top.model_dump(include=same), dissent=top.risks_and_dissent, checked_claims=(), unresolved_disagreements=()
    )
