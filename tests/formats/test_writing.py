import errno
import os
from pathlib import Path

import pytest

from orchestrator.errors import InputError
from orchestrator.formats import writing
from orchestrator.formats.writing import Output, write_files


def outputs(*paths):
    return [Output(path=path, text="né\r\n") for path in paths]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_text_is_written_as_it_is_in_a_new_folder(tmp_path):
    write_files(outputs(tmp_path / "new" / "a", tmp_path / "new" / "b"))
    assert contents(tmp_path / "new") == dict.fromkeys("ab", "né\r\n".encode())


def test_a_private_file_does_not_inherit_the_mode_of_the_one_replaced(tmp_path):
    path = tmp_path / "a"
    path.touch(mode=0o644)
    write_files([Output(path=path, text="secret", private=True)], force=True)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("secret", 0o600)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to("nowhere"), "is a link"),
        (Path.mkdir, "is a folder"),
        (os.mkfifo, "pipe"),
        (lambda path: path.hardlink_to(path.with_name("input")), "also an input"),
    ],
)
def test_force_replaces_only_plain_files(tmp_path, make, message):
    (tmp_path / "input").touch()
    make(tmp_path / "b")
    with pytest.raises(InputError, match=message):
        write_files(outputs(tmp_path / "a", tmp_path / "b"), force=True, inputs=[tmp_path / "input"])
    assert not (tmp_path / "a").exists()


def test_one_file_under_two_names_is_refused(tmp_path):
    (tmp_path / "here").symlink_to(tmp_path)
    with pytest.raises(InputError, match="two outputs"):
        write_files(outputs(tmp_path / "a", tmp_path / "here" / "a"))


@pytest.mark.parametrize(
    ("fault", "raised"), [(OSError(errno.ENOSPC, "full"), InputError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_late_failure_restores_what_was_there(tmp_path, monkeypatch, fault, raised):
    (tmp_path / "a").write_text("old")
    publish = writing._publish

    def fail_at_c(draft, path, undo, *, force):
        if path.name == "c":
            raise fault
        publish(draft, path, undo, force=force)

    monkeypatch.setattr(writing, "_publish", fail_at_c)
    with pytest.raises(raised):
        write_files(outputs(*(tmp_path / name for name in "abc")), force=True)
    assert contents(tmp_path) == {"a": b"old"}


def test_a_file_that_appears_after_the_check_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "b").write_text("theirs"))
    with pytest.raises(InputError, match="b: cannot be written"):
        write_files(outputs(tmp_path / "a", tmp_path / "b"))
    assert contents(tmp_path) == {"b": b"theirs"}


def test_a_file_system_without_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    write_files(outputs(tmp_path / "a"))
    assert contents(tmp_path) == {"a": "né\r\n".encode()}
