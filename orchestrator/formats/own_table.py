"""Finding the table in a file whose column names we cannot know."""

import re
from collections import Counter
from pathlib import Path

from ..errors import InputError
from .tables import NO_SEPARATOR, Table, Top, is_workbook, several_sheets, tops

_FIGURE = re.compile(r"[\d\W]+")
_CURE = "Name one of its columns, as in --map id=Name."


def guess_table(path: Path, sheet: str | None = None, *, has_header: bool = True) -> Table:
    """The header is the first row that is as wide as any. Where that is in doubt, the file is refused."""
    part, top = _likeliest(path, tops(path, sheet))
    if not has_header:
        return Table(path, part, 0, [str(n + 1) for n in range(max(len(cells) for _, cells in top))])
    # A first cell may be blank, above an index.
    widths = [sum(bool(cell.strip()) for cell in cells[1:]) + any(map(str.strip, cells)) for _, cells in top]
    first = widths.index(max(widths))
    header = [cell.strip() for cell in top[first][1]]
    above = next((width for width in reversed(widths[:first]) if width), 0)
    if above > max(1, widths[first] / 2):
        raise InputError(f"{path}: it is not clear whether row {first + 1} or one above it is the header. {_CURE}")
    if header and any(_FIGURE.fullmatch(cell) and not re.fullmatch(r"#|%|(19|20)\d\d", cell) for cell in header):
        raise InputError(f"{path}: there seems to be no header row, as row {first + 1} holds figures. Add one. {_CURE}")
    return Table(path, part, first + 1, header)


def _likeliest(path: Path, parts: dict[str, Top]) -> tuple[str, Top]:
    sizes = {part: (_filled if is_workbook(path) else _evenness)(top) for part, top in parts.items()}
    best = max(sizes, key=lambda part: (sizes[part], part == NO_SEPARATOR))
    if not _filled(parts[best]):
        raise InputError(f"{path}: it is empty.")
    if is_workbook(path) and len(rivals := [part for part in sizes if sizes[part] > sizes[best] / 2]) > 1:
        raise several_sheets(path, rivals)
    return best, parts[best]


def _filled(top: Top) -> float:
    return sum(bool(cell.strip()) for _, cells in top for cell in cells)


def _evenness(top: Top) -> float:
    """How many rows a separator parts into the same number of cells. More cells break a tie."""
    widths = Counter(len(cells) for _, cells in top if len(cells) > 1)
    width, rows = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
    return rows + width / 10_000 if rows > 1 and rows * 4 > sum(bool(cells) for _, cells in top) else 0
