"""A quote is compared as a reader sees the text."""

import random
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from orchestrator.engine.replies import quotes
from orchestrator.engine.replies.quotes import NOT_THERE, Quotable
from tests.lab import ROOT, SHARED

TABLE = "| Workers | Jobs a second |\n|---:|:--|\n| 8 | 1,740 |\n| 1 | 2 |"


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("The p99 was **14 s** at peak.", "p99 was 14 s at peak"),
        ("The p99 was **14 s** at peak.", "was **14 s** at"),
        ("The p99 was **14 s** at peak.", "14 s** at peak."),
        ("It is _very_ slow with `fsync` on.", "it is very slow with fsync on"),
        ("See [the load test](https://e.test/a_(b)) for more.", "See the load test for more"),
        ("See [the load test](https://e.test/a) for more.", "See [the load test](https://e.test/a) for"),
        ("See [the load test][1] for<br>more &amp; more.", "the load test for more & more"),
        ("It hits 85–90% of the time.", "hits 85-90% of the time"),
        ("It hits 85 – 90% of the time.", "hits 85-90% of the time"),
        ("It is fast—but it loses rows.", "is fast - but it loses"),
        ("It is fast -- but it loses rows.", "is fast—but it loses"),
        ("It fell to −5 degrees today.", "fell to -5 degrees"),
        ("> The first line,\n> and the second.", "first line, and the second"),
        ("> The first line,\n> and the second.", "first line,\n> and the second"),
        ("- No downtime\n- Low cost", "No downtime Low cost"),
        ("* No downtime\n* Low cost", "No downtime - Low cost"),
        ("1. No **downtime**\n2. Low cost", "No downtime Low cost"),
        ("1. No **downtime**\n2. Low cost", "1. No downtime 2. Low cost"),
        ("- Simplicity\n- Speed", "Simplicity"),
        (TABLE, "Jobs a second 8 1,740"),
        (TABLE, "| 8 | 1,740 |"),
        ("The mainte-\nnance window is well-\nknown here.", "The maintenance window is well-known"),
        ("The mainte\u00adnance of the ﬁle store.", "maintenance of the file store"),
        ("It costs ~~40~~ 212 dollars a day.", "It costs 212 dollars"),
        ("It costs ~~40~~ 212 dollars a day.", "It costs ~~40~~ 212 dollars"),
        ("It holds 10<sup>6</sup> rows in all.", "holds 10⁶ rows in all"),
        ("We can’t lose the team's data.", "We can't lose the team"),
        ("# Retry once,\n# then give up.\nx = 1", "Retry once, then give up"),
    ],
)
def test_an_honest_quote_verifies(text, quote):
    assert Quotable(text).fault(quote) is None


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        ("The p99 was **14 s** at peak.", "p99 was 15 s at peak"),
        ("The p99 was **1.4 s** at peak.", "4 s at peak"),
        ("The p99 was 14 s at peak.", "The p99 was 1"),
        ("It hits 85–90% of the time.", "90% of the time"),
        ("It hits 85–90% of the time.", "hits 8590% of the time"),
        ("The hit rate is 85–90%.", "hit rate is 85"),
        ("It fell to -5 degrees today.", "fell to 5 degrees"),
        ("It fell to -5 degrees today.", "5 degrees today"),
        ("It fell to 5 degrees today.", "fell to -5 degrees"),
        ("The error is 1e-5 at most.", "error is 1e5 at most"),
        ("Then set x = -y and stop.", "set x = y and stop"),
        ("It needs a < b to hold.", "needs a > b to hold"),
        ("It takes 2*3 workers in all.", "takes 23 workers in all"),
        ("It holds 10⁶ rows in all.", "holds 106 rows in all"),
        ("It takes 1½ days in all.", "takes 11/2 days in all"),
        (TABLE, "8 1,740 12"),
        ("It is **not** safe to deploy.", "It is safe to deploy"),
        ("It is not safe to deploy.", "It is ... safe to deploy"),
        ("It is unsafe to deploy now.", "safe to deploy now"),
        ("It is un-\nsafe to deploy now.", "safe to deploy now"),
        ("These are non-blocking calls to Redis.", "blocking calls to Redis"),
        ("In this case we can't do it.", "In this case we can"),
        ("In this case we cannot do it.", "In this case we can"),
        ("It ~~does not work~~ works on Windows.", "It does not work"),
        ("It <del>does not work</del> works on Windows.", "does not work"),
        ("~~We will move to Redis in May.~~", "We will move to Redis"),
        ("It works well on Windows.", "It ~~never~~ works well"),
    ],
)
def test_a_changed_number_sign_or_negation_fails(text, quote):
    assert Quotable(text).fault(quote) == NOT_THERE


def rendered_words(markdown):
    seen, parser = [], HTMLParser()
    parser.handle_data = seen.append
    parser.feed(MarkdownIt().enable(["table", "strikethrough"]).render(markdown))
    return "".join(seen).split()


def changed(span, chance):
    """The span with one number or one negation changed, in each way that it allows."""
    for number in re.finditer(r"\d+", span):
        yield f"{span[: number.start()]}{int(number[0]) + chance.randint(1, 9)}{span[number.end() :]}"
        yield from [f"{span[: number.start()]}-{span[number.start() :]}"] * (span[number.start() - 1] == " ")
    for negation in re.finditer(r"(?<=\w )(?:not?|never) (?=\w)|(?<=\w)n['’]t\b", span):
        yield span[: negation.start()] + span[negation.end() :]
    words = span.split()
    at = chance.randrange(1, len(words))
    yield " ".join([*words[:at], "not", *words[at:]])


@pytest.mark.parametrize("folder", [SHARED / "data/adr/records", ROOT / "examples"], ids=["real", "ours"])
def test_rendered_spans_of_records_verify_until_they_are_changed(folder):
    if not folder.is_dir():
        pytest.skip("needs the shared data")
    chance, honest, false = random.Random(1), 0, 0
    for path in sorted(folder.glob("*.md")):
        text, words = Quotable(path.read_text()), rendered_words(path.read_text())
        for _ in range(150):
            start = chance.randrange(len(words) - 6)
            span = " ".join(words[start : start + chance.randint(6, 25)])
            assert text.fault(span) is None, span
            # A change may give what the record says in another place.
            wrong = [each for each in changed(span, chance) if each not in " ".join(words)]
            assert [each for each in wrong if text.fault(each) is None] == []
            honest, false = honest + 1, false + len(wrong)
    assert false > honest >= 300


def test_a_long_text_reads_the_same_in_pieces_as_whole(monkeypatch):
    rng = random.Random(22)
    words = ["non-", "safe", "is", "a", "don't", "5", "- 7", "co-\nop", "~~not so~~", "**b**", "10²", "—", "\n"]
    text = " ".join(rng.choices(words, k=5000))
    whole = vars(quotes.Reading(text))
    monkeypatch.setattr(quotes, "_PIECE", 7)
    assert vars(quotes.Reading(text)) == whole
