import io
import zipfile

import docx
import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from orchestrator.errors import InputError
from orchestrator.formats.attachments import extract


def pdf(*pages, password=None):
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


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pdf(""), "has no text"),
        (lambda: pdf("x", password="secret"), "encrypted"),
        (lambda: pdf("x")[:100], "cannot be read"),
        (lambda: archive("xl/workbook.xml", "<a/>"), "not DOCX"),
        (lambda: archive("word/document.xml", "<a"), "cannot be read"),
        (lambda: archive("word/document.xml", bytes(50_000_001)), "unpacks to over"),
        (lambda: b"\xd0\xcf\x11\xe0\xa1", "encrypted or old"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        extract(make(), "f")
