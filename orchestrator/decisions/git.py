"""The revision that a source file was read at."""

import hashlib
import os
import subprocess
from pathlib import Path

UNCOMMITTED = "+uncommitted"


def revision(path: Path, data: bytes) -> str | None:
    """HEAD of the file's repository, marked when the bytes are not that commit's. None outside git."""
    # `git status` would run the repository's own filter and monitor commands, so blob ids are compared.
    try:
        done = subprocess.run(
            ["git", "rev-parse", "HEAD", f"HEAD:./{path.name}"],
            cwd=path.parent,
            env={name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    commit, _, blob = done.stdout.decode(errors="replace").strip().partition("\n")
    algorithm = {40: "sha1", 64: "sha256"}.get(len(commit))
    if algorithm is None:
        return None
    # A checkout on Windows has CRLF where the commit has LF.
    forms = (data, data.replace(b"\r\n", b"\n"))
    blobs = (hashlib.new(algorithm, b"blob %d\0%b" % (len(form), form)).hexdigest() for form in forms)
    return commit if blob in blobs else commit + UNCOMMITTED
