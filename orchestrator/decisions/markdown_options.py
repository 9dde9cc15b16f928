"""The options of a Markdown decision, each with the section that argues it."""

import re
from dataclasses import dataclass, field

from .decision import MAX_OPTIONS
from .headings import Part
from .ids import key_words, words
from .outline import Block, Section, join

_NUMBER = re.compile(r"\W*(?:option|alternative)\s+(\d{1,3}|[a-z])\b[\s:.)*–—-]*", re.I)
_ARGUES = re.compile(r"^[ \t*+#-]*+(good|bad|neutral|pros?|cons?)\b", re.I | re.M)
_STATUS_QUO = re.compile(r"[(\[]status[ -]quo[)\]]|^\W*status[ -]quo\b", re.I)
_VERDICT = re.compile(r" ?\**[(\[](?:chosen|selected|accepted|rejected|preferred|recommended)[)\]]\**| ?[✅❌]", re.I)
_CHOSEN = re.compile(r"chosen (?:option|alternative)\W*?:[\s*]*(.+?)(?:\bbecause\b|\. |\n|$)", re.I)
_REJECTED = re.compile(r"\b(?:rejected|discarded|ruled out|not chosen)\b|❌", re.I)
_DOUBT = re.compile(r"\b(?:not|no|never|neither|instead|rather|reject\w*|drop|away|stop|remove|replace)\b|n't")


@dataclass
class Choice:
    line: str
    details: list[str] = field(default_factory=list)

    def written(self, *, decided: bool) -> dict[str, object]:
        line = _VERDICT.sub("", self.line) if decided else self.line
        return {"description": join(line, *self.details), "status_quo": bool(_STATUS_QUO.search(line))}


def take_options(parts: list[Part]) -> tuple[list[Choice], list[Part]]:
    """The options, and the parts or pieces of parts that belong to none of them."""
    choices: list[Choice] = []
    for part in parts:
        if part.role == "options" and not part.nested:
            choices += [Choice(item) for item in _take_list(part.section.blocks)]

    groups = _groups(parts)
    if not choices:
        heads = [group[0] for group in groups]
        named = [head for head in heads if head.role == "options"] or heads
        choices = [Choice(head.section.heading) for head in named]
    pairs = _pair(choices, groups) if len(choices) <= MAX_OPTIONS else {}

    used: set[int] = set()
    for index, choice in sorted(pairs.items()):
        head, *below = groups[index]
        # A heading that says more than the option's line is kept with it.
        adds = set(words(head.section.heading)) - set(words(choices[choice].line))
        heading = _VERDICT.sub("", head.section.heading) if adds else ""
        choices[choice].details.append(join(heading, head.section.body, *(p.section.text for p in below)))
        used.update(map(id, groups[index]))
    return choices, [part for part in parts if id(part) not in used]


def _take_list(blocks: list[Block]) -> list[str]:
    """Remove the list of options from the blocks. A later list with its own lead-in is something else."""
    items: list[str] = []
    for block in list(blocks):
        if block.items and (not items or block.kind == "list"):
            items += block.items
            blocks.remove(block)
        elif block.kind == "hr":
            blocks.remove(block)
        elif items and block.text.rstrip("* ").endswith(":"):
            break
    return items


def _groups(parts: list[Part]) -> list[list[Part]]:
    """Each section that may argue one option, with its subsections."""
    groups: list[list[Part]] = []
    among_options = is_open = False
    for part in parts:
        inside = part.nested and part.role in ("options", "analysis")
        if is_open and part.section.level > groups[-1][0].section.level:
            if part.nested and part.role == groups[-1][0].role:
                groups[-1].append(part)
            continue
        # A heading at the wrong level counts if it reads like pros and cons, or is numbered as an option.
        is_numbered = part.role == "other" and bool(_NUMBER.match(part.section.heading))
        stray = part.role == "other" and among_options and bool(_ARGUES.search(part.section.body))
        is_open = inside or stray or is_numbered
        if is_open:
            groups.append([part])
        among_options = is_open or part.role in ("options", "analysis")
    return groups


def _pair(choices: list[Choice], groups: list[list[Part]]) -> dict[int, int]:
    """The option that each group argues, by index; the closest names pair first."""
    lines = [_name(choice.line) for choice in choices]
    scored = []
    for index, group in enumerate(groups[: 2 * MAX_OPTIONS]):
        heading = group[0].section.heading
        name = _name(heading)
        for choice, line in enumerate(lines):
            score = _likeness(name, line) if name else float(_position(heading) == choice)
            scored.append((-score, heading != choices[choice].line, index, choice))

    pairs: dict[int, int] = {}
    argued: set[tuple[str, int]] = set()
    for score, _, index, choice in sorted(scored):
        # An option may be described under Options, and argued again under Pros and Cons.
        slot = ("options" if groups[index][0].role == "options" else "analysis", choice)
        if -score > 0.7 and index not in pairs and slot not in argued:
            pairs[index] = choice
            argued.add(slot)
    return pairs


def _name(text: str) -> set[str]:
    numbered = _NUMBER.match(text)
    return set(key_words(text[numbered.end() :] if numbered else text))


def _position(text: str) -> int | None:
    if numbered := _NUMBER.match(text):
        number = numbered[1].lower()
        return int(number) - 1 if number.isdecimal() else ord(number) - ord("a")
    return None


def _likeness(one: set[str], other: set[str]) -> float:
    """2 for the same words, over 1 when one holds the other, 0 with none in common."""
    shared = len(one & other)
    return shared and shared / min(len(one), len(other)) + shared / len(one | other)


def chosen(outcome: Section, choices: list[Choice]) -> int | None:
    """The option that an outcome clearly names."""
    stated = _CHOSEN.search(outcome.body[:2000])
    sentence = stated[1] if stated else re.split(r"\bbecause\b|\. |\n", outcome.body[:2000])[0]
    name = _name(sentence)
    lines = [_name(choice.line) for choice in choices]
    matches = [index for index, line in enumerate(lines) if line == name]
    if not matches and not name:
        matches = [index for index in range(len(lines)) if index == _position(sentence)]
    elif not matches and not _DOUBT.search(sentence.lower()):
        matches = [index for index, line in enumerate(lines) if line and (line <= name or name <= line)]
    return matches[0] if len(matches) == 1 and not _REJECTED.search(choices[matches[0]].line) else None


def may_lack_the_choice(
    choices: list[Choice], parts: list[Part], rest: list[Part], *, decided: bool, stated: bool
) -> bool:
    """Whether options, of which none is known to be chosen, may be only those that were turned down.

    "Alternatives" are often alternatives to something that an outcome, a title or another section proposes.
    """
    if all(_REJECTED.search(join(choice.line, *choice.details)) for choice in choices):
        return True
    names = [part.section.heading for part in parts if part.role == "options" and not part.nested]
    are_alternatives = all("alternative" in name.lower() for name in names or [choice.line for choice in choices])
    return are_alternatives and (decided or not stated or any(part.role == "other" for part in rest))
