"""A file with columns of its own, as decisions: what all its rows share, and what each column is."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from ..errors import InputError
from ..formats import tables
from ..formats.own_table import guess_table
from ..formats.validation import nearest, validate
from ..values import canon, digest
from . import datasets, rows
from .decision import Decision
from .fields import MAX_ID_LENGTH, plain_key
from .ids import fold
from .many import Entry, documents
from .packet import CONTEXT, NONE, UNKNOWN

FIELDS = ("id", "question", "context", "options", "expected", "tags")
NO_QUESTION = "(each row has its own)"
KEY_COLUMN = "row_key"
PREFIX = "council_"

Record = tuple[str, int, dict[str, Any]]
"""A row's place in words, its number, and its values by column."""


@dataclass(frozen=True)
class Layout:
    path: Path
    shared: Decision | None = None
    mapped: Mapping[str, str] = field(default_factory=dict)
    columns: Sequence[str] = ()
    hidden: Sequence[str] = ()
    sheet: str | None = None

    @cached_property
    def table(self) -> tables.Table | None:
        if self.path.suffix.lower() not in tables.SUFFIXES:
            return None
        given = [self._without_form(each) for each in (*self.mapped.values(), *self.columns, *self.hidden)]
        keys = {plain_key(name) for each in given for name in (each, *each.split(","))}
        if self.mapped and all(key.replace(",", "").isdecimal() and len(key.split(",")[0]) < 4 for key in keys):
            table = guess_table(self.path, self.sheet, has_header=False)
        elif not (keys and (table := self._table_with(keys))):  # type: ignore[assignment]
            table = guess_table(self.path, self.sheet)
        if KEY_COLUMN in (name.removeprefix(PREFIX) for name in table.header):
            raise InputError(f"{self.path}: this is a batch's output. Give the sheet that it was made from.")
        if twice := [name for name, count in Counter(filter(None, table.header)).items() if count > 1]:
            raise InputError(f"{table.where(table.header_row)}: two columns are named {twice[0]!r}. Rename one.")
        return table

    def entries(self) -> Iterator[Entry]:
        base = (
            self.shared.model_dump(exclude_defaults=True, exclude={"id", "evidence", "sources"}) if self.shared else {}
        )
        if "question" not in self._fields and base.get("question", NO_QUESTION) == NO_QUESTION:
            raise InputError(f"{self.path}: no column holds the question. Give --question, or --map question=COLUMN.")
        for where, number, record in self._records():
            used = [*self._shown, *(name for names in self._fields.values() for name in names)]
            tables.require_values(((name, record.get(name, "")) for name in used), where)
            own = self._own(record, where)
            seen = {name: text for name in self._shown if (text := _text(record.get(name)))}
            data = base | own
            taken = self._taken | {fold(each["id"]) for each in own.get("options", ())}
            data["evidence"] = [{"id": _free_id(name, taken), "text": text} for name, text in seen.items()]
            if self.shared and not (seen or own.keys() - {"id", "expected", "tags"}):
                raise InputError(f"{where}: it holds nothing that seats may see. Fill it or remove it.")
            if self.shared and "question" in self._fields and "question" not in own:
                raise InputError(f"{where}: its question is blank.")
            # With no id, a row is named by its own cells, so that its ruling outlives a change of the shared part.
            name = f"r-{digest([seen, *map(own.get, ('question', 'context', 'options'))])[:10]}"
            yield Entry(where, validate(Decision, data, where), number, name)

    def notice(self) -> str:
        place = ""
        if self.table and self.table.header_row:
            sheet = f" of the sheet {self.table.part}" * tables.is_workbook(self.path)
            place = f"The header is row {self.table.header_row}{sheet}. "
        seen = [*self._shown, *(n for f in ("question", "context", "options") for n in self._fields.get(f, ()))]
        unseen = [name for name in self._header if name not in seen]
        return f"{place}Seats see the columns {', '.join(seen)}" + f", and not {', '.join(unseen)}" * bool(unseen) + "."

    def _table_with(self, keys: set[str]) -> tables.Table | None:
        def is_header(cells: Sequence[str]) -> bool:
            return sum(bool(cell.strip()) for cell in cells) > 1 and not keys.isdisjoint(map(plain_key, cells))

        return tables.find_table(self.path, is_header, self.sheet)

    def _records(self) -> Iterator[Record]:
        if table := self.table:
            yield from ((table.where(number), number, dict(cells)) for number, cells in table.records())
            return
        for number, (where, data) in enumerate(documents(self.path), 1):
            if not isinstance(data, dict):
                raise InputError(f"{where}: expected an object with keys.")
            yield where, number, data

    @cached_property
    def _header(self) -> list[str]:
        if self.table:
            return list(filter(None, self.table.header))
        return list(dict.fromkeys(str(name) for *_, record in self._records() for name in islice(record, 1000)))

    @cached_property
    def _fields(self) -> dict[str, list[str]]:
        """The columns that give each field of a decision."""
        if unknown := self.mapped.keys() - {*FIELDS, "choices"}:
            raise InputError(f"--map {min(unknown)}: the fields are {', '.join(FIELDS)}.")
        found = {
            "options" if name == "choices" else name: self._named(self._without_form(given), f"--map {name}")
            for name, given in self.mapped.items()
        }
        if many := [name for name, columns in found.items() if len(columns) > 1 and name not in ("options", "tags")]:
            raise InputError(f"--map {many[0]}: name one column.")
        asks = self.shared and self.shared.question != NO_QUESTION
        by_name = ["expected", *["question"] * (not asks), *(() if self.shared else FIELDS)]
        named = {key: [name] for name in self._header if (key := plain_key(name)) in by_name}
        return {key: names for key, names in named.items() if names not in found.values()} | found

    @cached_property
    def _shown(self) -> list[str]:
        """The columns that become evidence."""
        chosen = [name for given in self.columns for name in self._named(given, "--columns")]
        left_out = {name for given in self.hidden for name in self._named(given, "--hide")}
        if secret := {*chosen} & {*self._fields.get("expected", ())}:
            raise InputError(f"--columns {min(secret)}: it holds the expected answer, which seats never see.")
        special = {name for names in self._fields.values() for name in names}
        every = [name for name in self._header if name not in special] if self.shared else []
        return [name for name in dict.fromkeys(chosen or every) if name not in left_out]

    @cached_property
    def _taken(self) -> set[str]:
        parts: Sequence[Any] = (
            (*self.shared.options, *self.shared.evidence, *self.shared.sources) if self.shared else ()
        )
        return {CONTEXT, NONE, UNKNOWN, *(fold(part.id) for part in parts)}

    def _named(self, given: str, flag: str) -> list[str]:
        """The columns that a flag's value names: one, several with commas, or a span such as A..D."""
        known = {plain_key(name): name for name in self._header}
        if given in self._header or plain_key(given) in known:
            return [given if given in self._header else known[plain_key(given)]]
        if "," in given:
            return [name for part in given.split(",") for name in self._named(part.strip(), flag)]
        if ".." in given:
            first, last = (self._header.index(self._named(end, flag)[0]) for end in given.split("..", 1))
            return self._header[first : last + 1]
        slip = nearest(plain_key(given), known, cutoff=0.7)
        cure = f"Did you mean {known[slip]!r}?" if slip else f"It has: {', '.join(self._header[:40])}."
        raise InputError(f"{flag}: {self.path} has no column {given!r}. {cure}")

    @staticmethod
    def _without_form(given: str) -> str:
        name, _, form = given.rpartition(":")
        return name if name and form in datasets.FORMS else given

    @cached_property
    def _form(self) -> str:
        given, (column,) = self.mapped.get("expected", ""), self._fields["expected"]
        if given != self._without_form(given):
            return given.rpartition(":")[2]
        answers = (
            (where, _text(record.get(column)), self._choices(record, where)) for where, _, record in self._records()
        )
        return datasets.form_of((each for each in answers if each[1]), column)

    def _choices(self, record: Mapping[str, Any], where: str) -> list[str]:
        first, *others = values = [record.get(name) for name in self._fields["options"]]
        try:
            listed = values if others else rows.listed_choices(first)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        while listed and not _text(listed[-1]):
            listed.pop()
        if len(listed) < 2 or not all(map(_text, listed)):
            raise InputError(f"{where}: a choice is blank, or there are fewer than two.")
        return list(map(_text, listed))

    def _own(self, record: Mapping[str, Any], where: str) -> dict[str, Any]:
        """The fields of a decision that a row gives."""
        texts = {name: [_text(record.get(column)) for column in columns] for name, columns in self._fields.items()}
        own: dict[str, Any] = {name: each if name == "tags" else each[0] for name, each in texts.items() if any(each)}
        if "options" in self._fields:
            choices = self._choices(record, where)
            ids = ascii_uppercase.lower() if len(choices) <= 26 else list(map(str, range(1, len(choices) + 1)))
            own["options"] = [{"id": name, "description": text} for name, text in zip(ids, choices, strict=False)]
            if answer := own.get("expected"):
                if (place := datasets.place_of(answer, choices, self._form)) is None:
                    raise InputError(f"{where}: the answer {answer[:40]!r} names none of its choices as {self._form}.")
                own["expected"] = ids[place]
        return own


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return canon(value) if isinstance(value, dict | list) else json.dumps(value, default=str).strip('"')


def _free_id(column: str, taken: set[str]) -> str:
    name = "".join(filter(str.isprintable, " ".join(column.split())))[: MAX_ID_LENGTH - 20]
    while fold(name) in taken:
        name += " column"
    taken.add(fold(name))
    return name
