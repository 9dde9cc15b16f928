"""A text file of any size, line by line."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import InputError
from .documents import parse_document
from .text import encoding_of, not_text, read_bytes

JSON_LINES = (".jsonl", ".ndjson")
MAX_FILE_BYTES = 2_000_000_000
MAX_LINE = 40_000_000
_CHUNK = 1 << 16


def require_file(path: Path) -> None:
    if not path.is_file():
        read_bytes(path)  # raises the error that explains why it cannot be read
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: the file is over the limit of 2 GB. Split it.")


def lines(path: Path) -> Iterator[str]:
    """The file's lines, with every kind of line end read as LF."""
    require_file(path)
    number = 0
    try:
        with path.open("rb") as raw:
            encoding = _encoding(raw, str(path))
            raw.seek(0)
            with io.TextIOWrapper(raw, encoding) as file:
                for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                    if len(line) >= MAX_LINE:
                        raise InputError(f"{path}, line {number}: it is over the limit of 10 MB for a decision.")
                    yield line.lstrip("\ufeff")
    except UnicodeError:
        raise InputError(
            f"{path}: after line {number} the text is in another encoding. Save it all as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    """The location and the parsed JSON of each line that is not blank."""
    for number, line in enumerate(lines(path), 1):
        if line.strip():
            yield (where := f"{path}, line {number}"), parse_document(line, "json", where, lines=False)


def _encoding(file: io.BufferedReader, where: str) -> str:
    sample = file.read(_CHUNK)
    if b"\0" not in sample:  # Only the lines that are not ASCII say anything of a code page, and they may come late.
        file.seek(0)
        telling = list(islice((line for line in iter(lambda: file.readline(MAX_LINE), b"") if not line.isascii()), 200))
        sample = b"".join(telling) or sample
        if len({encoding_of(line) in ("utf-8", "UTF-8-SIG") for line in telling[:20]}) > 1:
            raise InputError(f"{where}: some lines are UTF-8 and others are not. Save it all as UTF-8.")
    if not (encoding := encoding_of(sample)):
        raise not_text(where)
    return encoding
