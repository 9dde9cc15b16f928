import subprocess
import sys
import threading

import pytest
from playwright.sync_api import expect

from tests.loopback import Hang
from tests.replies import ANSWER, CODE, by_role, role_of

pytestmark = pytest.mark.browser

HOSTILE = "<script>window.hit=1</script><img src='http://127.0.0.1:1/x.png'>"
HOSTILE += " ![x](http://127.0.0.1:1/y.png) \x1b[31mred</textarea>"


def ask(page, server, evidence="measured: With 30 writers the CSV file lost 3 rows."):
    page.goto(server.url)
    page.get_by_label("Question", exact=True).fill("Which store?")
    page.get_by_label("Option 1", exact=True).fill("Postgres")
    page.get_by_label("Option 2", exact=True).fill("CSV")
    page.get_by_label("Evidence 1", exact=True).fill(evidence)


def press(page, name):
    page.get_by_role("button", name=name).press("Enter")


def test_a_council_is_watched_through_a_reload_and_a_restart(lab, serve, page):
    server, reviews = serve(), threading.Event()
    lab.script = lambda call: (
        Hang() if role_of(call) == "chair" else role_of(call) == "reviewer" and not reviews.wait(30)
    )
    ask(page, server)
    press(page, "Estimate")
    expect(page.locator(".answer")).to_contain_text("6 calls")
    assert lab.calls == []
    press(page, "Start")
    expect(page.locator(".card.replied")).to_have_count(3)
    page.reload()
    reviews.set()
    expect(page.locator(".card.replied")).to_have_count(5)

    server.kill()
    expect(page.get_by_role("status")).to_contain_text("cannot be reached")
    lab.script = lambda call: None
    server.start()
    expect(page.get_by_label("The answer")).to_contain_text("Move the invoices to a database.")
    page.get_by_role("link", name="E1").last.click()
    expect(page.locator(".item:target")).to_contain_text("lost 3 rows")
    page.locator(".call summary").first.press("Enter")
    expect(page.locator(".call[open]")).to_contain_text("Your seat: member")

    page.get_by_label("A follow-up question").fill("When should we move?")
    press(page, "Estimate the follow-up")
    press(page, "Start")
    expect(page.get_by_label("The answer")).to_be_visible()
    assert "An earlier council was asked: Which store?" in lab.calls[-1].text
    page.get_by_role("link", name="follows an earlier run").click()
    expect(page.get_by_role("link", name="When should we move?")).to_be_visible()


def test_a_panel_gets_its_consent_on_a_phone(lab, serve, page):
    page.set_viewport_size({"width": 360, "height": 700})
    ask(page, serve())
    page.get_by_label("Protocol").select_option("panel")
    press(page, "Estimate")
    press(page, "Start")
    expect(page.get_by_role("button", name="Consent")).to_be_visible()
    assert (len(lab.calls), "Durability" in page.inner_text("main")) == (1, True)
    press(page, "Decline")
    expect(page.locator("main")).to_contain_text("You declined")
    press(page, "Consent")
    expect(page.locator("main")).to_contain_text("4 of 4 axes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_hostile_text_stays_text(lab, serve, page, tmp_path):
    def show(*flags):
        return subprocess.check_output([sys.executable, "-m", "orchestrator", "show", "last", *flags], text=True)

    lab.script = by_role(member={"recommendation": HOSTILE}, chair={"recommendation": HOSTILE})
    ask(page, server := serve(), HOSTILE)
    press(page, "Estimate")
    press(page, "Start")
    expect(page.get_by_label("The answer")).to_be_visible()
    assert HOSTILE in lab.calls[0].text
    (tmp_path / "run.html").write_text(show("--format", "html"))

    for url in (page.url, (tmp_path / "run.html").as_uri()):
        page.goto(url)
        # The evidence is shown as it is, and the four answers are rendered.
        shown = page.inner_text("main")
        assert [shown.count(part) for part in (HOSTILE.split(" ![")[0], "![x]", "\\x1b[31mred</textarea>")] == [5, 1, 5]
        assert (page.locator("main img, main script").count(), page.evaluate("window.hit")) == (0, None)
    assert all(url.startswith((server.url, "file:", "data:")) for url in page.fetched)
    assert "\x1b" not in show()


def test_code_in_an_answer_is_copied_byte_for_byte(lab, serve, page):
    lab.script = by_role(member={"recommendation": ANSWER}, chair={"recommendation": ANSWER})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 360, "height": 700})
    ask(page, serve())
    press(page, "Estimate")
    press(page, "Start")
    page.get_by_label("The answer").locator("pre").first.select_text()
    page.keyboard.press("Control+c")

    assert page.evaluate("navigator.clipboard.readText()").removesuffix("\n") == CODE.removesuffix("\n")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
