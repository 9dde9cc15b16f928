"""A decision as it was written: the packet's content, and what seats must never see."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, PrivateAttr, model_validator

from ..formats.text import MAX_BYTES
from . import ids
from .fields import AnyCaseLabel, Flag, Id, Lines, Text, Verbatim, Written, as_list
from .packet import CONTEXT, NONE, UNKNOWN, Option

MAX_OPTIONS = 200
MAX_EVIDENCE = 5_000
TOO_LARGE = "the decision with its evidence is over the limit of 10 MB. Keep the parts that bear on it."


class Activation(Written):
    """The three facts that decide whether a council is warranted."""

    consequential: Flag
    unresolved: Flag
    evidence_sufficient: Flag


class WrittenOption(Written):
    shorthand: ClassVar[str] = "description"

    id: Id = ""
    description: Text = ""
    status_quo: Flag = False
    label: AnyCaseLabel = "unknown"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.id and not self.description:
            raise ValueError("the option is empty. Give it an id or a description.")
        return self


class WrittenEvidence(Written):
    shorthand: ClassVar[str] = "text"

    id: Id = ""
    text: Verbatim = ""
    file: Text | None = None
    label: AnyCaseLabel = "unknown"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.text.strip()) == bool(self.file):
            raise ValueError("an evidence item needs either text or file. Give exactly one of them.")
        return self


class WrittenSource(Written):
    shorthand: ClassVar[str] = "path"

    id: Id = ""
    path: Text
    label: AnyCaseLabel = "unknown"


def _at_most(limit: int, things: str) -> BeforeValidator:
    def check(value: object) -> object:
        items = as_list(value)
        if isinstance(items, list | tuple) and len(items) > limit:
            raise ValueError(f"{len(items):,} {things} are over the limit of {limit:,}. Merge or drop some.")
        return items

    return BeforeValidator(check)


class Decision(Written):
    """Once it is built, every option, evidence item and source has an id."""

    id: Id | None = None
    question: Text
    context: Text = ""
    options: Annotated[tuple[WrittenOption, ...], _at_most(MAX_OPTIONS, "options")] = ()
    evidence: Annotated[tuple[WrittenEvidence, ...], _at_most(MAX_EVIDENCE, "evidence items")] = ()
    sources: Annotated[tuple[WrittenSource, ...], _at_most(MAX_EVIDENCE, "sources")] = ()
    in_scope: Lines = ()
    out_of_scope: Lines = ()
    constraints: Lines = ()
    success_criteria: Lines = ()
    guardrails: Lines = ()
    priorities: Lines = ()
    authority: Lines = ()
    assumptions: Lines = ()
    unknowns: Lines = ()
    disagreements: Lines = ()
    falsifiers: Lines = ()
    rubric: Lines = ()
    language: Text | None = None
    leading: Text | None = None
    activation: Activation | None = None
    expected: Text | None = None
    tags: Lines = ()

    # Private, so that no file or request can widen what it may read.
    _folder: Path | None = PrivateAttr(default=None)
    _own_files: tuple[Path, ...] = PrivateAttr(default=())
    _notices: tuple[str, ...] = PrivateAttr(default=())
    _named_files: frozenset[str] = PrivateAttr(default=frozenset())
    _earlier: Mapping[str, Any] | None = PrivateAttr(default=None)

    @property
    def earlier(self) -> Mapping[str, Any] | None:
        """The run that it follows up or revisits."""
        return self._earlier

    @property
    def folder(self) -> Path | None:
        """The folder that its paths are relative to. None means the working directory."""
        return self._folder

    @property
    def own_files(self) -> tuple[Path, ...]:
        """The file that it was read from, if any."""
        return self._own_files

    @property
    def notices(self) -> tuple[str, ...]:
        """Messages about the parts of its file that seats are not shown."""
        return self._notices

    @property
    def named_files(self) -> frozenset[str]:
        """Evidence files that the user named on the command line, which may lie anywhere."""
        return self._named_files

    def with_origin(
        self,
        *,
        folder: Path | None = None,
        notices: Iterable[str] = (),
        named_files: Iterable[str] = (),
        file: Path | None = None,
        earlier: Mapping[str, Any] | None = None,
    ) -> Self:
        copy = self.model_copy()
        copy._folder = folder.resolve() if folder else self._folder
        copy._own_files = (file.resolve(),) if file else self._own_files
        copy._notices = (*self._notices, *notices)
        copy._named_files = self._named_files.union(named_files)
        copy._earlier = earlier or self._earlier
        return copy

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.question:
            raise ValueError("question: it is empty. Write the question to decide.")
        if text_size(self) > MAX_BYTES:
            raise ValueError(TOO_LARGE)
        if sum(option.status_quo for option in self.options) > 1:
            raise ValueError("options: more than one is marked status_quo. Mark only what is in use today.")

        taken = self._given_ids()
        evidence = _number("E", self.evidence, taken)
        sources = _number("S", self.sources, taken)
        slugs = iter(ids.slugs([option.description for option in self.options if not option.id], taken))
        options = tuple(o if o.id else o.model_copy(update={"id": next(slugs)}) for o in self.options)
        # The model is frozen, but it is still being built, so changing it here is safe.
        self.__dict__.update(
            options=options,
            evidence=evidence,
            sources=sources,
            leading=_resolve("leading", self.leading, options),
            expected=_resolve("expected", self.expected, options, reserved=(NONE, UNKNOWN)),
        )
        return self

    def _given_ids(self) -> set[str]:
        owners = {CONTEXT: "the context", NONE: "the answer 'none'", UNKNOWN: "the answer 'unknown'"}
        for field in ("options", "evidence", "sources"):
            for index, item in enumerate(getattr(self, field)):
                if not item.id:
                    continue
                # `none` already means the status quo, so that option may have the name.
                means_the_same = field == "options" and item.id == NONE and item.status_quo
                folded = ids.fold(item.id)
                if folded in owners and not means_the_same:
                    raise ValueError(
                        f"{field}[{index}].id: {item.id!r} is taken by {owners[folded]} "
                        "(letter case does not count). Choose another id."
                    )
                owners[folded] = f"{field}[{index}]"
        return set(owners)


_Item = TypeVar("_Item", WrittenEvidence, WrittenSource)


def _number(prefix: str, items: Sequence[_Item], taken: set[str]) -> tuple[_Item, ...]:
    numbered = []
    number = 0
    for position, item in enumerate(items, 1):
        if not item.id:
            item = item.model_copy(update={"id": ids.numbered(prefix, max(position, number), taken)})
            number = int(item.id.removeprefix(prefix))
        numbered.append(item)
    return tuple(numbered)


def options_named(answer: str, options: Sequence[WrittenOption | Option], reserved: Sequence[str]) -> list[str]:
    """The ids of the options that a person's text fits best, or the reserved answer that it is."""
    wanted = ids.fold(answer)
    status_quo = [o.id for o in options if o.status_quo and wanted == NONE]
    return (
        [o.id for o in options if o.id == answer]
        or [o.id for o in options if o.description == answer]
        or [o.id for o in options if ids.fold(o.id) == wanted]
        or [o.id for o in options if ids.fold(o.description) == wanted]
        or [o.id for o in options if ids.fold(o.description.partition("\n")[0]) == wanted]
        or (status_quo or [wanted] if wanted in reserved else [])
    )


def _resolve(
    field: str, answer: str | None, options: Sequence[WrittenOption], *, reserved: Sequence[str] = ()
) -> str | None:
    if answer is None:
        return None
    if len(matches := options_named(answer, options, reserved)) == 1:
        return matches[0]
    if not options:
        return answer
    valid = ", ".join(matches or [*(option.id for option in options), *reserved])
    problem = "fits several options" if matches else "names no option"
    raise ValueError(f"{field}: {answer[:80]!r} {problem}. Use one of: {valid}.")


def text_size(value: object) -> int:
    """The bytes of all the text in a value."""
    if isinstance(value, str):
        return len(value) if value.isascii() else len(value.encode())
    if isinstance(value, tuple):
        return sum(map(text_size, value))
    if isinstance(value, BaseModel):
        return sum(text_size(field) for field in value.__dict__.values() if field)
    return 0
