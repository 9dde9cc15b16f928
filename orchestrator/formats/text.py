"""Files to bytes, and bytes to text."""

import re
import stat
import sys
from pathlib import Path

from ..errors import InputError

MAX_BYTES = 10_000_000

_WESTERN = "cp1252"
_ENCODINGS = [
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *(_WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "cp950", "gb18030"),
]
_MARKS = {b"\xff\xfe\0\0": "utf_32_le", b"\xff\xfe": "utf_16_le", b"\xfe\xff": "utf_16_be"}
# Tabs, page breaks, bells, backspaces, colour codes and the DOS end mark all occur in real logs.
_BINARY = re.compile(r"\A%PDF-|[\x00-\x06\x10-\x19]")


def decode(data: bytes, where: str) -> str:
    """The text that the bytes hold, with LF line ends and no byte-order mark."""
    encoding = encoding_of(data)
    text = encoding and data.decode(encoding)
    if text is None or _BINARY.search(text):
        raise InputError(f"{where}: this is binary data, not text. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str | None:
    """The likeliest codec. A byte-order mark stays in the text that it gives, so encoding that gives the bytes back."""
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if marked or b"\0" not in data:
        try:
            data.decode(marked or "utf_8")
        except UnicodeDecodeError:
            pass
        else:
            return marked or "utf_8"

    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    best = matches.best()
    if best is None:
        return None
    # A few accented letters fit several code pages equally well; the commonest takes the tie.
    western = (_WESTERN in m.could_be_from_charset and m.chaos <= best.chaos for m in matches)
    return _WESTERN if any(western) else best.encoding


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
