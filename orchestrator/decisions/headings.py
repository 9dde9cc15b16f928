"""What each section of a Markdown decision is for, by its heading and its place."""

import re
from dataclasses import dataclass

from .outline import Block, Section

LIST_FIELDS = {
    "in_scope": "in scope, scope",
    "out_of_scope": "out of scope, non goals",
    "constraints": "constraints, requirements",
    "success_criteria": "success criteria, acceptance criteria",
    "guardrails": "guardrails",
    "priorities": "priorities, decision drivers, drivers",
    "authority": "authority, limits of authority",
    "assumptions": "assumptions",
    "unknowns": "unknowns, open questions",
    "disagreements": "disagreements, open disagreements",
    "falsifiers": "falsifiers",
    "rubric": "rubric, criteria",
    "tags": "tags",
}
SETTLED = "accepted|approved|decided|rejected|superseded|deprecated"
SINGLE_FIELDS = {"language": "output language", "leading": "leading, leading option", "expected": "expected"}
_ROLES = {
    **LIST_FIELDS,
    **SINGLE_FIELDS,
    "question": "question, the question, decision question",
    "context": "context, background, problem, the problem, problem statement, context and problem statement, "
    "context and problem, issue",
    "options": "options, the options, considered options, options considered, alternatives, choices, "
    "considered alternatives, alternatives considered, possible solutions, candidates",
    "analysis": "pros and cons, pros and cons of the options, pros and cons of options, pros cons, "
    "pros and cons of the alternatives",
    "evidence": "evidence",
    "sources": "sources, source files",
    "outcome": "decision, the decision, decisions, decision outcome, outcome, chosen option, final decision, "
    "decision and rationale, resolution, chosen solution",
    "status": "status",
    "closing": "consequences, positive consequences, negative consequences, confirmation, validation, links, "
    "more information, references, rationale, justification, implications, compliance, related decisions, "
    "summary, conclusion, recommendation, tl dr",
}
_BY_HEADING = {heading: role for role, headings in _ROLES.items() for heading in headings.split(", ")}
_UNDECIDED = re.compile(r"\W*(?:tbd|tbc|todo|pending|open|undecided|none yet|to be \w+|not yet \w+)?\W*", re.I)


@dataclass
class Part:
    role: str
    section: Section
    nested: bool = False
    """Whether it inherits its role from a parent section."""


def role_of(heading: str) -> str | None:
    return _BY_HEADING.get(" ".join(re.findall(r"[^\W\d_]+", heading.lower().replace("&", " and "))))


def is_label(line: str) -> bool:
    """Whether a line such as `Options:` or `**Context**` stands for a heading."""
    return line.rstrip().endswith((":", "**")) and role_of(line) is not None


def is_settled(part: Part) -> bool:
    """Whether the part shows that the decision was taken."""
    body = part.section.body
    if part.role == "status":
        return bool(re.match(rf"\W*({SETTLED})", body, re.I))
    return part.role == "outcome" and not _UNDECIDED.fullmatch(body[:200])


def classify(sections: list[Section]) -> list[Part]:
    preamble, *headed = sections
    parts = [Part("preamble", preamble)]
    if headed and _is_title(headed):
        title = headed.pop(0)
        preamble.blocks += title.blocks
        parts.append(Part("title", Section(title.heading, title.level)))

    above: list[Part] = []
    for section in headed:
        while above and above[-1].section.level >= section.level:
            above.pop()
        parts.append(_place(section, above[-1] if above else None))
        above.append(parts[-1])
    return parts


def _is_title(headed: list[Section]) -> bool:
    first, *rest = headed
    is_top = all(section.level > first.level for section in rest)
    role = role_of(first.heading)
    return (role is None and (is_top or first.level == 1)) or (role == "outcome" and is_top and bool(rest))


def _place(section: Section, parent: Part | None) -> Part:
    role = role_of(section.heading)
    name, _, value = section.heading.partition(":")
    if role is None and role_of(name) in ("question", "outcome", "status"):
        role = role_of(name)
        section = Section(name, section.level, [Block("paragraph", value.strip()), *section.blocks])
    if role == "outcome" and section.body.endswith("?"):
        role = "question"

    if parent is None or role in ("outcome", "status"):
        return Part(role or "other", section)
    if parent.role in ("outcome", "status", "closing"):
        # Under the outcome, an options or analysis heading is taken to be at the wrong level, and keeps its role.
        inherits = role not in ("options", "analysis")
    else:
        within_an_option = parent.nested and parent.role in ("options", "analysis")
        inherits = role is None or within_an_option
    return Part(parent.role, section, nested=True) if inherits else Part(role or "other", section)
