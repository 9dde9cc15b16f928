import io
import zipfile

import docx
import openpyxl
import pytest
from openpyxl.styles import Font
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject, TextStringObject

from orchestrator.errors import InputError
from orchestrator.formats.attachments import extract


def pdf(*pages, password=None, notes=()):
    def names(**entries):
        values = {k: NameObject(v) if isinstance(v, str) else v for k, v in entries.items()}
        return DictionaryObject({NameObject(f"/{k}"): v for k, v in values.items()})

    writer = PdfWriter()
    for text in pages:
        page = writer.add_blank_page(200, 200)
        font = names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
        page[NameObject("/Resources")] = names(Font=names(F=font))
        content = StreamObject()
        content.set_data(f"BT /F 9 Tf 9 9 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    for note in notes:
        entries = {k: v if v.startswith("/") else None for k, v in note.items()}
        annotation = names(**{k: v for k, v in entries.items() if v})
        annotation.update({NameObject(f"/{k}"): TextStringObject(note[k]) for k, v in entries.items() if not v})
        writer.add_annotation(0, annotation)
    if password:
        writer.encrypt(password)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def archive(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr(name, content)
    return buffer.getvalue()


def test_pdf_pages_are_marked():
    text, notice = extract(pdf("Lost 3 rows", "", "Done"), "f")
    assert text == "[page 1]\nLost 3 rows\n\n[page 2]\n\n\n[page 3]\nDone"
    assert "Figures" in notice
    assert "no text: 2." in notice


def test_docx_keeps_tables_in_place():
    document = docx.Document()
    document.add_paragraph("Before")
    for cell, value in zip(document.add_table(1, 2).rows[0].cells, ["p99", "40 ms"], strict=True):
        cell.text = value
    document.add_page_break()
    document.add_paragraph("After")
    document.save(buffer := io.BytesIO())
    text, notice = extract(buffer.getvalue(), "f")
    assert text == "[page 1]\nBefore\n| p99 | 40 ms |\n\n[page 2]\nAfter"
    assert "Figures" in notice


def test_a_pdfs_form_values_and_comments_are_read():
    notes = [
        {"Subtype": "/Widget", "FT": "/Tx", "T": "rent", "V": "950 €"},
        {"Subtype": "/Widget", "FT": "/Btn", "T": "pets", "V": "/Off"},
        {"Subtype": "/Widget", "FT": "/Tx", "T": "empty"},
        {"Subtype": "/Text", "Contents": "Too dear."},
        {"Subtype": "/StrikeOut"},
    ]
    text, notice = extract(pdf("Rent:", notes=notes), "f")
    assert text.splitlines()[1:5] == [
        "Rent:",
        "[form field rent] 950 €",
        "[form field pets] not ticked",
        "[comment] Too dear.",
    ]
    assert "struck out on these pages, and was read as if it were not: 1." in notice


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def math(name, **parts):
    inner = "".join(f"<m:{part}><m:r><m:t>{text}</m:t></m:r></m:{part}>" for part, text in parts.items())
    return f"<m:oMath><m:{name}>{inner}</m:{name}></m:oMath>"


@pytest.mark.parametrize("space", ["schemas.openxmlformats.org/wordprocessingml/2006", "purl.oclc.org/ooxml"])
@pytest.mark.parametrize(
    ("paragraph", "meaning"),
    [
        (run("It ") + run("does ", "<w:strike/>") + run("not ", "<w:dstrike/>") + run("pay"), "It ~~does not~~ pay"),
        (run("It ") + run("does not", '<w:strike w:val="0"/>'), "It does not"),
        (run("Live ") + run("gone", '<w:rStyle w:val="Derived"/>'), "Live ~~gone~~"),
        ('<w:pPr><w:pStyle w:val="Struck"/></w:pPr>' + run("gone"), "~~gone~~"),
        (run("10") + run("-6", '<w:vertAlign w:val="superscript"/>'), "10⁻⁶"),
        (run("2") + run("n+1", '<w:vertAlign w:val="superscript"/>'), "2^(n+1)"),
        (run("1") + run("st", '<w:vertAlign w:val="superscript"/>'), "1st"),
        (run("CO") + run("2", '<w:vertAlign w:val="subscript"/>'), "CO₂"),
        (run("1") + math("f", num="1", den="4"), "1 1/4"),
        (math("f", num="a+b", den="2") + run(", ") + math("sSup", e="10", sup="6"), "(a+b)/2, 10⁶"),
        (math("rad", deg="", e="x+1") + math("d", e="y"), "√(x+1)(y)"),
        (run("a ") + '<w:r><w:sym w:font="Symbol" w:char="F0A3"/></w:r>' + run(" 5"), "a ≤ 5"),
        (run("Shown") + run(" secret", "<w:vanish/>"), "Shown"),
    ],
)
def test_a_docx_keeps_its_meaning(space, paragraph, meaning):
    spaces = f'xmlns:w="http://{space}/main" xmlns:m="http://{space}/math"'
    styles = '<w:style w:styleId="Struck"><w:rPr><w:strike/></w:rPr></w:style>'
    styles += '<w:style w:styleId="Derived"><w:basedOn w:val="Struck"/></w:style>'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as file:
        file.writestr("word/document.xml", f"<w:document {spaces}><w:body><w:p>{paragraph}</w:p></w:body></w:document>")
        file.writestr("word/styles.xml", f"<w:styles {spaces}>{styles}</w:styles>")
    text, notice = extract(buffer.getvalue(), "f")
    assert text == f"[page 1]\n{meaning}"
    assert ("~~" in notice, "Hidden" in notice) == ("~~" in meaning, "vanish" in paragraph)


def test_a_workbook_is_evidence():
    book = openpyxl.Workbook()
    for row in (["Plan", "Share"], [], ["a|b", 0.25], ["Old", "=B3*2"]):
        book.active.append(row)
    book.active["B3"].number_format, book.active["A4"].font = "0%", Font(strike=True)
    book.create_sheet("Salaries").append(["secret"])
    book["Salaries"].sheet_state = "hidden"
    book.save(buffer := io.BytesIO())
    text, notice = extract(buffer.getvalue(), "f")
    assert text.splitlines() == [
        "[sheet Sheet]",
        "[row 1] | Plan | Share |",
        "[row 3] | a\\|b | 25% |",
        "[row 4] | ~~Old~~ | [a formula with no saved value: =B3*2] |",
    ]
    assert "not read: Salaries." in notice


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pdf(""), "has no text"),
        (lambda: pdf("x", password="secret"), "encrypted"),
        (lambda: pdf("x")[:100], "cannot be read"),
        (lambda: archive("ppt/presentation.xml", "<a/>"), "not DOCX or xlsx"),
        (lambda: archive("xl/workbook.xml", "<a/>"), "no xlsx file that can be read"),
        (lambda: archive("word/document.xml", "<a"), "cannot be read"),
        (lambda: archive("word/document.xml", bytes(50_000_001)), "unpacks to over"),
        (lambda: b"\xd0\xcf\x11\xe0\xa1", "encrypted or old"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        extract(make(), "f")
