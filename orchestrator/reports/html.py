"""Documents as HTML. Templates escape every text, and a page loads nothing from elsewhere."""

import base64
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ..document import Block, Bullets, Markdown, Paragraph, brief, counted, parts, visible
from ..protocols import reporting as common
from .model_text import expanded


@cache
def asset(name: str) -> str:
    return files("orchestrator.reports").joinpath("templates", name).read_text("utf-8")


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("orchestrator.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else "" if value is None else value,
    )
    made.filters.update(parts=parts, brief=brief, counted=counted, money=common.money, cost=common.cost)
    made.filters.update(
        kind=lambda block: type(block).__name__, base64=lambda text: base64.b64encode(text.encode()).decode()
    )
    made.filters.update(
        expanded=expanded, markdown=lambda text: [Paragraph(Markdown(text))], bullets=lambda lines: [Bullets([*lines])]
    )
    made.filters.update(points=lambda texts: [Bullets([*map(Markdown, texts)])])
    made.filters.update(when=_when)
    made.filters.update(exact=escape)  # a form's value must come back as it was typed
    made.globals.update(style=lambda: Markup(asset("style.css")), served=False)
    return made


def _when(moment: datetime | str) -> Markup:
    """The page's script puts it into the reader's own time zone."""
    utc = (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(UTC)
    return Markup('<time datetime="{}">{}</time>').format(
        utc.isoformat(timespec="seconds"), f"{utc:%Y-%m-%d %H:%M} UTC"
    )


def page(template: str, **variables: Any) -> str:
    return environment().get_template(f"{template}.html.jinja").render(variables)


def to_html(blocks: Iterable[Block], title: str) -> str:
    return page("document", title=title, blocks=list(blocks))
