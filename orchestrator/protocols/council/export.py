"""A live council as the files of a hand-run one, so that `prepare` and `aggregate` can repeat its count."""

import json

from ...decisions import Packet
from ...engine.rounds.table import Table
from . import by_hand, rules, seats
from .result import CouncilResult


def hand_run_files(table: Table, packet: Packet, result: CouncilResult) -> dict[str, str]:
    if len(result.opinions) < rules.QUORUM or {"fixed_order", "no_blinding"} & {*result.ablations}:
        return {}
    stage1 = by_hand.Stage1(
        question=packet.question,
        criteria=packet.rubric or by_hand.DEFAULT_CRITERIA,
        responses=tuple(seats.as_hand_run(table, packet, result.opinions)),
    )
    review = by_hand.build_review_packet(stage1, seed=table.seed, allow_identity_mentions=True)
    files = {
        "stage1.json": by_hand.json_text(stage1),
        "review-packet.md": review.text,
        "label-map.json": by_hand.json_text(review.label_map),
    }
    if result.reviews:
        cast = [{"reviewer": each.seat, "ranking": list(each.ranking)} for each in result.reviews]
        ballots = {"run_id": review.label_map.run_id, "ballots": cast}
        files["ballots.json"] = json.dumps(ballots, indent=2) + "\n"
        files["aggregate.json"] = by_hand.json_text(by_hand.build_tally(ballots, review.label_map, min_valid=1))
    return files
