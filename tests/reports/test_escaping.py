"""Text stays text in every format."""

import html
import json
import re

from hypothesis import given, settings, strategies as st
from markdown_it import MarkdownIt

from orchestrator.document import Bullets, Code, Grid, Heading, Paragraph, Span
from orchestrator.reports.formats import to_json
from orchestrator.reports.markdown import to_markdown
from orchestrator.reports.terminal import to_terminal

PIECES = ["# ", "- ", "1. ", "> ", "```", "`", "*", "_", "a_b", "<script>", "![x](http://e.test/x)", "|", "&amp;"]
PIECES += ["\n", "\n===\n", "    ", "\\", "~~", "[a]: b", "word", "@all", "---"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip))
def test_markdown_shows_a_text_as_it_was_written(text):
    page = (
        MarkdownIt()
        .enable(["table", "strikethrough"])
        .render(to_markdown([Paragraph(text), Bullets([text]), Grid(["h"], [[text]]), Code(text)]))
    )

    assert set(re.findall(r"<(\w+)", page)) <= {
        "p",
        "ul",
        "li",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "pre",
        "code",
    }
    shown = "".join(html.unescape(re.sub("<[^>]+>", "", page)).replace("\u2060", "").split())
    plain = "".join(text.split())
    assert shown == f"{plain}{plain}h{plain}{plain}"


def test_the_terminal_obeys_no_escape_code_or_markup():
    text = "[red]x[/red] :smile: \x1b[2J\x9b\r\u202e"
    shown = to_terminal([Heading(text), Paragraph(Span(text)), Bullets([text]), Grid([text], [[text]]), Code(text)])

    assert shown.count(r"[red]x[/red] :smile: \x1b[2J\x9b\r\u202e") == 6


def test_json_keeps_the_value_and_holds_no_control_character():
    text = "\x1b[2J\x9b\u202e é"

    assert json.loads(to_json(text)) == text
    assert to_json(text).strip().isprintable()
