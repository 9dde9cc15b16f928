"""The hand-run council's steps, from files to files."""

import hashlib
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from ...errors import InputError
from ...formats.documents import read_json
from ...formats.text import read_text
from ...formats.validation import validate
from ...formats.writing import Output, write_files
from .by_hand import LabelMap, ReviewPacket, Stage1, Tally, build_review_packet, build_tally, json_text


def prepare(
    stage1: Path,
    *,
    packet: Path,
    label_map: Path,
    seed: str | None = None,
    allow_identity_mentions: bool = False,
    force: bool = False,
) -> ReviewPacket:
    """Write the review packet and its private map, together or not at all."""
    try:
        (seed or "").encode()
    except UnicodeEncodeError:
        raise InputError("--seed is not valid UTF-8. Give it as plain text.") from None
    review = build_review_packet(
        validate(Stage1, read_json(stage1), str(stage1)),
        seed=seed,
        allow_identity_mentions=allow_identity_mentions,
        where=str(stage1),
    )
    outputs = [
        Output(path=label_map, text=json_text(review.label_map), private=True),
        Output(path=packet, text=review.text),
    ]
    write_files(outputs, force=force, inputs=[stage1])
    return review


def aggregate(
    ballots: Path, *, label_map: Path, output: Path | None = None, min_valid: int = 2, force: bool = False
) -> Tally:
    """Count the ballots, and write the tally if an output is named."""
    tally = build_tally(
        read_json(ballots),
        validate(LabelMap, read_json(label_map), str(label_map)),
        min_valid=min_valid,
        where=str(ballots),
    )
    if output is not None:
        # It names the member behind each label, so it is as private as the map.
        file = Output(path=output, text=json_text(tally), private=True)
        write_files([file], force=force, inputs=[ballots, label_map])
    return tally


def self_test() -> dict[str, bool]:
    """Run both steps in a temporary folder, and say whether each check held."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        try:
            return _check_prepare(folder) | _check_aggregate(folder)
        except InputError as error:
            return {f"both steps run: {error}": False}


def _check_prepare(folder: Path) -> dict[str, bool]:
    stage1, packet, label_map = folder / "stage1.json", folder / "packet.md", folder / "map.json"
    opinions = {"seat-1": "Keep the scan.", "seat-2": "Add an index.", "seat-3": "Sort and bisect."}
    responses = [{"member": member, "content": content} for member, content in opinions.items()]
    stage1.write_text(json.dumps({"question": "Which change?", "responses": responses}))

    first = prepare(stage1, packet=packet, label_map=label_map, seed="self-test")
    again = prepare(stage1, packet=packet, label_map=label_map, seed="self-test", force=True)
    text = read_text(packet)
    return {
        "the packet holds every response": all(content in text for content in opinions.values()),
        "the packet names no member": not any(member in text for member in opinions),
        "the map holds the packet's digest": (
            again.label_map.packet_digest == hashlib.sha256(packet.read_bytes()).hexdigest()
        ),
        "the same seed gives the same files": first == again,
        **({"the map is private": label_map.stat().st_mode & 0o077 == 0} if os.name == "posix" else {}),
    }


def _check_aggregate(folder: Path) -> dict[str, bool]:
    ballots, label_map, output = folder / "ballots.json", folder / "map.json", folder / "aggregate.json"
    known = validate(LabelMap, read_json(label_map), str(label_map))
    rankings = {"r1": ["B", "A", "C"], "r2": ["b", "Response C", "a"], "r3": ["A", "A", "B"]}
    cast = [{"reviewer": reviewer, "ranking": ranking} for reviewer, ranking in rankings.items()]
    ballots.write_text(json.dumps({"run_id": known.run_id, "ballots": cast}))

    aggregate(ballots, label_map=label_map, output=output)
    tally = validate(Tally, read_json(output), str(output))
    return {
        "the winner is traced to its member": tally.ranking[0].member == known.label_to_member["Response B"],
        "a tie shares its place": [standing.place for standing in tally.ranking] == [1, 2, 2],
        "a faulty ballot is rejected": [each.reviewer for each in tally.rejected_ballots] == ["r3"],
    }
