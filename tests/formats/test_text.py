import os

import pytest

from orchestrator.errors import InputError
from orchestrator.formats.text import decode, read_text

FRENCH = "Faut-il déménager à Besançon ? Ça coûte 5 € – “très” cher.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(encoding):
    assert decode(FRENCH.replace("\n", "\r\n").encode(encoding), "f") == FRENCH


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Café or thé?", "cp1252"),
        ("Größe über 5 m²?", "cp1252"),
        ("question: Is £5 too much? It’s “cheap”.", "cp1252"),
        ("Какую базу данных нам следует выбрать для нового сервиса?", "cp1251"),
        ("新しいサービスにはどのデータベースを使うべきですか。", "cp932"),
        ("Hangi veritabanını seçmeliyiz? Şirket için", "cp1254"),
        ("Skal vi flytte til Århus eller Køge?", "cp1252"),
        ("Don’t ship", "cp1252"),
        ("\x1b[31mred\x1b[0m\n" * 9, "utf-8"),
        ("a +AGE- b ~{ab~}", "utf-8"),
        ('<meta charset="windows-1252"> café', "utf-8"),
        pytest.param("x" * 300_000 + "é", "utf-8", id="late"),
    ],
)
def test_code_pages(text, encoding):
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", bytes(range(256)), b"\0" * 64, b"%PDF-1.4"])
def test_binaries_are_refused(data):
    with pytest.raises(InputError, match="f: this is binary"):
        decode(data, "f")


def test_what_is_no_readable_file(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    os.mkfifo(tmp_path / "pipe")
    causes = {
        "gone": "no such file",
        ".": "folder",
        "pipe": "pipe",
        "big": "10 bytes",
        "a\0": "cannot be read",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_text(tmp_path / name, limit=10)
    assert read_text(tmp_path / "big", limit=11) == "x" * 11
