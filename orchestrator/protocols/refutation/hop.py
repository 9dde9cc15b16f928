"""Runs one hop: finders search if there are no findings yet, skeptics test each one, and votes are counted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...engine.results import Disclosure
from ...engine.rounds.run import Run
from ...engine.rounds.seats import Round, Seat
from ...workspace import Tree
from ...workspace.changes import Lines
from ...workspace.excerpts import Piece
from . import rules, seats
from .evidence import EvidenceFolder
from .findings import Finding, at_least
from .replies import SkepticReply
from .result import Hop, Outcome, RefutationBrief, Tested


def passed_over(brief: RefutationBrief, tree: Tree, findings: Sequence[Finding], hop: int) -> dict[str, Outcome]:
    """By id, why a finding goes to no skeptic."""
    outcomes: dict[str, Outcome] = {f.id: "untested" for f in findings if not at_least(f.severity, brief.threshold)}
    if brief.changed is not None and hop == 1:
        unplaced = {place.file for finding in findings for place in finding.citations} - tree.manifest.keys()
        outcomes |= {f.id: "skipped" for f in findings if not rules.is_changed(f, brief.changed, unplaced)}
    return outcomes


@dataclass
class HopRunner:
    run: Run
    brief: RefutationBrief
    tree: Tree
    folder: EvidenceFolder
    degraded: bool = False
    _skeptics: dict[str, Seat[SkepticReply]] = field(default_factory=dict)

    async def execute(
        self, findings: Sequence[Finding] | None, changed: Mapping[str, Sequence[Lines]] | None
    ) -> tuple[Hop, list[Tested]]:
        run, hop = self.run, self.folder.hop
        findings = await self._find(changed) if findings is None else findings
        spared = await run.observe(self._name("spared"), partial(passed_over, self.brief, self.tree, findings, hop))
        serious = [finding for finding in findings if finding.id not in spared]
        await self._record(self.folder.mark_pending, serious)
        tested = await run.together(partial(self._test, finding, n) for n, finding in enumerate(serious, 1))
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

    async def _find(self, changed: Mapping[str, Sequence[Lines]] | None) -> list[Finding]:
        run = self.run
        await self._record(self.folder.mark_searching)
        views = await run.observe(self._name("scopes"), partial(seats.scopes, run.table, self.tree, changed))
        finders = seats.finders(run.table, self.tree, views, self.folder.hop)
        # Every finder must answer, or files that nobody read would pass as clean.
        found = await run.round(self._name("finders"), finders, need=len(finders))
        self._note_losses(found)
        if partly := sum(view["partly"] for view in views):
            message = (
                f"In hop {self.folder.hop}, files too many or too large to show whole were left to the finders' "
                f"lookups: {partly}. Raise `finders` in the config, or narrow the search with --diff or --repo."
            )
            run.disclose(Disclosure(code="partly_read", message=message))
        if unread := await run.observe(self._name("unread"), partial(seats.unread, self.tree, changed)):
            message = f"No finder could read these deleted, emptied, binary, huge or credential files: {_list(unread)}."
            run.disclose(Disclosure(code="unread_files", message=message, degrades=not views))
            self.degraded |= not views
        return rules.merged(found, self.folder.hop)

    async def _test(self, finding: Finding, number: int) -> Tested:
        run, verticals = self.run, self.brief.verticals
        look = partial(seats.cited_code, run.table, self.tree, finding)
        code: list[Piece] = await run.observe(self._name(f"code-{number}"), look)
        skeptics = seats.skeptics(run.table, self.tree, finding, code, verticals, number)
        self._skeptics[finding.id] = skeptics[0]
        answers = await run.round(self._name(f"finding-{number}"), skeptics)
        self._note_losses(answers)
        votes = [rules.vote(answer, "skeptic") for answer in answers]
        await self._record(self.folder.write_votes, finding, votes)
        problems = tuple(f"{piece['file']}: {piece['problem']}" for piece in code if piece["problem"])
        return rules.counted(finding, votes, len(verticals), self.folder.hop).model_copy(update={"problems": problems})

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
