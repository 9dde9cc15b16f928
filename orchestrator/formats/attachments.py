"""The text of an evidence file: plain text, PDF or DOCX, told apart by content."""

from typing import NamedTuple

from ..errors import InputError
from .text import decode


class Extract(NamedTuple):
    text: str
    notice: str | None = None
    """What was not read."""


def extract(data: bytes, where: str) -> Extract:
    if data[:1024].lstrip().startswith(b"%PDF-"):
        from .pdf import read_pdf

        return Extract(*read_pdf(data, where))
    if data.startswith(b"PK\x03\x04"):
        from .word import read_docx

        return Extract(*read_docx(data, where))
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{where}: an encrypted or old Office file. Save it as DOCX or PDF with no password.")
    return Extract(decode(data, where))
