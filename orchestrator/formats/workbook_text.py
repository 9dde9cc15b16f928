"""The text of a workbook that is evidence: each visible sheet as a table, with the values that it was saved with."""

import io
from typing import Any

from ..errors import InputError
from .tables import NoValue, cell_text, opened
from .text import MAX_BYTES


def read_workbook(data: bytes, where: str) -> tuple[str, str]:
    """The text with sheet and row marks, and a notice of what was not read."""
    lines, hidden, size = [], [], 0
    with opened(io.BytesIO(data), where) as (values, formulas):
        for sheet in values:
            if sheet.sheet_state != "visible":
                hidden.append(sheet.title)
                continue
            lines.append(f"\n[sheet {sheet.title}]")
            for number, row in enumerate(zip(sheet.iter_rows(), formulas[sheet.title].iter_rows(), strict=True), 1):
                if any(cells := list(map(_cell, *row))):
                    lines.append(f"[row {number}] | {' | '.join(cells)} |")
                if (size := size + sum(map(len, cells)) + 3 * len(cells) + 1) > MAX_BYTES:
                    raise InputError(f"{where}: its text is over the limit of 10 MB. Give only the rows that matter.")
    if not any(line.startswith("[row") for line in lines):
        raise InputError(f"{where}: the workbook has no values in a visible sheet.")
    notice = "Charts, images, comments, colours and currency signs were not read. Hidden rows and columns were."
    return "\n".join(lines).strip(), notice + f" Hidden sheets, not read: {', '.join(hidden)}." * bool(hidden)


def _cell(cell: Any, written: Any) -> str:
    if isinstance(text := cell_text(cell, written), NoValue):
        return f"[a formula with no saved value: {getattr(written.value, 'text', written.value)}]"
    text = " ".join(text.split()).replace("|", "\\|")
    return f"~~{text}~~" if text and cell.font.strike else text
