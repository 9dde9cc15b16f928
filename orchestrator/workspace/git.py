"""What git knows of a folder. It only reads."""

import os
import subprocess
from pathlib import Path

from ..errors import InputError

_OUTER = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def git(folder: Path, *arguments: str) -> bytes:
    # A repository's own monitor command is not run.
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments]
    environment = {name: value for name, value in os.environ.items() if name not in _OUTER}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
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


def changed_since(folder: Path, commit: str) -> dict[str, bytes]:
    """Each file that differs from the commit, with what it held then."""
    new = names(folder, "ls-files", "--others", "--exclude-standard")
    listed = iter(names(folder, "diff", "--name-status", "--relative", "--no-renames", "--ignore-submodules", commit))
    held = {
        name: git(folder, "cat-file", "blob", f"{commit}:./{name}") if status == "M" else b""
        for status, name in zip(listed, listed, strict=True)
    }
    return dict.fromkeys(new, b"") | held
