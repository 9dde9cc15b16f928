"""The text of a PDF, page by page."""

import io
import logging

from pypdf import PdfReader

from ..errors import InputError
from .faults import SURROGATE
from .text import MAX_BYTES

# Without a handler, each flaw that pypdf repairs is printed to standard error.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(data: bytes, where: str) -> tuple[str, str]:
    """The text with page marks, and a notice of what was not read."""
    try:
        pages = _pages(data, where)
    except InputError:
        raise
    except Exception as error:  # a damaged file surfaces as nearly any exception
        raise InputError(f"{where}: the PDF cannot be read ({str(error)[:200]}). Export it again.") from None
    if not any(pages):
        raise InputError(f"{where}: the PDF has no text; it may be a scan. Run OCR on it, or give the text.")

    notice = "Figures and images were not read, and tables may have lost their columns."
    if blank := [str(number) for number, page in enumerate(pages, 1) if not page]:
        notice += f" Pages with no text: {', '.join(blank)}."
    return "\n\n".join(f"[page {number}]\n{page}" for number, page in enumerate(pages, 1)), notice


def _pages(data: bytes, where: str) -> list[str]:
    reader = PdfReader(io.BytesIO(data))
    # Many PDFs are encrypted only to restrict editing, and open with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError(f"{where}: the PDF is encrypted. Save a copy with no password.")
    pages = []
    size = 0
    for page in reader.pages:
        pages.append(SURROGATE.sub("\ufffd", page.extract_text()).replace("\0", "\ufffd").strip())
        size += len(pages[-1])
        if size > MAX_BYTES:
            raise InputError(f"{where}: its text is over the limit of 10 MB. Give only the pages that matter.")
    return pages
