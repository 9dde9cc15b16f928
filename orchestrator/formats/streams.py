"""A text file of any size, line by line."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from .documents import parse_document
from .text import decode, encoding_of, read_bytes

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
    if b"\0" not in sample:
        file.seek(0)
        decoder, sample = codecs.getincrementaldecoder("utf_8")(), b""
        try:
            while sample := file.read(_CHUNK):
                decoder.decode(sample)
            decoder.decode(b"", final=True)
            return "utf_8"
        except UnicodeDecodeError:
            # Only whole lines that are not ASCII say anything of a code page.
            file.seek(0)
            sample = b""
            for line in iter(lambda: file.readline(MAX_LINE), b""):
                if not line.isascii() and len(sample := sample + line) > _CHUNK:
                    break
            if any(not line.isascii() and encoding_of(line) == "utf_8" for line in sample.splitlines()[:20]):
                raise InputError(f"{where}: some lines are UTF-8 and others are not. Save it all as UTF-8.") from None
    decode(sample, where)  # refuses binary data
    return encoding_of(sample) or "utf_8"
