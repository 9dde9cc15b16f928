"""A small project to review."""

import json
import subprocess

APP = "def mean(values):\n    total = sum(values)\n    return total / len(values)\n" + "".join(
    f"\n\ndef step_{n}():\n    return {n}\n" for n in range(1, 6)
)
FINDING = {"id": "F1", "severity": "high", "kind": "bug", "claim": "An empty list divides by zero."} | {
    "citations": [{"file": "app.py", "line": 3}]
}


def git(folder, *arguments, input=None):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.autocrlf=false"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, input=input
    ).stdout


def project(folder, files=None, *, commit=False):
    for name, content in ({"app.py": APP} | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    if commit:
        git(folder, "init", "-q", "-b", "main")
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Start")
    return folder


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*") if path.is_file()}


def marker(evidence, task="T"):
    return json.loads((evidence / task / "refutation-required.json").read_text())


def edit(old, new, file="app.py"):
    return {"edits": [{"file": file, "old": old, "new": new}], "notes": []}


def objection(line, text=None, file="app.py"):
    lines = {"file": file if line else None, "start_line": line, "end_line": line}
    return {"objection": text or f"Line {line} is wrong.", "expected_action": "Mend it.", **lines}


def fail(*raised, corrected=()):
    return {"objections": list(raised), "corrected": list(corrected), "verdict": "fail"}
