import pytest

from tests.replies import DECISION
from tests.trees import project

FILES = {
    "docs/a.md": "one\ntwo\nthree\nfour\n",
    "docs/deep/b.txt": "bee",
    "docs/logo.png": b"\x89PNG\0\0",
    "docs/.env": "K=v",
}


@pytest.fixture
def packet(council, lab, tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path / "work", FILES))
    config, decision = lab.config_file(), lab.write("decision.json", DECISION)

    def dry_run(flag, subject=decision):
        return council("run", subject, "--evidence", flag, "--dry-run", "--format", "json", "--config", config)

    return dry_run


@pytest.mark.parametrize(
    ("flag", "texts"),
    [
        ("docs", ["one\ntwo\nthree\nfour", "bee"]),
        ("measured:docs/", ["one\ntwo\nthree\nfour", "bee"]),
        ("docs/**/*.txt", ["bee"]),
        ("docs/a.md:2-3", ["two\nthree"]),
        ("contract:docs/a.md:4", ["four"]),
    ],
)
def test_folders_globs_and_lines_with_a_question_or_a_file(packet, flag, texts):
    assert [item["text"].strip() for item in packet(flag).json["packet"]["evidence"][2:]] == texts
    assert [item["text"].strip() for item in packet(flag, "--question=Which?").json["packet"]["evidence"]] == texts


def test_what_a_folder_leaves_out_is_named(packet):
    assert all(name in packet("docs").out for name in ("logo.png", ".env"))


@pytest.mark.parametrize(
    ("flag", "words"), [("docs/*.pdf", "no file"), ("docs/a.md:9-12", "4 lines"), ("docs/a.md:3-2", "3-2")]
)
def test_refusals(packet, flag, words):
    ran = packet(flag)

    assert (ran.code, words in ran.err) == (2, True)


def test_a_folder_that_is_too_large_names_the_cure(packet, council, lab, tmp_path):
    project(tmp_path / "work", {f"many/{n}.txt": "word " * 400_000 for n in range(6)})
    assert "--repo" in packet("many").err

    config = lab.config_file(models={name: {"context_window": 8000} for name in lab.config()["pool"]})
    ran = council("run", "--question=Which?", "--evidence", "many/1.*", "--config", config)
    assert (ran.code, "--repo" in ran.err, lab.calls) == (2, True, [])
