"""Runs one hop: finders search if there are no findings yet, skeptics test each one, and votes are counted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from ...document import counted
from ...engine.results import Disclosure
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Round, Seat
from ...settings.config import MAX_SEATS
from ...workspace import Tree
from ...workspace.diffs import Diff
from ...workspace.excerpts import Piece
from . import rules, seats
from .evidence import EvidenceFolder
from .findings import Finding
from .material import change_for, passed_over, tools_of, views_of
from .replies import SkepticReply
from .result import Hop, RefutationBrief, Tested, Vote
from .reuse import Reuse, Stored


class _Case(NamedTuple):
    """A finding, with all that its skeptics are shown."""

    finding: Finding
    number: int
    code: list[Piece]
    change: dict[str, Any] | None
    key: str


@dataclass
class HopRunner:
    run: Run
    brief: RefutationBrief
    tree: Tree
    folder: EvidenceFolder
    diff: Diff | None
    degraded: bool = False
    unread: dict[str, str] = field(default_factory=dict)
    _skeptics: dict[str, Seat[SkepticReply]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The first release showed no diff, and reused nothing.
        self._is_first_release = self.run.rules < 2
        self._reuse = (
            Reuse(self.run, self.brief, self.tree) if self.folder.hop == 1 and not self._is_first_release else None
        )

    async def execute(self, given: Sequence[Finding] | None) -> tuple[Hop, list[Tested]]:
        run, hop = self.run, self.folder.hop
        findings = await self._find() if given is None else given
        # Finders report only what the change causes, wherever it shows.
        narrowing = self.diff if given is not None else None
        spared = await run.observe(
            self._name("spared"), partial(passed_over, self.brief, self.tree, narrowing, findings)
        )
        serious = [finding for finding in findings if finding.id not in spared]
        self.folder = replace(
            self.folder, untested=[*self.folder.untested, *(f for f in findings if spared.get(f.id) == "untested")]
        )
        await self._record(self.folder.mark_pending, serious)
        cases = await run.together(partial(self._prepare, finding, n) for n, finding in enumerate(serious, 1))
        stored = await self._reuse.find("verdicts", (case.key for case in cases)) if self._reuse else {}
        tested = await run.together(partial(self._test, case, stored.get(case.key)) for case in cases)
        if stored:
            self._disclose_reuse(f"the skeptics of {counted(len(stored), 'finding')}", stored.values())
        if self._reuse:
            await self._reuse.store()
        tested = await self._probe(tested)
        self._disclose(serious, tested)
        await self._record(self.folder.mark_finished, tested, degraded=self.degraded or bool(self.folder.carried))
        by_id = {finding.id: finding for finding in tested}
        listed = [by_id.get(finding.id) or rules.listed(finding, spared[finding.id], hop) for finding in findings]
        record = Hop(
            hop=hop,
            snapshot=self.folder.snapshot,
            findings=tuple(finding.id for finding in listed),
            survived=tuple(finding.id for finding in tested if finding.outcome == "survived"),
            degraded=self.degraded,
        )
        return record, listed

    async def _find(self) -> list[Finding]:
        run, reuse, hop = self.run, self._reuse, self.folder.hop
        await self._record(self.folder.mark_searching)
        views = await run.observe(self._name("scopes"), partial(views_of, run.table, self.tree, self.diff))
        tools = tools_of(self.brief, self.tree, self.diff)
        finders = seats.finders(run.table, tools, views, hop, self.brief.commit_messages * (hop == 1))
        keys = {seat.id: reuse.key("finder", seat.view["code"]) if reuse else "" for seat in finders}
        stored = await reuse.find("reports", keys.values()) if reuse else {}
        reports = {name: rules.Report(**stored[key]["value"], seat=name) for name, key in keys.items() if key in stored}
        if reports:
            self._disclose_reuse(f"{len(reports)} of {counted(len(finders), 'finder')}", stored.values())
        asked = [seat for seat in finders if seat.id not in reports]
        for start in range(0, len(asked) or 1, MAX_SEATS):
            name, some = f"finders-{start + 1}" if start else "finders", asked[start : start + MAX_SEATS]
            # Every finder must answer, or files that nobody read would pass as clean.
            self._note_losses(found := await run.round(self._name(name), some, need=len(some)))
            for answer in found:
                report = reports[answer.seat.id] = rules.Report(
                    seat=answer.seat.id, model=answer.model, findings=answer.reply.findings
                )
                if reuse:
                    files = [piece["file"] for piece in answer.seat.view["code"]]
                    reuse.keep(keys[report.seat], report.model_dump(exclude={"seat"}), files, answer.looked)
        await self._disclose_unread(views)
        return rules.merged((reports[seat.id] for seat in finders), hop)

    async def _disclose_unread(self, views: Sequence[Mapping[str, Any]]) -> None:
        def reasons() -> dict[str, str]:
            if self.diff:
                return {name: why for name in self.diff.names if (why := self.diff.why_unread(name))}
            return {name: entry["withheld"] for name, entry in self.tree.manifest.items() if "withheld" in entry}

        if partly := sum(view["partly"] for view in views):  # only in scopes that the first release journalled
            message = f"In hop {self.folder.hop}, {counted(partly, 'file')} did not fit, and were left to lookups."
            self.run.disclose(Disclosure(code="partly_read", message=message))
        withheld = await self.run.observe(self._name("unread"), reasons)
        degrades = not views if self._is_first_release else self.diff is not None
        if withheld:
            message = f"No finder could read these binary, huge, linked or credential files: {_list(list(withheld))}."
            self.run.disclose(Disclosure(code="unread_files", message=message, degrades=degrades))
        if left := [name for view in views for name in view.get("left", ())]:
            message = (
                f"{counted(len(left), 'file')} did not fit the finders: {_list(left)}. Raise `finders` in the config, "
                "or narrow the search with --diff or --repo."
            )
            self.run.disclose(Disclosure(code="partly_read", message=message, degrades=True))
        self.degraded |= bool(left) or (degrades and bool(withheld))
        if not self._is_first_release:
            self.unread = (withheld if degrades else {}) | dict.fromkeys(left, "there was no room")

    async def _prepare(self, finding: Finding, number: int) -> _Case:
        run, change = self.run, None
        code: list[Piece] = await run.observe(
            self._name(f"code-{number}"), partial(seats.cited_code, run.table, self.tree, finding)
        )
        if self.diff and not self._is_first_release:
            look = partial(change_for, run.table, self.brief, self.diff, code, self.folder.hop)
            change = await run.observe(self._name(f"change-{number}"), look)
        # Commit messages and the list of changed files differ with every push, and decide nothing.
        shown = (finding.claim, finding.author, code, change and (change["code"], change["of_finders"]))
        return _Case(finding, number, code, change, self._reuse.key("skeptics", shown) if self._reuse else "")

    async def _test(self, case: _Case, stored: Stored | None) -> Tested:
        run, verticals, (finding, number, code, change, key) = self.run, self.brief.verticals, case
        tools = tools_of(self.brief, self.tree, self.diff)
        skeptics = seats.skeptics(run.table, tools, finding, code, verticals, number, change)
        self._skeptics[finding.id] = skeptics[0]
        if stored:
            votes = [Vote(**vote | {"seat": seat.id}) for vote, seat in zip(stored["value"], skeptics, strict=True)]
        else:
            answers = await run.round(self._name(f"finding-{number}"), skeptics)
            self._note_losses(answers)
            votes = [rules.vote(answer, "skeptic") for answer in answers]
            if self._reuse and sum(bool(vote.verdict) for vote in votes) == len(verticals):
                files = [
                    *(piece["file"] for piece in code),
                    *(cited.file for vote in votes for cited in vote.citations),
                ]
                self._reuse.keep(key, votes, files, answers.looked)
        await self._record(self.folder.write_votes, finding, votes)
        is_deleted = seats.deleted_by(change)
        problems = tuple(
            f"{each['file']}: {each['problem']}" for each in code if each["problem"] and each["file"] not in is_deleted
        )
        more = rules.placed(code, self.brief.hunks if self.folder.hop == 1 else {})
        more |= {"problems": problems, "reused_from": stored["run"] if stored else None}
        return rules.counted(finding, votes, len(verticals), self.folder.hop).model_copy(update=more)

    def _disclose_reuse(self, what: str, stored: Iterable[Stored]) -> None:
        runs = _list(sorted({each["run"] for each in stored}))
        self.run.disclose(Disclosure(code="reused", message=f"The answers of {what} were reused from {runs}."))

    async def _probe(self, tested: list[Tested]) -> list[Tested]:
        """A finding short of votes gets one self-probe. If no model answers at all, the run stops."""
        answering = [vote.model for finding in tested for vote in finding.votes]

        async def probe(index: int, need: int = 0) -> None:
            finding = tested[index]
            seat = seats.self_probe(self.run.table, self._skeptics[finding.id], index + 1, answering)
            for answer in await self.run.round(self._name(f"probe-{index + 1}"), [seat], need=need):
                answering.append(answer.model)
                tested[index] = finding.model_copy(update={"self_probe": (vote := rules.vote(answer, "self-probe"))})
                await self._record(self.folder.write_votes, finding, [vote])

        short = [index for index, finding in enumerate(tested) if finding.outcome == "unverified"]
        if short and not answering:
            await probe(short.pop(0), need=1)
        await self.run.together(partial(probe, index) for index in short)
        return tested

    def _note_losses(self, round: Round[Any]) -> None:
        self.degraded |= bool(round.lost) or any(answer.model != answer.seat.model for answer in round)

    def _disclose(self, findings: Sequence[Finding], tested: Sequence[Tested]) -> None:
        table = self.run.table
        same_family = [
            each.id
            for finding, each in zip(findings, tested, strict=True)
            if table.families(vote.model for vote in each.votes) & seats.author_family(table, finding)
        ]
        short = [finding.id for finding in tested if finding.outcome == "unverified"]
        unshown = [finding.id for finding in tested if finding.problems]
        self.degraded |= bool(short)
        for code, names, words in (
            ("no_quorum", short, "Too few skeptics voted, which refutes nothing, on"),
            ("author_family", same_family, "Skeptics of the author's own model family tested"),
            ("code_not_shown", unshown, "Cited code does not exist or could not be shown (is --repo right?) for"),
        ):
            if names:
                message = f"{words} {_list(names)}."
                self.run.disclose(Disclosure(code=code, message=message, degrades=code == "no_quorum"))

    def _name(self, name: str) -> str:
        return name if self.folder.hop == 1 else f"hop-{self.folder.hop}/{name}"

    async def _record(self, step: Any, *arguments: Any, **more: Any) -> None:
        # A resume replays the earlier hops, whose evidence is archived and must not be written again.
        if not self.run.recall(f"snapshot-{self.folder.hop + 1}"):
            await self.run.act(partial(step, *arguments, **more))


def _list(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
