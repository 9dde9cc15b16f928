"""The text of an evidence file: plain text, PDF, DOCX or xlsx, told apart by content."""

import io
import zipfile
from typing import NamedTuple

from ..errors import InputError
from .text import decode

MAX_UNPACKED = 50_000_000


class Extract(NamedTuple):
    text: str
    notice: str | None = None
    """What was not read."""


def extract(data: bytes, where: str) -> Extract:
    if data[:1024].lstrip().startswith(b"%PDF-"):
        from .pdf import read_pdf

        return Extract(*read_pdf(data, where))
    if data.startswith(b"PK\x03\x04"):
        return _office(data, where)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{where}: an encrypted or old Office file. Save it as DOCX, xlsx or PDF with no password.")
    return Extract(decode(data, where))


def _office(data: bytes, where: str) -> Extract:
    from .word import read_docx
    from .workbook_text import read_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            folders = {name.partition("/")[0] for name in archive.namelist()}
            if not folders & {"word", "xl"}:
                raise InputError(f"{where}: this binary file is not DOCX or xlsx. Give one of those, PDF or text.")
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise InputError(f"{where}: it unpacks to over the limit of 50 MB. Give only the part that matters.")
            # This reads in small pieces, so a member that understates its size fails before it is unpacked.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")
            return Extract(*(read_docx(archive, where) if "word" in folders else read_workbook(data, where)))
    except InputError:
        raise
    except Exception as error:  # a damaged file surfaces as nearly any exception
        raise InputError(f"{where}: the document cannot be read ({str(error)[:200]}). Save it again.") from None
