"""What git knows of a folder. It only reads."""

import os
import subprocess
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from unidiff import PatchSet, UnidiffParseError

from ..errors import InputError

_OUTER = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_DIFF = ("diff", "--relative", "--ignore-submodules=dirty")


class Held(NamedTuple):
    mode: int
    data: bytes


def git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    # A repository's own monitor command is not run.
    command = ["git", "-c", "core.fsmonitor=false", "-c", "core.quotepath=false", "--no-optional-locks", *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in _OUTER}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            input=given,
            capture_output=True,
            timeout=300,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"{folder}: git is needed to tell what it ignores, and cannot be run ({error}).") from None
    if done.returncode:
        raise InputError(f"{folder}: git {arguments[0]} failed. {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def line(folder: Path, *arguments: str) -> str:
    """A git command's one line of output, or "" if it fails."""
    try:
        return git(folder, *arguments).decode(errors="replace").removesuffix("\n")
    except InputError:
        return ""


def top(folder: Path) -> Path | None:
    """The repository that holds the folder. None also where that repository ignores the folder."""
    found = next((each for each in (folder, *folder.parents) if _is_repository(each)), None)
    return None if found is None or (found != folder and line(folder, "check-ignore", ".")) else found


def _is_repository(folder: Path) -> bool:
    return (folder / ".git").is_file() or (folder / ".git/HEAD").is_file()


def names(folder: Path, command: str, *arguments: str) -> list[str]:
    return [os.fsdecode(name) for name in git(folder, command, "-z", *arguments).split(b"\0") if name]


def fork_point(folder: Path, ref: str) -> str:
    """Where HEAD left `ref`, as a pull request is compared. In a shallow clone, `ref` itself."""
    if top(folder) is None:
        raise InputError(f"--diff needs a git repository, and {folder} is in none.")
    commit = line(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if not commit:
        raise InputError(f"--diff {ref}: {folder} has no such commit. Fetch it, or check the name.")
    return line(folder, "merge-base", commit, "HEAD") or commit


def changed_since(folder: Path, commit: str) -> dict[str, Held | None]:
    """Each file that differs from the commit, with what it was then. None stands for a file that is new."""
    listed = iter(names(folder, *_DIFF, "--raw", "--no-abbrev", "--no-renames", commit))
    rows = {name: row[1:].split() for row, name in zip(listed, listed, strict=True)}
    old = {name: (int(mode, 8), blob) for name, (mode, _, blob, *_) in rows.items() if mode not in ("000000", "160000")}
    blobs = BytesIO(git(folder, "cat-file", "--batch", given="".join(f"{blob}\n" for _, blob in old.values()).encode()))
    held = dict.fromkeys([*names(folder, "ls-files", "--others", "--exclude-standard"), *rows])
    for name, (mode, _) in old.items():
        if not (size := blobs.readline().split()[-1]).isdigit():
            raise InputError(f"{folder}: git does not hold {name} as it was in {commit[:12]}. Fetch that commit whole.")
        held[name] = Held(mode, blobs.read(int(size) + 1)[:-1])
    return held


def renames(folder: Path, commit: str) -> dict[str, str]:
    """By a file's name, the name that it had in the commit."""
    listed = iter(names(folder, *_DIFF, "--name-status", "--find-renames", "--diff-filter=R", commit))
    return {new: old for _, old, new in zip(listed, listed, listed, strict=True)}


def hunks(folder: Path, commit: str) -> dict[str, list[tuple[int, int]]]:
    """By file, the first and last line of each hunk, as a pull request shows them."""
    form = ("-U3", "--inter-hunk-context=0", "--find-renames", "--no-color", "--src-prefix=a/", "--dst-prefix=b/")
    text = git(folder, *_DIFF, *form, "--no-ext-diff", "--no-textconv", commit).decode(errors="replace")
    try:
        files = PatchSet(text, metadata_only=True)
    except UnidiffParseError:
        return {}  # A review then says everything in its summary.
    return {file.path: [(h.target_start, h.target_start + h.target_length - 1) for h in file] for file in files}


def messages(folder: Path, commit: str) -> str:
    """Those of the commits since, oldest first."""
    return line(
        folder, "log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B", f"{commit}..HEAD"
    ).strip()
