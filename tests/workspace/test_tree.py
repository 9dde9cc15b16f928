import random

import pytest

from orchestrator.workspace import Lookup, Snapshot, Tree
from orchestrator.workspace.changes import between, followed
from orchestrator.workspace.lookups import look_up
from orchestrator.workspace.secrets import mask
from tests.trees import project


@pytest.mark.parametrize("commit", [True, False])
def test_what_a_snapshot_shows(tmp_path, commit):
    files = {".gitignore": "*.log\nbuild/\n", "a.log": "x", "build/b": "x", "sub/.env.local": "x", "id_rsa": "x"}
    root = project(tmp_path / "root", files | {"big.txt": "x" * 2_000_001, "b.bin": b"\0"}, commit=commit)
    project(root, {"new.txt": "Le café est très bon.".encode("cp1252")})
    for name, target in {
        "alias": "new.txt",
        "sneak": "sub/.env.local",
        "peek": "a.log",
        "up": "..",
        "loop": "loop",
    }.items():
        (root / name).symlink_to(target)
    refused = ["a.log", "sneak", "peek", "up/root/app.py", "loop", "big.txt", "b.bin", ".git/config", "id_rsa"]

    with Tree(Snapshot.take(root, tmp_path / "kept")) as tree:
        (root / "new.txt").write_text("later")
        assert list(tree.files) == [".gitignore", "app.py", "new.txt"]
        assert tree.lines("./sub/../alias") == ["Le café est très bon."]
        assert all(look_up(tree, Lookup(kind="read", path=path)).text.startswith("Refused") for path in refused)


@pytest.mark.parametrize(
    "text",
    [
        "key = AKIA" + "SECRET12" * 2,
        'DB_PASSWORD = "SECRET12"',
        '{"api_key": "SECRET12"}',
        "Possible hardcoded password: 'SECRET12'",
        "postgres://app:SECRET12@db/x",
        "token: ghp_" + "SECRET12" * 5,
        "-----BEGIN RSA PRIVATE KEY-----\n" + ("SECRET12" * 8 + "\n") * 3 + "-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_masked_and_lines_keep_their_numbers(text):
    assert "SECRET12" not in mask(text)
    assert mask(text).count("\n") == text.count("\n")


def test_plain_code_is_not_masked():
    code = (
        'token = next(tokens)\npassword = os.environ["PASSWORD"]\nsecret = f"{prefix}-x"\nurl = "http://host:8000/a@b"'
    )
    assert mask(code) == code


def test_a_kept_line_is_followed_through_random_edits():
    pick = random.Random(1)
    for _ in range(200):
        before = [f"line {n}" for n in range(20)]
        after = [new for old in before for new in pick.choice([[old]] * 4 + [[], [f"x{old}"], [f"y{old}", old]])]
        changes = list(between("f", *("\n".join(lines).encode() for lines in (before, after))))
        for number, line in enumerate(before, 1):
            if line in after:
                assert followed((number, number), changes) == (after.index(line) + 1,) * 2


def test_a_repetitive_file_counts_as_one_change():
    before = [f"line {n % 150}" for n in range(60_000)]
    after = ["x" if n % 500 == 7 else line for n, line in enumerate(before)]
    (change,) = between("f", *("\n".join(lines).encode() for lines in (before, after)))
    assert (change.line, change.removed) == (8, 59_501)
