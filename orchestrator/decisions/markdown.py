"""A decision from Markdown: ordinary notes, or a MADR or Nygard record with its answer withheld."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..errors import InputError
from ..formats.documents import parse_document
from ..formats.validation import validate
from . import doubts
from .decision import MAX_OPTIONS, Decision
from .fields import field_names, plain_key
from .headings import LIST_FIELDS, SETTLED, SINGLE_FIELDS, Part, classify, is_label, is_settled
from .markdown_options import Choice, chosen, may_lack_the_choice, take_options
from .outline import Block, Section, join, outline, without_comments
from .packet import LABELS
from .sniff import FENCE, FRONT_MATTER

MAX_ITEMS = 50_000

_LABEL = "|".join(LABELS)
_LABEL_FIRST = re.compile(rf"[*_`]*(?:[\[(]({_LABEL})[\])][*_`]*:?|({_LABEL})[*_`]*:)[*_]*\s+", re.I)
_LABEL_LAST = re.compile(rf"[\[(]({_LABEL})[\])]\.?$", re.I)
_EVIDENCE_ID = re.compile(r"\**(E\d{1,5})\**(?:[:.]\**\s+|\s+(?=[\[(]))")
_FILE = re.compile(r"file:\s+`?([^`\n]+)`?|\[[^\]\n]*+\]\((?![a-z]+:|#)([^)\s]+)\)", re.I)
_PATH = re.compile(r"`([^`\n]+)`|(?!\w+://|www\.)([\w./\\-]*[./][\w-]+)")
_SETTLED = re.compile(rf"^[ \t*|-]*+status\W+({SETTLED})", re.I | re.M)
_METADATA = re.compile(r"^[ \t*|-]*+(status|date|deciders|decision.makers|authors?)\**\s*[:|].*", re.I | re.M)
# Text copied from a web page has no-break spaces, and with one a heading or bullet is not Markdown.
_PASTED_MARKER = re.compile(r"^[ \xa0]*+(?:#{1,6}|[-*+]|\d+[.)])[ \xa0]+", re.M)
_OUR_RECORD = re.compile(r"^Drafted by \S+ run ([\w\\-]+), on\s", re.M)
_QUOTED = re.compile(r'"[^"\n]*+"|“[^”\n]*+”|«[^»\n]*+»|`[^`\n]*+`|\[[^\]\n]*+\](?=\()')
_ITEM = re.compile(r"^[ \t>]*+(?:[-*+#]|\d+[.)]|[^|\n]*+\|)", re.M)
_ARGUING = ("options", "analysis")
_OPEN_QUESTION = "What should be done about the problem in the context?"


def parse_markdown(text: str, where: str) -> Decision:
    if next(islice(_ITEM.finditer(FENCE.sub("", text)), MAX_ITEMS, None), None):
        raise InputError(
            f"{where}: it is over the limit of {MAX_ITEMS:,} list items, table rows and headings. "
            f"A decision has at most {MAX_OPTIONS} options. Give long data as an evidence file."
        )
    front_matter = FRONT_MATTER.match(text)
    if front_matter and not re.match(r"\s*(?:#.*\s+)*+(?:[\w\"' -]+[:=]|\Z)", front_matter[2]):
        front_matter = None  # it is prose between two horizontal rules
    body = text[front_matter.end() :] if front_matter else text
    body = _PASTED_MARKER.sub(lambda marker: marker[0].replace("\xa0", " "), body)
    visible = without_comments(body)
    parts = classify(outline(visible, is_heading=is_label))

    heading_matter = join(front_matter[2] if front_matter else "", parts[0].section.body)
    decided = any(map(is_settled, parts)) or bool(_SETTLED.search(heading_matter))
    outcome = next((p.section for p in parts if p.role == "outcome" and not p.nested and is_settled(p)), None)
    stated = any(part.role == "question" or (part.role == "title" and _asks(part.section.heading)) for part in parts)
    has_status = any(part.role == "status" for part in parts) or bool(_SETTLED.search(heading_matter))
    choices, rest = take_options(parts)
    index = chosen(outcome, choices) if outcome else None
    unsure, dropped = [], []
    if choices and index is None and may_lack_the_choice(choices, parts, rest, decided=decided, stated=stated):
        unsure.append("The options listed may be only the rejected ones, so the question is left open without them.")
        dropped = [f'"{p.section.heading}"' for p in parts if p.role in _ARGUING and not p.nested] or ["its options"]
        choices, rest = [], [part for part in rest if part.role not in _ARGUING]
    parts = rest

    notices = ["HTML comments were not shown to the models."] if visible != body else []
    if decided:
        unsure += _unsure_of_outcome(parts, outcome, choices, index)
        titles = [part.section.heading for part in parts if part.role == "title"]
        parts, withheld = _withhold(parts)
        if titles and not any(titles[0] in part.section.text for part in parts):
            withheld.insert(0, "its title")
        withheld += ["its file name", *["its front matter"] * bool(front_matter), *dropped]
        notices.append(f"This record is already decided. Withheld from the models: {', '.join(withheld)}.")
    unsure += doubts.about_sections(parts, is_plain_request=stated and bool(choices) and not has_status)
    if not choices and any(part.role == "options" and part.section.body for part in parts):
        notices.append("The options section has no list, so it was read as context and the question is open.")

    data = _fields(parts, decided=decided)
    if choices:
        data["options"] = [choice.written(decided=decided) for choice in choices]
        unsure += doubts.about_options(str(option["description"]) for option in data["options"])
    if front_matter and not decided:
        notices += _merge_front_matter(data, front_matter, where)
    if not data.get("question"):
        cure = "Describe the problem under a Context heading" if decided else "Write it as the title"
        raise InputError(f"{where}: no question was found. {cure}, or add a Question section. {doubts.CURE}")
    if not (decided or stated or choices or re.search("[?？؟]", str(data["question"]))) and data.get("context"):
        unsure.append(f"No question was found, so this is asked: {str(data['question'])[:100]!r}.")

    decision = validate(Decision, data, where)
    if decision.expected is None and index is not None:
        decision = decision.model_copy(update={"expected": decision.options[index].id})
    ours = _OUR_RECORD.search(text)
    notices += doubts.doubt(unsure)
    return decision.with_origin(notices=notices, earlier={"record_of": ours[1].replace("\\", "")} if ours else None)


def _unsure_of_outcome(
    parts: list[Part], outcome: Section | None, choices: list[Choice], index: int | None
) -> Iterator[str]:
    if outcome is None:
        yield "The record is decided, but no section was recognised as its outcome, so the models may read it."
    elif choices and index is None:
        yield "The outcome does not clearly name one of the options, so the one that was chosen may be missing."
    if not any(part.role in ("context", "question") for part in parts):
        yield "It has no Context section, so the lines under its title are taken for the problem."


def _asks(sentence: str) -> bool:
    return sentence.rstrip("*_").endswith(("?", "？", "؟"))


def _withhold(parts: list[Part]) -> tuple[list[Part], list[str]]:
    """The parts that were true before the decision, and the names of the rest."""
    states_problem = any(part.role in ("context", "question") for part in parts)
    kept, withheld = [], []
    after_outcome = False
    for part in parts:
        after_outcome = after_outcome or part.role == "outcome"
        if part.role == "preamble":
            blocks = [Block(b.kind, _METADATA.sub("", b.text).strip()) for b in part.section.blocks]
            if not states_problem:
                kept.append(Part("context", Section("", 0, blocks)))
            elif blocks:
                withheld.append("the lines under its title")
        elif part.role in ("outcome", "status", "closing", "sources") or (after_outcome and part.role == "other"):
            withheld.append(f'"{part.section.heading}"')
        elif part.role != "title":
            kept.append(part)
    return kept, list(dict.fromkeys(withheld))


def _fields(parts: list[Part], *, decided: bool) -> dict[str, Any]:
    data: dict[str, Any] = defaultdict(list)
    title = question = ""
    context: list[str] = []
    problem: list[Block] = []
    for part in parts:
        role, section = part.role, part.section
        if role == "title":
            title = section.heading
        elif role == "question":
            question = join(question, section.text if part.nested else section.body)
        elif role in ("context", "preamble"):
            context.append(section.text if part.nested else section.body)
            problem += section.blocks
        elif role in LIST_FIELDS:
            data[role] += [section.text] if part.nested else _entries(section)
        elif role in SINGLE_FIELDS and not part.nested:
            data[role] = "\n".join(_entries(section))
        elif role == "evidence":
            data[role] += map(_evidence, [join(section.heading, section.body)] if part.nested else _entries(section))
        elif role == "sources" and not part.nested:
            paths = {entry: _path(entry) for entry in _entries(section)}
            data[role] += [path for path in paths.values() if path]
            if others := [entry for entry, path in paths.items() if not path]:
                context.append(join(f"## {section.heading}", *others))
        elif section.body or role not in ("options", "analysis") or part.nested:
            context.append(section.text)

    background = join(*context)
    if not question and not title and not decided and not any(part.role == "context" for part in parts):
        question, background = background, ""
    if not question and not _asks(title):
        question = _asked(problem)
    question = question or title or _restated(problem)
    if question == background:
        background = ""
    return {**data, "question": question, "context": join(title if title != question else "", background)}


def _asked(problem: list[Block]) -> str:
    """The last paragraph that holds a question. Of a long paragraph, only the questions are kept."""
    for block in reversed(problem):
        # A question mark in a quotation, in code or in a link's text ends no question of the author's.
        text = _QUOTED.sub(lambda quoted: quoted[0].replace("?", "\0"), " ".join(block.text.split()))
        sentences = re.split(r"(?<=[.?!])\s+(?=[^a-z])|(?<=[。？])", text)
        asking = [index for index, sentence in enumerate(sentences) if _asks(sentence)]
        if asking and block.kind in ("paragraph", "blockquote"):
            # "Should this be tracked?" means little without the sentence before it.
            first = 0 if len(block.text) < 200 else asking[0]
            return " ".join(sentences[first : asking[-1] + 1]).replace("\0", "?")
    return ""


def _restated(problem: list[Block]) -> str:
    statement = join(*(block.text for block in problem))
    if not statement:
        return ""
    return f"What should be done about this problem? {statement}" if len(statement) < 600 else _OPEN_QUESTION


def _entries(section: Section) -> list[str]:
    """One entry for each list item or other block. A table or code block stays with its lead-in."""
    entries: list[str] = []
    follows_lead_in = False
    for block in section.blocks:
        if block.kind == "list":
            entries += block.items
        elif follows_lead_in and block.kind != "paragraph":
            entries[-1] = join(entries[-1], block.text)
        elif block.kind != "hr":
            entries.append(block.text)
        follows_lead_in = block.kind == "paragraph" and block.text.endswith(":")
    return entries


def _evidence(entry: str) -> dict[str, str]:
    item = {}
    if numbered := _EVIDENCE_ID.match(entry):
        item["id"], entry = numbered[1], entry[numbered.end() :]
    if label := _LABEL_FIRST.match(entry):
        item["label"], entry = label[1] or label[2], entry[label.end() :]
    elif label := _LABEL_LAST.search(entry):
        item["label"], entry = label[1], entry[: label.start()].rstrip()
    if file := _FILE.fullmatch(entry):
        return {**item, "file": file[1] or file[2].replace("%20", " ")}
    return {**item, "text": entry}


def _path(entry: str) -> str | None:
    found = (_FILE.fullmatch(entry) or _PATH.fullmatch(entry)) if len(entry) < 500 else None
    return (found[1] or found[2]) if found else None


def _merge_front_matter(data: dict[str, Any], front_matter: re.Match[str], where: str) -> list[str]:
    """Add the front matter's decision fields to `data`, and return a notice that names its other keys."""
    padded = "\n" * front_matter.string.count("\n", 0, front_matter.start(2)) + front_matter[2]
    keys = parse_document(padded, "yaml" if front_matter[1] == "---" else "toml", where) or {}
    if not isinstance(keys, dict):
        raise InputError(f"{where}: the front matter is not keys with values. Write each line as `key: value`.")

    unused = []
    for key, value in keys.items():
        name = field_names(Decision).get(plain_key(key))
        if name is None:
            unused.append(key)
        elif name == "question":
            data["context"], data["question"] = join(data["question"], data["context"]), value
        elif data.get(name):
            raise InputError(f"{where}: {name} is in both the front matter and the text. Keep one.")
        else:
            data[name] = value
    if not data["question"] and isinstance(keys.get("title"), str):
        data["question"] = keys["title"]
        unused.remove("title")
    return [f"Front matter that was not shown to the models: {', '.join(unused)}."] if unused else []
