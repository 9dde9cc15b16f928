"""The blind review of a council whose seats the host runs itself. No model is called, no file touched."""

import json
import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, field_validator

from ...engine.prompts.blinding import letters, mentions
from ...engine.prompts.templates import Prompts
from ...errors import InputError
from ...formats.validation import validate
from ...values import Value, canon, digest, sha256
from .ballots import Aggregate, aggregate, ballot_fault

TOOL_VERSION = "1.0.0"
"""The version of this file format, not of the program."""

DEFAULT_CRITERIA = (
    "Correctness, and care with evidence",
    "Safety",
    "Fit to the goals",
    "Handling of trade-offs and doubt",
    "How actionable it is",
)


def _stripped(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


Text = Annotated[str, AfterValidator(_stripped)]


def _labels(count: int) -> list[str]:
    return [f"Response {letters(index)}" for index in range(count)]


def _require_distinct(members: Sequence[str]) -> None:
    if len(members) < 2:
        raise ValueError("a council needs two or more members")
    if repeated := [member for member, count in Counter(members).items() if count > 1]:
        raise ValueError(f"member {repeated[0]!r} appears more than once; give each its own id")


class Response(Value):
    member: Text
    content: Text


class Stage1(Value):
    """The members' opinions, as the host collected them."""

    question: Text
    criteria: tuple[Text, ...] = Field(default=DEFAULT_CRITERIA, min_length=1)
    responses: tuple[Response, ...]

    @field_validator("responses")
    @classmethod
    def _distinct_members(cls, responses: tuple[Response, ...]) -> tuple[Response, ...]:
        _require_distinct([response.member for response in responses])
        return responses


class LabelMap(Value):
    """Who wrote which response. Reviewers must not see it."""

    schema_version: Literal[1]
    tool_version: str
    run_id: Text
    question: str
    criteria: tuple[str, ...]
    seed: str | None
    shuffle_algorithm: Literal["sha256-sort-v1", "system-random"]
    input_digest: str
    packet_digest: str
    label_to_member: dict[str, Text]

    @field_validator("label_to_member")
    @classmethod
    def _in_label_order(cls, members: dict[str, str]) -> dict[str, str]:
        _require_distinct(list(members.values()))
        labels = _labels(len(members))
        if set(members) != set(labels):
            raise ValueError(f"the labels must run from {labels[0]} to {labels[-1]}")
        # A tool that sorts JSON keys puts AA before B.
        return {label: members[label] for label in labels}


class Mention(Value):
    place: str
    member: str


class ReviewPacket(Value):
    text: str
    label_map: LabelMap
    identity_mentions: tuple[Mention, ...]


class Rejection(Value):
    reviewer: str | None
    reason: str


class Tally(Aggregate):
    """The aggregate, with what was rejected and the digests of what was counted."""

    schema_version: Literal[1] = 1
    tool_version: str = TOOL_VERSION
    run_id: str
    total_ballots: int
    rejected_ballots: tuple[Rejection, ...]
    ballots_digest: str
    label_map_digest: str


class _BallotBox(Value):
    model_config = ConfigDict(extra="ignore")

    run_id: Text
    # A malformed ballot is rejected on its own, so its shape is checked later.
    ballots: tuple[Any, ...]


def build_review_packet(
    stage1: Stage1, *, seed: str | None = None, allow_identity_mentions: bool = False, where: str = "stage 1"
) -> ReviewPacket:
    """Shuffle and label the responses. The same input and seed give the same bytes."""
    found = _identity_mentions(stage1)
    if found and not allow_identity_mentions:
        places = "; ".join(f"{mention.place} names {mention.member!r}" for mention in found)
        raise InputError(
            f"{where}: a member's id would unblind the review ({places}). "
            "Reword the text, rename the member, or pass --allow-identity-mentions."
        )
    input_digest = digest(stage1.model_dump())
    run_id = sha256(TOOL_VERSION, input_digest, secrets.token_hex() if seed is None else seed)[:24]
    shuffled = shuffle(stage1.responses, seed)
    labelled = dict(zip(_labels(len(shuffled)), shuffled, strict=True))
    # The fences derive from the public run id, since the seed would reveal the order.
    text = Prompts.load().render(
        "review_packet.md",
        seed=run_id,
        run_id=run_id,
        question=stage1.question,
        criteria=stage1.criteria,
        responses={label: response.content for label, response in labelled.items()},
    )
    text = text.rstrip("\n") + "\n"
    label_map = LabelMap(
        schema_version=1,
        tool_version=TOOL_VERSION,
        run_id=run_id,
        question=stage1.question,
        criteria=stage1.criteria,
        seed=seed,
        shuffle_algorithm="system-random" if seed is None else "sha256-sort-v1",
        input_digest=input_digest,
        packet_digest=sha256(text),
        label_to_member={label: response.member for label, response in labelled.items()},
    )
    return ReviewPacket(text=text, label_map=label_map, identity_mentions=found)


def _identity_mentions(stage1: Stage1) -> tuple[Mention, ...]:
    texts = {"question": stage1.question}
    # The default criteria are the same in every run, so they give no member away.
    if stage1.criteria != DEFAULT_CRITERIA:
        texts |= {f"criteria[{index}]": text for index, text in enumerate(stage1.criteria)}
    texts |= {f"responses[{index}].content": each.content for index, each in enumerate(stage1.responses)}
    members = [response.member for response in stage1.responses]
    return tuple(
        Mention(place=place, member=member) for place, text in texts.items() for member in mentions(text, members)
    )


def shuffle(responses: Sequence[Response], seed: str | None) -> list[Response]:
    if seed is None:
        return secrets.SystemRandom().sample(responses, len(responses))
    by_hash = {sha256(seed, str(i), canon(each.model_dump())): each for i, each in enumerate(responses)}
    return [by_hash[key] for key in sorted(by_hash)]


def build_tally(ballots: object, label_map: LabelMap, *, min_valid: int = 2, where: str = "ballots") -> Tally:
    """Count `{run_id, ballots: [{reviewer, ranking}]}`, given as parsed JSON. No ballot is repaired."""
    if min_valid < 1:
        raise InputError(f"--min-valid is {min_valid}. It must be 1 or more.")
    box = validate(_BallotBox, ballots, where)
    if box.run_id != label_map.run_id:
        raise InputError(
            f"{where}: run_id is {box.run_id!r}, but the map is of run {label_map.run_id!r}. "
            "Use the map that was made with the packet that these reviewers read."
        )
    rankings, rejected = _check_ballots(box.ballots, list(label_map.label_to_member))
    if len(rankings) < min_valid:
        reasons = "".join(f" Rejected {each.reviewer!r}: {each.reason}." for each in rejected)
        raise InputError(
            f"{where}: {len(rankings)} of {len(box.ballots)} ballots are valid, short of {min_valid}."
            f"{reasons} Collect more ballots, or lower --min-valid."
        )
    return Tally(
        **dict(aggregate(rankings, label_map.label_to_member)),
        run_id=label_map.run_id,
        total_ballots=len(box.ballots),
        rejected_ballots=tuple(rejected),
        ballots_digest=digest(ballots),
        label_map_digest=digest(label_map.model_dump()),
    )


def _check_ballots(ballots: Sequence[object], labels: Sequence[str]) -> tuple[list[list[str]], list[Rejection]]:
    rankings: list[list[str]] = []
    rejected: list[Rejection] = []
    seen: set[str] = set()
    for index, ballot in enumerate(ballots):
        fields = ballot if isinstance(ballot, dict) else {}
        reviewer, ranking = fields.get("reviewer"), fields.get("ranking")
        if not isinstance(reviewer, str) or not reviewer.strip():
            rejected.append(Rejection(reviewer=None, reason=f"ballots[{index}] names no reviewer"))
            continue
        reviewer = reviewer.strip()
        if reviewer in seen:
            rejected.append(Rejection(reviewer=reviewer, reason="this reviewer has already cast a ballot"))
        elif not isinstance(ranking, list) or not all(isinstance(entry, str) for entry in ranking):
            rejected.append(Rejection(reviewer=reviewer, reason="the ranking is not a list of labels"))
        elif fault := ballot_fault(ranking, labels):
            rejected.append(Rejection(reviewer=reviewer, reason=fault))
        else:
            rankings.append(ranking)
        seen.add(reviewer)
    return rankings, rejected


def json_text(value: Value) -> str:
    """A map or a tally as its file holds it."""
    return json.dumps(value.model_dump(), indent=2, ensure_ascii=False) + "\n"
