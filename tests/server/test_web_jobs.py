"""Whole jobs in a browser, from an empty store, each checked again after a restart."""

import json
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from docx import Document
from openpyxl import load_workbook
from playwright.sync_api import expect

from tests.batch.test_own_sheet import vendors
from tests.lab import priced
from tests.loopback import Error, Hang, Say
from tests.replies import by_role, good
from tests.server.test_browser import ask, press

pytestmark = pytest.mark.browser

RECORD = """# Which store?

## Options
- Postgres
- CSV

## Constraints
- No more than one day of downtime.

## Evidence
- measured: [the load test](../notes/Load%20Test.docx)
"""


def is_accessible(page):
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page).response["violations"]
        serious = [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ]
        assert serious == [], page.url
    page.set_viewport_size({"width": 360, "height": 700})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size({"width": 1200, "height": 800})
    return width <= 360


def restart(server, page):
    server.kill()
    server.start()
    page.reload()


def follow(page, name):
    page.get_by_role("link", name=name).first.press("Enter")


def test_a_record_is_uploaded_with_its_files_and_back_is_harmless(lab, serve, page, tmp_path):
    (tmp_path / "0001.md").write_text(RECORD)
    (tmp_path / "terms.txt").write_text("Invoices are kept for ten years.")
    document = Document()
    document.add_paragraph("With 30 writers the CSV file lost 3 rows.")
    document.save(tmp_path / "Load Test.docx")
    page.goto((server := serve()).url)
    page.get_by_text("I have a decision record").press("Enter")
    assert is_accessible(page)
    page.get_by_label("Decision record").set_input_files(tmp_path / "0001.md")
    page.get_by_label("Evidence files Choose").set_input_files(tmp_path / "terms.txt")
    page.get_by_label("Label of terms.txt").select_option("contract")
    page.get_by_label("lab/gamma-1").uncheck()
    press(page, "Estimate")
    expect(page.get_by_role("alert")).to_have_text(
        "The record links to Load Test.docx. Add that file under Evidence files."
    )

    page.get_by_label("Evidence files Choose").set_input_files(tmp_path / "Load Test.docx")
    press(page, "Estimate")
    expect(page.locator("main")).to_contain_text("No more than one day of downtime")
    assert is_accessible(page)
    press(page, "Start")
    expect(page.get_by_label("The answer")).to_be_visible()
    assert all(words in lab.calls[0].text for words in ("lost 3 rows", '(contract), from the file "terms.txt"'))
    assert {call.model for call in lab.calls} == {"alpha-1", "beta-1"}
    restart(server, page)
    assert is_accessible(page)
    with page.expect_download() as download:
        follow(page, "Download this page")
    assert download.value.suggested_filename == f"council-{page.url.rpartition('/')[2]}.html"
    page.go_back()
    expect(page.locator("main")).to_contain_text("You have started this")
    assert len(lab.calls) == 6


def test_rows_are_added_and_removed_each_with_its_label(lab, serve, page):
    ask(page, serve(), "measured: One.\nheuristic: Two.\ninferred: Three.")
    press(page, "Add an option")
    page.keyboard.type("SQLite")
    press(page, "Remove Option 1")
    press(page, "Add evidence")
    page.keyboard.type("Four.")
    page.get_by_label("Label of Evidence 2").select_option("formal")
    page.get_by_label("Question", exact=True).fill("")
    press(page, "Estimate")
    expect(page.get_by_role("alert")).to_have_text("Question: write the question to decide.")
    page.get_by_label("Question", exact=True).fill("Which?")
    press(page, "Estimate")
    kinds = page.locator("table").first.locator("td:nth-child(2)")
    expect(kinds).to_have_text(["measured", "heuristic", "inferred", "formal", "option", "option", "unknown"])
    expect(page.locator("table").first).not_to_contain_text("Postgres")


def test_a_run_at_its_cap_or_short_of_a_seat_is_no_dead_end(lab, serve, page):
    ask(page, server := serve(models=priced()))
    page.get_by_label("Cap in USD").fill("0.04")
    press(page, "Estimate")
    expect(page.locator(".answer")).to_contain_text("The cap is $0.0400")
    expect(page.locator(".answer .warn")).to_contain_text("likely to stop part-way, and a cap of $")
    lab.script = lambda call: Say(json.dumps(good(call)), output_tokens=1000)
    press(page, "Start")
    expect(page.get_by_label("New cap in USD")).to_be_visible()
    restart(server, page)
    expect(page.locator(".card.replied").first).to_contain_text("Move, because rows are being lost.")
    assert (is_accessible(page), "--max-cost" in page.inner_text("main")) == (True, False)

    lab.script = by_role(reviewer=lambda call: Error(400, "No."))
    press(page, "Resume")
    expect(page.locator(".notice")).to_contain_text("Weigh the answer with that in mind")
    follow(page, "ask again")
    expect(page.get_by_label("Option 1", exact=True)).to_have_value("Postgres")


def test_seven_live_tabs_leave_the_site_usable_and_a_cancelled_run_says_so(lab, serve, page):
    lab.script = lambda call: Hang()
    ask(page, server := serve())
    press(page, "Estimate")
    press(page, "Start")
    expect(page.locator(".card.thinking")).to_have_count(3)
    assert is_accessible(page)
    for _ in range(6):
        page.context.new_page().goto(page.url)
    press(page, "Cancel")
    press(page, "Cut them off")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    restart(server, page)
    follow(page, "History")
    expect(page.locator(".entry")).to_contain_text("cancelled")
    hour = (int(page.locator("time").get_attribute("datetime")[11:13]) + 9) % 24
    assert (f"{hour:02}:" in page.inner_text("time"), is_accessible(page)) == (True, True)


def test_signing_in_keeps_the_link_and_signing_out_works(serve, page):
    server = serve("--token", "a-long-enough-token")
    # 127.0.0.1 and localhost are two sites to a browser.
    elsewhere = f"http://localhost:{server.port}/login"
    page.goto(f"{server.url}/runs?search=x")
    page.get_by_label("Token").fill("wrong")
    press(page, "Enter")
    expect(page.get_by_role("alert")).to_contain_text("token is wrong")
    assert is_accessible(page)
    page.get_by_label("Token").fill("a-long-enough-token")
    press(page, "Enter")
    expect(page.get_by_label("Search")).to_have_value("x")

    page.goto(elsewhere)
    page.evaluate("address => location.assign(address)", f"{server.url}/batches")
    expect(page.get_by_role("heading", name="Batches")).to_be_visible()
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.goto(f"{server.url}/batches").status == 401


def test_a_sheet_is_tried_run_reviewed_by_keyboard_and_downloaded(lab, serve, page, tmp_path):
    held = threading.Event()

    def vote(call):
        if "\nV20\n" in call.text and not held.is_set():
            return Hang()
        if "\nV7\n" in call.text:
            return Error(400, "Too odd.")
        return good(
            call,
            option="reject"
            if call.model == "beta-1" and ("\nV1\n" in call.text or "\nV2\n" in call.text)
            else "approve",
        )

    lab.script = vote
    (tmp_path / "policy.txt").write_text("Approve no vendor that is late.")
    page.goto((server := serve(models=priced())).url)
    follow(page, "Sheet")
    page.get_by_label("Sheet Choose").set_input_files(vendors(tmp_path / "vendors.xlsx", 25))
    page.get_by_label("Question").fill("Approve this vendor?")
    page.get_by_label("Option 1", exact=True).fill("approve")
    page.get_by_label("Option 2", exact=True).fill("reject")
    page.get_by_label("Evidence files Choose").set_input_files(tmp_path / "policy.txt")
    assert is_accessible(page)
    press(page, "Choose the columns")
    page.get_by_role("checkbox", name="Outcome").uncheck()
    press(page, "Update the preview")
    expect(page.get_by_label("The price")).to_contain_text("75 calls")
    assert (is_accessible(page), lab.calls) == (True, [])
    press(page, "Try 10 rows")
    follow(page, "Go on to all 25 rows")
    press(page, "Run all rows")
    expect(page.get_by_role("status")).to_contain_text("24 of 25 runs done")
    server.kill()
    held.set()
    server.start()
    expect(page.get_by_role("status")).to_contain_text("Finished")
    assert all("Outcome" not in call.text and "no vendor that is late" in call.text for call in lab.calls)

    page.get_by_label("Show").select_option("review")
    press(page, "Apply")
    expect(page.locator("tbody tr")).to_contain_text(["approve 2, reject 1", "V2 · 002", "Too odd"])
    assert is_accessible(page)
    follow(page, "Review 3 rows")
    expect(page.locator("dl")).to_contain_text("V1")
    other = page.context.new_page()
    other.goto(page.url)
    assert is_accessible(page)
    page.get_by_label("Your name").fill("Purchasing")
    page.keyboard.press("Enter")
    page.keyboard.press("2")
    expect(page.locator("dl")).to_contain_text("V2")
    other.keyboard.press("1")
    expect(other.get_by_role("alert")).to_contain_text("Purchasing has just ruled “reject”")
    page.keyboard.press("s")
    expect(page.locator("dl")).to_contain_text("V7")

    restart(server, page)
    follow(page, "vendors.xlsx")
    with page.expect_download() as download:
        follow(page, "Download the sheet")
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    header, *rows = load_workbook(saved)["Vendors"].iter_rows(min_row=3, values_only=True)
    assert (saved.name, [row[header.index("final")] for row in rows[:3]]) == (
        "vendors-decided.xlsx",
        ["approve", "reject", "approve"],
    )
    follow(page, "V1 · 001")
    follow(page, "Its batch")
    follow(page, "Batches")
    expect(page.locator(".entry")).to_contain_text("lab/alpha-1")
    assert is_accessible(page)


def test_an_unrecognised_record_is_drafted_and_then_decided(lab, serve, page, tmp_path):
    (tmp_path / "0004.md").write_text("# Per E-Mail\n\n## Kontext\n\nPorto ist teuer.\n\n## Entscheidung\n\nE-Mail.\n")
    page.goto(serve().url)
    page.get_by_text("I have a decision record").press("Enter")
    page.get_by_label("Decision record").set_input_files(tmp_path / "0004.md")
    press(page, "Estimate")
    expect(page.locator("form .warn")).to_contain_text("Have a model draft the decision")
    follow(page, "Change it")
    press(page, "Have a model draft the decision")
    press(page, "Start")
    expect(page.get_by_role("heading", level=1)).to_have_text("A decision drafted from 0004.md")
    assert is_accessible(page)
    press(page, "Check it, and put it to a council")
    press(page, "Estimate")
    press(page, "Start")
    expect(page.get_by_text("Move the invoices to a database.").first).to_be_visible()
    assert (len(lab.calls), [call for call in lab.calls[1:] if "Entscheidung" in call.text]) == (7, [])
