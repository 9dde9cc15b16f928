"""Checking a stored run offline: its hashes hold, and its prompts and result follow from its replies.

This detects edits and bugs. It is no signature: whoever can rewrite every hash can rewrite a reply.
"""

from collections.abc import Iterator
from typing import Any

from ...errors import CouncilError
from ...store import Journal, Key, StoredRun
from ...store.records import seal
from ...values import Value, digest, sha256
from ..events import Events
from ..protocol import Protocol
from ..results import WITHOUT_PROSE
from ..rounds.run import Run, StoppedError
from ..rounds.seat_runner import describe_place
from ..rounds.table import Table
from ..runner import stored_setup, table_of
from .freezing import chain

_MOST_DIFFERENCES = 5


class Verification(Value):
    run_id: str
    ok: bool
    replayed: bool
    """Whether the prompts and the result were checked as well as the hashes."""
    rounds: int
    calls: int
    problems: tuple[str, ...]
    notes: tuple[str, ...]


async def verify(stored: StoredRun, protocol: Protocol[Any, Any] | None) -> Verification:
    journal = Journal(stored.entries)
    problems, notes = journal_problems(stored), []
    replayed = protocol is not None and stored.spec.rules <= protocol.rules
    if protocol and replayed and not problems:
        found = await _replay_problems(stored, protocol)
        replayed, problems = found is not None, found or []
    elif replayed:
        notes.append("It was not replayed, since its record is not sound.")
        replayed = False
    if not (replayed or notes):
        rules = f"{stored.spec.protocol} rules, version {stored.spec.rules}"
        notes.append(f"The run was made under other rules ({rules}), so only its hashes were checked.")
    if stored.result is None or stored.result.get("status") == "failed":
        notes.append("The run has not reached a result. It was checked as far as it goes.")
    if stored.result is not None and not problems and stored.seal != seal(stored.spec, journal, stored.result):
        problems.append("result: it or the journal was changed after the run ended.")
    return Verification(
        run_id=stored.spec.run_id,
        ok=not problems,
        replayed=replayed,
        rounds=len(journal.of_kind("freeze")),
        calls=len(journal.of_kind("request")),
        problems=tuple(problems),
        notes=tuple(notes),
    )


def journal_problems(stored: StoredRun) -> list[str]:
    journal = Journal(stored.entries)
    problems = [f"{_place(entry.key, journal)} was changed." for entry in journal if not entry.is_intact]
    if digest(stored.setup) != stored.spec.setup:
        problems.append("setup: the stored config or prompt templates were changed.")
    try:
        return problems or [*_prompt_problems(journal), *_chain_problems(stored, journal)]
    except (KeyError, TypeError, ValueError) as error:
        return [f"journal: an entry is malformed ({error!r})."]


def _place(key: Key, journal: Journal) -> str:
    if key.kind == "text":
        users = [entry.key for entry in journal.of_kind("request") if key.round in str(entry.body.get("prompt"))]
        return f"{describe_place(users[0])}: the prompt" if users else f"prompt text {key.round[:12]}"
    if key.seat:
        return f"{describe_place(key)}: the {'reply' if key.kind == 'outcome' else key.kind}"
    return f"the {key.kind} {key.round or key.attempt}"


def _prompt_problems(journal: Journal) -> Iterator[str]:
    texts = {entry.key.round for entry in journal.of_kind("text") if sha256(entry.body["text"]) == entry.key.round}
    for entry in journal.of_kind("request"):
        if any(part not in texts for _, part in entry.body["prompt"]):
            yield f"{describe_place(entry.key)}: the prompt was changed or removed."


def _chain_problems(stored: StoredRun, journal: Journal) -> Iterator[str]:
    by_name = {str(entry.key): entry for entry in journal}
    previous, before = stored.spec.digest, "the run's packet, seed or rotation"
    for key in chain(journal):
        freeze = by_name[str(key)]
        if freeze.body["previous"] != previous:
            yield f"round {key.round}: {before} was changed or removed after this round was frozen."
        for name, frozen in freeze.body["entries"].items():
            if name not in by_name:
                yield f"round {key.round}: the entry {name} was removed."
            elif by_name[name].digest != frozen:
                yield f"{_place(by_name[name].key, journal)} was changed after the round was frozen."
        previous, before = freeze.digest, f"the round before it ({key.round})"


async def _replay_problems(stored: StoredRun, protocol: Protocol[Any, Any]) -> list[str] | None:
    """Returns None if the replay failed under newer rules and the flow never looked at the run's rules version."""
    try:
        table = table_of(stored.spec, stored_setup(stored.setup, stored.entries))
    except (CouncilError, KeyError, ValueError) as error:
        return [f"setup: it cannot be read ({error!r})."]
    problems = await _replay(stored, protocol, table)
    return None if problems and stored.spec.rules < protocol.rules and not table.rules_were_read else problems


async def _replay(stored: StoredRun, protocol: Protocol[Any, Any], table: Table) -> list[str]:
    spec, journal = stored.spec, Journal(stored.entries)
    finished = stored.result is not None and stored.result.get("status") != "failed"
    try:
        run = Run(spec, table, journal, Events(spec.run_id), protocol.asks_before)
        result = await protocol.play(run, protocol.brief.model_validate(spec.brief))
    except StoppedError:
        return ["journal: it ends before the stored result is reached."] if finished else []
    except CouncilError as error:
        return [str(error)]
    except (KeyError, TypeError, ValueError) as error:
        return [f"journal: it cannot be replayed ({error!r})."]
    if stored.result is None or not finished:
        return []
    frozen = {name for freeze in journal.of_kind("freeze") for name in freeze.body["entries"]}
    strays = [
        f"{describe_place(key)}: no rule asks for this call."
        for key in (entry.key for entry in journal.of_kind("request"))
        if key not in run.replayed and key.round not in run.retaken and str(key) in frozen
    ]
    differences = list(_differences(stored.result, result.model_dump(mode="json", context=WITHOUT_PROSE), "result"))
    return strays + [f"{path}: it does not follow from the stored replies." for path in differences[:_MOST_DIFFERENCES]]


def _differences(stored: Any, replayed: Any, path: str) -> Iterator[str]:
    """A field that a later version added is not in `stored`, and is no difference."""
    if isinstance(stored, dict) and isinstance(replayed, dict):
        for key, value in stored.items():
            yield from _differences(value, replayed.get(key), f"{path}.{key}")
    elif isinstance(stored, list) and isinstance(replayed, list) and len(stored) == len(replayed):
        for index, pair in enumerate(zip(stored, replayed, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif replayed not in (stored, WITHOUT_PROSE):
        yield path
