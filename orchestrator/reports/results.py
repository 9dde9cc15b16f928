"""Any result's report: its protocol's own part, with the warnings, disclosures and cost that every run has."""

from collections.abc import Iterator
from itertools import takewhile

from ..document import Block, Bullets, Details, Heading, Line, Markdown, Paragraph
from ..engine.results import Result
from ..protocols import reporting as common
from ..protocols.registry import AnyProtocol


def blocks_of(result: Result, protocol: AnyProtocol | None) -> list[Block]:
    title, *body = own_part(result, protocol)
    answer = list(takewhile(lambda block: not isinstance(block, Details), body))
    blocks = [title, *common.warnings(result), *answer, *common.disclosures(result.disclosures)]
    blocks += [*body[len(answer) + 1 :], *common.closing(result)]
    if result.status == "awaiting_consent":
        blocks += [Heading("Your consent is needed"), Paragraph(common.still_to_pay(result))]
    return blocks


def own_part(result: Result, protocol: AnyProtocol | None) -> Iterator[Block]:
    if protocol and protocol.report:
        yield from protocol.report(result)
        return
    fields = result.model_dump(mode="json", exclude=set(Result.model_fields))
    yield Heading(str(fields.pop("question", "") or result.protocol.capitalize()), 1)
    for name, value in sorted(fields.items(), key=lambda field: not protocol or field[0] != protocol.answer):
        if value not in (None, "", [], {}):
            yield Heading(name.replace("_", " ").capitalize())
            yield Bullets([*map(_written, value)]) if isinstance(value, list) else Paragraph(_written(value))


def _written(value: object) -> Line:
    return Markdown(value) if isinstance(value, str) else _in_words(value)


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_in_words(each)}" for name, each in value.items())
    return ", ".join(map(_in_words, value)) if isinstance(value, list) else str(value)
