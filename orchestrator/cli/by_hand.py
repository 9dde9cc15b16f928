"""`prepare`, `aggregate` and `self-test`, for hosts that run a council's seats themselves."""

import json
from pathlib import Path
from typing import Annotated

import typer

Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]


def prepare(
    stage1: Annotated[Path, typer.Option("--input", help="JSON: the question and the members' responses.")],
    packet: Annotated[Path, typer.Option("--packet", help="Where to write what the reviewers read.")],
    label_map: Annotated[Path, typer.Option("--map", help="Where to write who wrote what. Keep it private.")],
    seed: Annotated[str | None, typer.Option("--seed", help="Makes the shuffle repeatable.")] = None,
    allow_identity_mentions: Annotated[
        bool, typer.Option("--allow-identity-mentions", help="Accept text that holds a member's id.")
    ] = False,
    force: Force = False,
) -> None:
    """Shuffle and label opinions that you collected, for blind review. Calls no model."""
    from ..protocols.council import by_hand_files

    review = by_hand_files.prepare(
        stage1,
        packet=packet,
        label_map=label_map,
        seed=seed,
        allow_identity_mentions=allow_identity_mentions,
        force=force,
    )
    _print(
        {
            "run_id": review.label_map.run_id,
            "packet": str(packet),
            "map": str(label_map),
            "labels": list(review.label_map.label_to_member),
            "packet_digest": review.label_map.packet_digest,
            "identity_mentions": [mention.model_dump() for mention in review.identity_mentions],
        }
    )


def aggregate(
    ballots: Annotated[Path, typer.Option("--ballots", help="JSON: the run id and each reviewer's ranking.")],
    label_map: Annotated[Path, typer.Option("--map", help="The map that `prepare` wrote.")],
    output: Annotated[Path | None, typer.Option("--output", help="Also write the result here.")] = None,
    min_valid: Annotated[int, typer.Option("--min-valid", help="The fewest valid ballots to accept.")] = 2,
    force: Force = False,
) -> None:
    """Check and count the ballots of a blind review. Calls no model."""
    from ..protocols.council import by_hand_files

    tally = by_hand_files.aggregate(ballots, label_map=label_map, output=output, min_valid=min_valid, force=force)
    _print(tally.model_dump())


def self_test() -> None:
    """Run `prepare` and `aggregate` in a temporary folder, and check the results."""
    from ..protocols.council import by_hand_files

    checks = by_hand_files.self_test()
    passed = all(checks.values())
    _print({"passed": passed, "checks": checks})
    if not passed:
        raise typer.Exit(1)


def _print(summary: object) -> None:
    # ASCII escapes keep control characters in a name away from the terminal.
    print(json.dumps(summary, indent=2))
