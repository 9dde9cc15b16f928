"""The revision that a source file was read at."""

import hashlib
from pathlib import Path

from ..workspace.git import line

UNCOMMITTED = "+uncommitted"


def revision(path: Path, data: bytes) -> str | None:
    """HEAD of the file's repository, marked when the bytes are not that commit's. None outside git."""
    # `git status` would run the repository's own filter and monitor commands, so blob ids are compared.
    commit = line(path.parent, "rev-parse", "HEAD")
    algorithm = {40: "sha1", 64: "sha256"}.get(len(commit))
    if algorithm is None:
        return None
    blob = line(path.parent, "rev-parse", f"HEAD:./{path.name}")
    # A checkout on Windows has CRLF where the commit has LF.
    forms = (data, data.replace(b"\r\n", b"\n"))
    blobs = (hashlib.new(algorithm, b"blob %d\0%b" % (len(form), form)).hexdigest() for form in forms)
    return commit if blob in blobs else commit + UNCOMMITTED
