import hashlib
import subprocess

import pytest

from orchestrator.decisions import Decision, build_packet, decision_from_flags
from orchestrator.errors import InputError


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "outside.txt").write_text("outside")
    (folder := tmp_path / "decisions").mkdir()
    (folder / "a.txt").write_text("  lost 3 rows\n\n")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    return folder


def packet(folder, root=None, **fields):
    return build_packet(Decision(question="Q", **fields).with_origin(folder=folder), root=root)


def test_evidence_is_unmodified_and_paths_are_relative(folder):
    built = packet(folder, evidence=[{"file": str(folder / "a.txt")}, " typed "])
    assert [(e.text, e.file) for e in built.evidence] == [("  lost 3 rows\n\n", "a.txt"), (" typed ", None)]


@pytest.mark.parametrize("path", ["../outside.txt", "..\\outside.txt", "link.txt", "{parent}/outside.txt"])
def test_paths_stay_under_the_folder_or_root(folder, path):
    path = path.format(parent=folder.parent)
    for fields in ({"evidence": {"file": path}}, {"sources": path}):
        with pytest.raises(InputError, match="--root"):
            packet(folder, **fields)
    assert packet(folder, folder.parent, sources=path).sources[0].path == "outside.txt"


def test_files_on_the_command_line_may_lie_anywhere(folder, monkeypatch):
    monkeypatch.chdir(folder)
    built = build_packet(decision_from_flags("Q", ["a"], ["Measured:../outside.txt", "a.txt"]))
    assert [(e.label, e.file) for e in built.evidence] == [("measured", "outside.txt"), ("unknown", "a.txt")]
    with pytest.raises(InputError, match="'mesured' is not a label"):
        decision_from_flags("Q", [], ["mesured:a.txt"])


def test_files_count_towards_the_size_limit(folder):
    (folder / "big.txt").write_text("x" * 6_000_000)
    with pytest.raises(InputError, match=r"evidence\[0\].*10 MB"):
        packet(folder, context="x" * 5_000_000, evidence={"file": "big.txt"})


def test_source_revision(folder):
    def git(*arguments):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()

    def source():
        return packet(folder, sources="a.txt").sources[0]

    git("init", "-q")
    assert source().revision is None
    git("add", "a.txt")
    git("commit", "-qm", "Add")
    assert source().revision == git("rev-parse", "HEAD")
    (folder / "a.txt").write_bytes(b"new")
    assert source().revision == git("rev-parse", "HEAD") + "+uncommitted"
    assert source().sha256 == hashlib.sha256(b"new").hexdigest()


def test_rubric_and_hidden_fields():
    assert build_packet(Decision(question="Q", rubric="own"), rubric=["given"]).rubric == ("own",)
    assert build_packet(Decision(question="Q"), rubric=["given"]).rubric == ("given",)
    hidden = Decision(question="Q", id="x", expected="x", tags="x", leading="x")
    assert build_packet(hidden) == build_packet(Decision(question="Q"))
