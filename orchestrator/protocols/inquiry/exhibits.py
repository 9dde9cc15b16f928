"""From the lines that investigators named to exhibits. Code copies the text, so no word of theirs is in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby, zip_longest
from typing import Any

from ...decisions import Label
from ...engine.lookups.toolbox import Looked
from ...workspace import RefusedError, Tree
from ...workspace.lookups import Found
from .result import Exhibit, Named

_ADDRESS = re.compile(r"https?://[^\s\"'<>()\[\]\\]*[^\s\"'<>()\[\]\\.,;:]")
_PAGE = re.compile(r"\[page (\d+)\]")


@dataclass
class Collector:
    tree: Tree | None
    repo_label: Label
    tool_labels: Mapping[str, Label]
    room: int
    dropped: list[str] = field(default_factory=list)
    _taken: dict[str, set[int]] = field(default_factory=dict)
    _results: dict[str, Looked] = field(default_factory=dict)

    def take(self, choices: Sequence[tuple[Sequence[Named], Sequence[Looked]]]) -> None:
        """Take each investigator's first choice, then each one's second, and so on, while there is room."""
        self._results = {each.found.path: each for _, looked in choices for each in looked if each.found.path}
        seen = [_seen([each.found for each in looked]) for _, looked in choices]
        for place in zip_longest(*(named for named, _ in choices)):
            for named, lines in zip(place, seen, strict=True):
                if named and (reason := self._take(named, lines)):
                    span = f":{named.start_line}-{named.end_line}" if named.start_line and named.end_line else ""
                    self.dropped.append(f"{named.path[:200]}{span} ({reason})")

    def exhibits(self, used_ids: set[str]) -> Iterator[Exhibit]:
        """Runs of adjacent lines, by path and line, which is an order that shows no lens."""
        ids = (name for n in count(1) if (name := f"X{n}").casefold() not in used_ids)
        for path in sorted(self._taken, key=lambda path: (path in self._results, path)):
            for _, run in groupby(enumerate(sorted(self._taken[path])), lambda pair: pair[1] - pair[0]):
                numbers = [number for _, number in run]
                first, last = numbers[0], numbers[-1]
                if (text := "\n".join(self._lines(path)[first - 1 : last])).strip():
                    about = self._of_result if path in self._results else self._of_file
                    fields = {"id": next(ids), "path": path, "start_line": first, "end_line": last, "text": text}
                    yield Exhibit(**fields | about(path, first, last, text))

    def _take(self, named: Named, seen: Mapping[str, set[int]]) -> str | None:
        """Returns why the lines, or some of them, were not taken."""
        try:
            path = (
                named.path.strip()
                if named.path.strip() in self._results or not self.tree
                else self.tree.find(named.path)
            )
        except RefusedError as error:
            return str(error)
        if path not in seen:
            return "no lookup of that seat returned it"
        lines = self._lines(path)
        first, last = max(named.start_line or 1, 1), min(named.end_line or len(lines), len(lines))
        if path in self._results and self._results[path].lookup.kind in ("search", "list"):
            first, last = 1, len(lines)  # a part of a search would pass for all of it
        if not (wanted := {number for number in seen[path] if first <= number <= last}):
            return "no lookup of that seat returned those lines"
        new = wanted - self._taken.get(path, set())
        if (size := sum(len(lines[number - 1]) + 1 for number in new)) > self.room:
            return "there was no room"
        self.room -= size
        self._taken.setdefault(path, set()).update(new)
        return "in part, since no lookup of that seat returned the rest" if len(wanted) <= last - first else None

    def _lines(self, path: str) -> Sequence[str]:
        return self.tree.lines(path) if self.tree and path not in self._results else self._results[path].found.output

    def _of_file(self, path: str, first: int, last: int, _: str) -> dict[str, Any]:
        assert self.tree
        digest, lines = self.tree.manifest[path]["blob"], self._lines(path)
        about: dict[str, Any] = {"label": self.repo_label, "sha256": digest}
        if self.tree.snapshot.is_document(path):
            pages = [int(found[1]) for line in lines[:first] if (found := _PAGE.fullmatch(line))]
            about |= {"page": max(pages, default=None), "notice": self.tree.extracted(path).notice}
        page = f", page {about['page']}" if about.get("page") else ""
        return about | {"origin": f"{path}{page}, lines {first}-{last} of {len(lines)}, SHA-256 {digest[:12]}"}

    def _of_result(self, path: str, first: int, last: int, text: str) -> dict[str, Any]:
        lookup, found = self._results[path].lookup, self._results[path].found
        part = f", lines {first}-{last} of {len(found.output)}" * (last - first + 1 < len(found.output))
        if lookup.kind == "run":
            ending = f"exit code {found.exit_code}" if found.exit_code is not None else "stopped at a limit"
            about = {"text": f"$ {lookup.command}\n{text}", "exit_code": found.exit_code}
            return about | {"lookup": lookup, "origin": f"a command in the sandbox, {ending}{part}"}
        if lookup.kind == "tool":
            addresses = set(_ADDRESS.findall(lookup.arguments or "") or _ADDRESS.findall(text))
            return {
                "lookup": lookup,
                "label": self.tool_labels[str(lookup.tool).partition(".")[0]],
                "address": addresses.pop() if len(addresses) == 1 else None,
                "origin": f"the tool {lookup.tool}, called with {lookup.arguments or '{}'}{part}",
            }
        what = f"a search for {lookup.pattern}" if lookup.kind == "search" else "a list of the files"
        within = (self.tree.locate(lookup.path or "") if self.tree else "") or "the whole tree"
        return {"lookup": lookup, "label": self.repo_label, "origin": f"{what} in {within}"}


def _seen(answers: Sequence[Found]) -> dict[str, set[int]]:
    seen: dict[str, set[int]] = {}
    for found in answers:
        for path, numbers in found.lines.items():
            seen.setdefault(path, set()).update(numbers)
        if found.path:
            seen[found.path] = set(range(1, len(found.output) + 1))
    return seen
