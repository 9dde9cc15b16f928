"""YAML built from parser events, so that limits hold before anything is expanded or recursed into."""

from dataclasses import dataclass, field

import yaml

from .faults import LONE_SURROGATE, MAX_DEPTH, SURROGATE, TOO_DEEP, DocumentFault, duplicate_key
from .text import MAX_BYTES

MAX_TEXTS = 100_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = {"", "~", "null", "Null", "NULL"}
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq")}
_MERGE = "<<"


@dataclass(slots=True)
class _Node:
    value: object
    line: int
    size: int  # characters once expanded, and ten for each value, which costs more to validate
    depth: int = 0
    spelling: str | None = None


@dataclass(slots=True)
class _Collection:
    anchor: str | None
    line: int
    children: list[_Node] = field(default_factory=list)


def parse_yaml(text: str) -> object:
    try:
        documents = [node for node in _documents(text) if node.value is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        # libyaml reads ahead, and so may meet its own depth limit first.
        if "nesting depth" in str(error.problem):
            raise DocumentFault(TOO_DEEP, line) from None
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        raise DocumentFault(
            f"not valid YAML: {error.problem}{context}. "
            "Indent with spaces, and put text that holds ': ' or starts with a symbol in quotes.",
            line,
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise DocumentFault(f"YAML forbids the character U+{error.character:04X}. Remove it.", line) from None
    if len(documents) > 1:
        raise DocumentFault("a second YAML document starts here. Keep one in a file.", documents[1].line)
    return documents[0].value if documents else None


def _documents(text: str) -> list[_Node]:
    stack = [_Collection(None, 1)]
    anchors: dict[str | None, _Node] = {}
    expanded = 0
    for event in yaml.parse(text, Loader=_LOADER):
        line = event.start_mark.line + 1 if event.start_mark else 1
        tag = getattr(event, "tag", None)
        if tag and tag not in _CORE_TAGS:
            raise DocumentFault(f"the YAML tag {tag[:80]!r} is not supported. Put the text in quotes.", line)

        if isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > MAX_DEPTH:
                raise DocumentFault(TOO_DEEP, line)
            stack.append(_Collection(event.anchor, line))
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            collection = stack.pop()
            node = _close(collection, is_mapping=isinstance(event, yaml.MappingEndEvent))
            anchors[collection.anchor] = node
        elif isinstance(event, yaml.ScalarEvent):
            if len(stack[-1].children) >= MAX_TEXTS:
                raise DocumentFault(f"this list is over the limit of {MAX_TEXTS:,} texts. Shorten it.", stack[-1].line)
            node = anchors[event.anchor] = _scalar(event, line)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                message = f"*{event.anchor} names no finished anchor. If it is text, put it in quotes."
                raise DocumentFault(message, line)
            node = anchors[event.anchor]
            expanded += node.size
            if expanded > MAX_BYTES:
                raise DocumentFault("YAML aliases expand past the limit of 10 MB. Use fewer.", line)
            if node.depth + len(stack) - 1 > MAX_DEPTH:
                raise DocumentFault(TOO_DEEP, line)
        else:
            continue
        stack[-1].children.append(node)
    return stack[0].children


def _scalar(event: yaml.ScalarEvent, line: int) -> _Node:
    if SURROGATE.search(event.value):
        raise DocumentFault(LONE_SURROGATE, line)
    is_null = not event.style and not event.tag and event.value in _NULLS
    return _Node(None if is_null else event.value, line, size=10 + len(event.value), spelling=event.value)


def _close(collection: _Collection, *, is_mapping: bool) -> _Node:
    children = collection.children
    return _Node(
        _mapping(children) if is_mapping else [child.value for child in children],
        collection.line,
        size=10 + sum(child.size for child in children),
        depth=1 + max((child.depth for child in children), default=0),
    )


def _mapping(children: list[_Node]) -> dict[str, object]:
    own: dict[str, object] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if key.spelling is None:
            raise DocumentFault("a key must be plain text. Put text with brackets in quotes.", key.line)
        if key.spelling in own:
            raise DocumentFault(duplicate_key(key.spelling), key.line)
        own[key.spelling] = value.value

    merged = own.pop(_MERGE, [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise DocumentFault("'<<' merges only mappings. Give it an alias of one.", children[0].line)
        own = {**defaults, **own}
    return own
