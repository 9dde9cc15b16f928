"""The text of a PDF, page by page, with its form values and comments."""

import io
import logging
from collections.abc import Iterator
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.generic import NameObject

from ..errors import InputError
from .faults import SURROGATE
from .text import MAX_BYTES

# Without a handler, each flaw that pypdf repairs is printed to standard error.
logging.getLogger("pypdf").addHandler(logging.NullHandler())

_MARKS = {"/StrikeOut": "a strike-out on this page", "/Caret": "text to insert", "/Stamp": "stamp"}


def read_pdf(data: bytes, where: str) -> tuple[str, str]:
    """The text with page marks, and a notice of what was not read."""
    try:
        pages, caveats = _pages(data, where)
    except InputError:
        raise
    except Exception as error:  # a damaged file surfaces as nearly any exception
        raise InputError(f"{where}: the PDF cannot be read ({str(error)[:200]}). Export it again.") from None
    if not any(pages):
        raise InputError(f"{where}: the PDF has no text; it may be a scan. Run OCR on it, or give the text.")

    notice = "Figures and images were not read, and tables may have lost their columns."
    if blank := [str(number) for number, page in enumerate(pages, 1) if not page]:
        notice += f" Pages with no text: {', '.join(blank)}."
    return "\n\n".join(f"[page {number}]\n{page}" for number, page in enumerate(pages, 1)), notice + caveats


def _pages(data: bytes, where: str) -> tuple[list[str], str]:
    reader = PdfReader(io.BytesIO(data))
    # Many PDFs are encrypted only to restrict editing, and open with the empty password.
    if reader.is_encrypted and not reader.decrypt(""):
        raise InputError(f"{where}: the PDF is encrypted. Save a copy with no password.")
    pages = []
    size = 0
    for page in reader.pages:
        text = "\n".join([page.extract_text().strip(), *_annotations(page)])
        pages.append(SURROGATE.sub("\ufffd", text).replace("\0", "\ufffd").strip())
        size += len(pages[-1])
        if size > MAX_BYTES:
            raise InputError(f"{where}: its text is over the limit of 10 MB. Give only the pages that matter.")
    caveats = " Its XFA form was not read." * bool(reader.xfa)
    if struck := [str(number) for number, page in enumerate(pages, 1) if f"[{_MARKS['/StrikeOut']}]" in page]:
        caveats += f" Some text is struck out on these pages, and was read as if it were not: {', '.join(struck)}."
    return pages, caveats


def _annotations(page: PageObject) -> Iterator[str]:
    """What was filled in or noted on a page. A button of a group repeats the group's value, which is given once."""
    lines = []
    for each in (annotation.get_object() for annotation in page.annotations or ()):
        kind = each.get("/Subtype") if isinstance(each, dict) else "/Link"
        if kind == "/Widget":
            if each.get_inherited("/FT") != "/Sig" and (value := _filled_in(each.get_inherited("/V"))):
                lines.append(f"[form field {each.get_inherited('/TU') or each.get_inherited('/T')}] {value}")
        elif kind not in ("/Link", "/Popup") and ("/Contents" in each or kind == "/StrikeOut"):
            lines.append(f"[{_MARKS.get(str(kind), 'comment')}] {_filled_in(each.get_inherited('/Contents'))}".strip())
    yield from dict.fromkeys(lines)


def _filled_in(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_filled_in, value))
    if isinstance(value, NameObject):
        return "not ticked" if value == "/Off" else value.removeprefix("/")
    return value.strip() if isinstance(value, str) else ""
