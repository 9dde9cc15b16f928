"""A user's own table under shared flags, and the rulings that people type into the result."""

import csv
import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from orchestrator.batch.out_file import held
from tests.batch_api import BatchApi
from tests.lab import kill_at, priced, rows_of, store_path
from tests.loopback import Error
from tests.replies import good

HEADER = ["Vendor", "Code", "Since", "Spend", "Double", "Outcome"]
POLICY = "Approve no vendor that is late. " * 400


def vendors(path, count=6):
    book = Workbook()
    book.active.title = "Notes"
    book.active["A1"] = "Kept by purchasing."
    sheet = book.create_sheet("Vendors")
    for row in (["Vendor review"], [], HEADER):
        sheet.append(row)
    for n in range(count):
        sheet.append([f"V{n}", f"00{n}", datetime(2020, 1, n + 1), 1000.5 + n, f"=D{n + 4}*2", "approve"])
        sheet.cell(n + 4, 4).number_format = "#,##0.00"
    sheet["A3"].font = Font(bold=True)
    sheet.add_table(Table(displayName="vendors", ref=f"A3:F{count + 3}"))
    book.save(path)
    # A spreadsheet stores each formula's value beside it, and openpyxl does not.
    with zipfile.ZipFile(path) as saved:
        parts = {name: saved.read(name) for name in saved.namelist()}
    with zipfile.ZipFile(path, "w") as saved:
        for name, data in parts.items():
            saved.writestr(name, data.replace(b"<v></v>", b"<v>42</v>").replace(b"<v/>", b"<v>42</v>"))
    return path


def vote(call):
    """One model rejects V1."""
    rejects = call.model == "beta-1" and "\nV1\n" in call.text
    return good(call, option="reject" if rejects else "approve", reason="=It is on time.")


@pytest.fixture
def job(lab, council, tmp_path):
    (tmp_path / "policy.txt").write_text(POLICY)
    lab.script = vote

    def arguments(*flags, source="vendors.xlsx", out="decided.xlsx"):
        shared = ["--question", "Approve this vendor?", "--option", "approve", "--option", "reject"]
        shared += ["--evidence", f"contract:{tmp_path / 'policy.txt'}", "--protocol", "poll"]
        config = lab.config_file(models=priced(), provider={"prompt_cache": True})
        return ["batch", tmp_path / source, *shared, "--out", tmp_path / out, "--config", config, "--json", *flags]

    def run(*flags, **files):
        lab.calls.clear()
        return council(*arguments(*flags, **files))

    vendors(tmp_path / "vendors.xlsx")
    run.arguments, run.out = arguments, tmp_path / "decided.xlsx"
    return run


def table(path):
    if path.suffix == ".csv":
        return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True)))
    header, *rows = load_workbook(path, data_only=True)["Vendors"].iter_rows(min_row=3, values_only=True)
    return [dict(zip(header, row, strict=True)) for row in rows]


def edit(path, change):
    book = load_workbook(path)
    sheet = book["Vendors"]
    change(sheet, {cell.value: cell.column for cell in sheet[3]})
    book.save(path)


def type_in(path, vendor, column, value):
    def change(sheet, columns):
        row = next(cell.row for cell in sheet["A"] if cell.value == vendor)
        sheet.cell(row, columns[column]).value = value

    edit(path, change)


def reverse(sheet, _):
    last = sheet.max_row
    for number in range(4, last + 1):
        sheet.move_range(f"A{number}:Z{number}", rows=2 * (last - number) + 1)
    sheet.delete_rows(4, last - 3)


def test_the_workbook_comes_back_whole_with_our_columns(job, lab):
    ran = job("--map", "expected=outcome", "--hide", "Spend")
    rows, book = table(job.out), load_workbook(job.out)

    assert (ran.code, ran.json["complete"], ran.json["needs_review"], ran.json["correct"]) == (0, 6, 1, 6)
    assert [rows[1][name] for name in HEADER] == ["V1", "001", datetime(2020, 1, 2), 1001.5, 42, "approve"]
    ours = [rows[1][name] for name in ("option", "confidence", "votes", "reason", "needs_review", "final")]
    assert ours == ["approve", 0.67, "approve 2, reject 1", "=It is on time.", True, "approve"]
    sheet = book["Vendors"]
    assert (book.sheetnames, sheet["E5"].value, sheet["D5"].number_format) == (
        ["Notes", "Vendors"],
        "=D5*2",
        "#,##0.00",
    )
    assert (sheet.tables["vendors"].ref, sheet["J5"].data_type) == ("A3:Q9", "s")
    assert all('Item "Code"' in c.text and "Outcome" not in c.text and "Spend" not in c.text for c in lab.calls)


@pytest.mark.parametrize("wire", ["anthropic"], indirect=True)
def test_the_shared_text_opens_every_prompt_the_same_and_is_cached(job, wire, council):
    wire.script = vote
    assert council(*job.arguments()[:-3], "--config", wire.config_file(models=priced())).code == 0
    first = {json.dumps(call.body["messages"][0]["content"][0]) for call in wire.calls}
    assert (len(wire.calls), len(first)) == (18, 1)
    assert all(words in first.copy().pop() for words in (POLICY, "cache_control"))


@pytest.mark.parametrize("protocol", ["poll", "council"])
def test_the_shared_text_is_stored_once_and_erased_with_its_last_run(job, lab, council, protocol):
    def copies():
        with closing(sqlite3.connect(store_path())) as connection:
            return "".join(connection.iterdump()).count(POLICY)

    lab.script = lambda call: None
    assert job("--protocol", protocol, "--limit", 3).code == 0
    runs = [row["run_id"] for row in table(job.out)[:3]]
    assert (copies(), council("verify", runs[0]).code) == (2, 0)  # As evidence, and as the start of the prompt.
    for run in runs[:2]:
        council("delete", run)
    assert council("verify", runs[2]).code == 0
    council("delete", runs[2])
    assert copies() == 0


def test_a_trial_of_the_first_rows_is_reused(job, lab):
    job("--limit", 2)
    assert [row["option"] for row in table(job.out)] == ["approve"] * 2 + [None] * 4
    type_in(job.out, "V5", "ruling", "reject")
    assert (job().json["reused"], len(lab.calls), table(job.out)[5]["final"]) == (2, 12, "reject")


def test_rulings_and_other_edits_outlive_a_resort_and_a_rerun(job, lab, council):
    def annotate(sheet, _):
        sheet["S3"], sheet["S4"] = "Mine", "call them"
        sheet["A4"].comment = Comment("Ask first.", "A reviewer")

    job()
    type_in(job.out, "V1", "ruling", " Reject")
    edit(job.out, reverse)
    edit(job.out, annotate)
    for _ in range(2):
        assert (job().json["ruled"], lab.calls) == (1, [])
        rows = table(job.out)
        assert [rows[4][name] for name in ("Vendor", "option", "final", "needs_review")] == [
            "V1",
            "approve",
            "reject",
            False,
        ]
        assert (rows[0]["Mine"], load_workbook(job.out)["Vendors"]["A4"].comment.text) == ("call them", "Ask first.")

    job(out="rows.jsonl")
    ruled = rows_of(job.out.with_name("rows.jsonl"))[1]
    assert (ruled["final"], bool(ruled["ruled_by"]), ruled["ruled_at"][:2]) == ("reject", True, "20")
    type_in(job.out, "V1", "ruling", None)
    assert (council("rule", job.out, "--json").json["ruled"], table(job.out)[4]["final"]) == (0, "approve")


@pytest.mark.slow
def test_a_ruling_outlives_a_kill(job, lab):
    job("--limit", 2)
    type_in(job.out, "V1", "ruling", "reject")
    kill_at(lab, job.arguments(), answered=3)
    job.out.unlink()
    assert (job().code, table(job.out)[1]["final"]) == (0, "reject")


def test_a_ruling_typed_while_the_batch_runs_is_kept(job, lab):
    job("--limit", 2)
    once = iter([lambda: type_in(job.out, "V1", "ruling", "reject")])
    lab.script = lambda call: next(once, lambda: None)() or vote(call)
    assert (job().code, table(job.out)[1]["final"], table(job.out)[5]["option"]) == (0, "reject", "approve")


def test_a_changed_input_keeps_the_rulings_and_a_copy_of_the_edited_file(job, tmp_path):
    job("--map", "id=Vendor")
    type_in(job.out, "V1", "ruling", "reject")
    vendors(tmp_path / "vendors.xlsx", 7)
    ran = job("--map", "id=Vendor")
    assert ([row["final"] for row in table(job.out)], "edited-1" in ran.out) == (
        ["approve", "reject", *["approve"] * 5],
        True,
    )
    assert table(tmp_path / "decided.edited-1.xlsx")[1]["ruling"] == "reject"

    (tmp_path / "policy.txt").write_text("Approve all.")
    job("--map", "id=Vendor")
    assert table(job.out)[1]["review_cause"] == "changed since the ruling"


def test_an_edit_that_cannot_be_kept_is_refused_before_any_call(job, lab, tmp_path):
    job("--limit", 2)
    type_in(job.out, "V1", "final", "reject")
    before, ran = job.out.read_bytes(), job()
    assert (ran.code, "row 5: a cell that council writes" in ran.err, lab.calls) == (2, True, [])
    assert job.out.read_bytes() == before

    type_in(job.out, "V1", "final", "approve")
    edit(job.out, lambda sheet, _: sheet.cell(3, 19, "Mine"))
    vendors(tmp_path / "vendors.xlsx", 7)
    assert ("lose its column 'Mine'" in job().err, lab.calls) == (True, [])


def test_a_ruling_that_names_no_option_is_told_and_gives_no_final(job):
    job()
    type_in(job.out, "V1", "ruling", "rejct")
    ran = job()
    assert (ran.code, "'rejct'" in ran.out, table(job.out)[1]["final"]) == (1, True, None)


def test_rule_gives_one_ruling_and_an_old_file_does_not_undo_it(job, council):
    job("--map", "id=Vendor")
    assert council("rule", job.out, "V1", "maybe").code == 2
    assert council("rule", job.out, "V1", "reject", "--by", "Purchasing").code == 0
    assert table(job.out)[1]["final"] == "reject"
    council("rule", "last", "V1", "approve")
    job("--map", "id=Vendor")
    assert table(job.out)[1]["ruling"] == "approve"


def test_two_commands_cannot_share_an_output(job, lab):
    with held(job.out):
        assert ("going already" in job().err, lab.calls) == (True, [])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Vendor,Code,Note\nV0,007,Süd\nV1,008,-5\n", "utf-8"),
        ("sep=;\r\nVendor list;;\r\n;;\r\nVendor;Code;Note\r\nV0;007;Süd\r\n;;\r\nV1;008;-5\r\n", "utf-8-sig"),
        ('Vendor\tCode\tNote\n"V0"\t007\tSüd\nV1\t008\t-5', "utf-16"),
        (",Vendor,Code,Note\n0,V0,007,Süd\n1,V1,008,-5\n", "cp1252"),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(job, lab, tmp_path, text, encoding):
    (tmp_path / "v.csv").write_text("Vendor,Code,Note\nV0,007,Süd\nV1,008,-5\n")
    job(source="v.csv", out="clean.csv")
    assert [(row["Code"], row["Note"]) for row in table(tmp_path / "clean.csv")] == [("007", "Süd"), ("008", "-5")]
    (tmp_path / "v.csv").write_bytes(text.encode(encoding))
    assert (job(source="v.csv", out="other.csv").json["reused"], lab.calls) == (2, [])


def test_a_csv_result_may_be_saved_again_by_a_spreadsheet(job, tmp_path):
    (tmp_path / "v.csv").write_text("Vendor,reason\nV0,new\nV1,old\n")
    job(source="v.csv", out="o.csv")
    rows = table(tmp_path / "o.csv")
    rows[1] |= {"council_ruling": "reject", "council_needs_review": "WAHR", "council_confidence": "0,67"}
    (tmp_path / "o.csv").write_text("\n".join(";".join(row) for row in [rows[0], *(r.values() for r in rows[::-1])]))
    assert job(source="v.csv", out="o.csv").json["ruled"] == 1
    assert (tmp_path / "o.csv").read_text().splitlines()[1].startswith('"V1";"old";"approve"')


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("V0,12\nV1,13\n", [], "no header row"),
        ("Vendor,Spend\nV0,12\n", ["--hide", "Spent"], "Did you mean 'Spend'"),
        ("Vendor,Vendor\nV0,a\n", [], "two columns are named"),
        ("Vendor,Spend\nV0,1\nV0,2\n", ["--map", "id=Vendor"], "is also that of"),
        ("Vendor,Spend\nV0,1\n", ["--map", "name=Vendor"], "the fields are"),
        ("Vendor,Spend\nV0,1,x\nV1,2\n", [], "not clear whether"),
    ],
)
def test_a_sheet_in_doubt_is_refused(job, lab, tmp_path, text, flags, words):
    (tmp_path / "v.csv").write_text(text)
    ran = job(*flags, source="v.csv")
    assert (ran.code, words in ran.err, lab.calls) == (2, True, []), ran.err


def test_rows_that_seats_cannot_tell_apart_are_flagged_before_paying(job):
    assert "cannot tell from an earlier one" in job("--columns", "Double", "--dry-run").out


def test_a_failed_row_needs_review_and_says_why(job, lab):
    lab.script = lambda call: Error(400, "Too odd.") if "\nV2\n" in call.text else vote(call)
    assert job().code == 1
    assert (table(job.out)[2]["review_cause"], "Too odd" in table(job.out)[2]["reason"]) == ("failed", True)


def test_a_split_vote_goes_to_a_council_without_weights(job, lab):
    lab.script = lambda call: vote(call) if "Your seat: voter" in call.text else None
    ran = job("--escalate-below", 0.9)
    assert (ran.json["escalation"]["escalated"], len(lab.calls), len(table(job.out))) == (1, 24, 6)


def test_rulings_are_labels_and_an_audit_makes_them_a_random_sample(job, council):
    job("--map", "id=Vendor", "--audit", 3)
    drawn = [row["Vendor"] for row in table(job.out) if row["review_cause"] == "audit"]
    for vendor in {*drawn, "V1"}:
        council("rule", "last", vendor, "approve")
    job("--map", "id=Vendor", out="rows.jsonl")
    audited = {row["decision_id"] for row in rows_of(job.out.with_name("rows.jsonl")) if row["audit"]}

    assert (len(audited), audited | {"V1"}) == (3, {*drawn, "V1"})
    assert ("no random sample" in council("compare", "last", "--json").out) is ("V1" not in audited)
    sample = council("compare", "last", "--audited", "--json")
    assert (sample.json["decisions"], "no random sample" in sample.out) == (3, False)


@pytest.mark.slow
def test_it_all_goes_through_the_providers_batch_api(job, lab):
    lab.other = BatchApi(vote)
    ran = job("--provider-batch", "--stop-early")
    assert (ran.json["complete"], len(lab.other.ids), lab.calls) == (6, 13, [])
    assert table(job.out)[0]["votes"] == "approve 2, not asked 1"


def test_a_totals_row_is_flagged_before_paying(job, tmp_path):
    (tmp_path / "v.csv").write_text("Vendor,Spend\nV0,1\nTotal,1\n")
    assert "row 3 holds 'Total'" in job("--dry-run", source="v.csv").out
