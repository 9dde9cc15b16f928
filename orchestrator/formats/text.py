"""Files to bytes, and bytes to text."""

import stat
import sys
from contextlib import suppress
from pathlib import Path

import chardet

from ..errors import InputError

MAX_BYTES = 10_000_000

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "cp949", "big5", "gb18030"),
]
_LOG_CONTROLS = bytes.maketrans(b"\a\b\x1a\x1b", b"    ")
"""Logs are full of these, which would count as signs of binary data."""


def encoding_of(data: bytes) -> str | None:
    """The codec of a text, or None for binary data."""
    found = chardet.detect(data.translate(_LOG_CONTROLS), max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def decode(data: bytes, where: str) -> str:
    """The text that the bytes hold, with LF line ends and no byte-order mark."""
    with suppress(UnicodeError):
        if (encoding := encoding_of(data)) and "\0" not in (text := data.decode(encoding)):
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise not_text(where)


def not_text(where: str) -> InputError:
    return InputError(f"{where}: this is binary data, not text. Save it as UTF-8 text.")


def read_bytes(path: Path, *, limit: int = MAX_BYTES) -> bytes:
    """A regular file's bytes. Pipes and devices are refused unopened, as reading one may never end."""
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            raise InputError(f"{path}: this is a folder. Name a file in it.")
        if not stat.S_ISREG(mode):
            raise InputError(f"{path}: this is a pipe or device, not a file. Save its content to a file.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path}: no such file. Check the path.") from None
    except PermissionError:
        raise InputError(f"{path}: permission denied. Make the file readable.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read ({reason}). Check the path.") from None
    if len(data) > limit:
        size = f"{limit / 1e6:g} MB" if limit >= 100_000 else f"{limit:,} bytes"
        raise InputError(f"{path}: the file is over the limit of {size}. Shorten or split it.")
    return data


def read_text(path: Path, *, limit: int = MAX_BYTES) -> str:
    return decode(read_bytes(path, limit=limit), str(path))


def read_input(name: str) -> tuple[str, str]:
    """The text of a file, or of standard input for `-`, and what to call it in an error."""
    if name != "-":
        return read_text(Path(name)), name
    if len(data := sys.stdin.buffer.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise InputError("standard input: it is over the limit of 10 MB. Shorten it.")
    return decode(data, "standard input"), "standard input"
