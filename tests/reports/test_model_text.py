"""A model's Markdown is rendered, its code stays whole, and nothing in it can act."""

import html
import re

import pytest
from hypothesis import given, settings, strategies as st
from markdown_it import MarkdownIt

from orchestrator import ScriptedProvider, render, run_council
from orchestrator.document import Bullets, Grid, Markdown, Paragraph, Span
from orchestrator.reports.html import to_html
from orchestrator.reports.markdown import to_markdown
from orchestrator.reports.terminal import to_terminal
from tests.replies import ANSWER, CODE, by_role

PARSER = MarkdownIt().enable(["table", "strikethrough"])


def fences(markdown):
    return [token.content for token in PARSER.parse(markdown) if token.type == "fence"]


async def test_code_comes_out_byte_for_byte_in_every_format():
    script = ScriptedProvider(by_role(chair={"recommendation": ANSWER}))
    result = await run_council({"question": "Show me the code."}, models=["x/a"], providers={"x": script})

    assert [fences(render(result, format)) for format in ("md", "adr")] == [[CODE, "make test\n"]] * 2
    assert f"\n{CODE}" in render(result, "text")
    assert "\nmake test\n" in render(result, "text")
    assert html.unescape(re.search(r"(?s)<pre.*?<code>(.*?)</code>", render(result, "html"))[1]) == CODE
    assert render(result, "md").split("## Answer\n\n")[1].startswith("### The limiter\n\nUse **one** `INCR`")


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Call `a_b(*c)` *now*.", "<p>Call <code>a_b(*c)</code> <em>now</em>.</p>"),
        ("In __init__, 2*3*4 is 24.", "<p>In __init__, 2*3*4 is 24.</p>"),
        (
            "3. one\n   - inner\n4. two",
            '<ol start="3"><li><p>one</p><ul><li>inner</li></ul></li><li><p>two</p></li></ol>',
        ),
        ("> ~~old~~ new", "<blockquote><p><s>old</s> new</p></blockquote>"),
        ("[docs](ftp:x) ![chart](y.png)", "<p>docs (ftp:x) chart (image: y.png)</p>"),
        ("<b>x</b> `` a`b ``", "<p>&lt;b&gt;x&lt;/b&gt; <code>a`b</code></p>"),
        (
            "| a |\n|---|\n| `x\\|y` |",
            "<table><thead><tr><th>a</th></tr></thead><tbody><tr><td><code>x|y</code></td></tr></tbody></table>",
        ),
    ],
)
def test_markdown_keeps_its_meaning(written, shown):
    assert PARSER.render(to_markdown([Paragraph(Markdown(written))])).replace("\n", "") == shown


PIECES = ["# ", "- ", "1. ", "> ", "```", "~~~", "`", "``", "*", "**", "<script>", "![x](http://e.test/x)", "|", "\\"]
PIECES += ["\n", "\n\n", "    ", "~~", "[a]: b", "[a](javascript:x)", "<http://e.test>", "word", "@all", "\x1b[2J", " "]
PIECES += ["&lt;img src=x&gt;", "&#27;", "\n|---|\n"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join))
def test_html_images_links_and_escapes_stay_inert(text):
    line = (Span("Said:"), " ", Markdown(text), " ", Span("(by one)", "faint"))
    blocks = [Paragraph(Markdown(text)), Bullets([line]), Grid(["h"], [[line]]), Paragraph("The end.")]
    from_markdown, page = PARSER.render(to_markdown(blocks)), to_html(blocks, "T").partition("<main")[2]

    for shown in (from_markdown, page):
        assert not re.search(r"<(script|img|a|h1|h2)\b|\x1b", shown)
    assert from_markdown.endswith("<p>The end.</p>\n")
    assert not re.search(r"(?<!\w)@all", re.sub(r"(?s)<code.*?</code>", "", from_markdown))
    assert "\x1b" not in to_terminal(blocks)
