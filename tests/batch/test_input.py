import json

import openpyxl
import pytest

from orchestrator import InputError
from orchestrator.decisions.many import read_decisions

WANTED = [("007", "Où est le café, près d'ici?", ["Rive gauche", "Rive droite"]), ("8", "Which?", ["A", "B"])]
Q = WANTED[0][1]


def read(path):
    return [(d.id, d.question, [option.description for option in d.options]) for _, d in read_decisions(path)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f'id,question,options\n007,"{Q}",Rive gauche|Rive droite\n8,Which?,"A, B"\n'),
        (
            "a.csv",
            f"List;;\r\nID;Question;OPTION 2;Option 1\r\n007;{Q};Rive droite;Rive gauche\r\n;;;\r\n8;Which?;B;A",
        ),
        (
            "a.csv",
            f'sep=,\n,Id ,Question,Options,Owner\n0,007,"{Q}","- Rive gauche\n- Rive droite",x\n'
            f'1,8,Which?,"[""A"", ""B""]",\n',
        ),
        ("a.tsv", f"id\tquestion\toptions\r007\t{Q}\tRive gauche; Rive droite\r8\tWhich?\tA;B\r"),
        (
            "a.jsonl",
            "\r\n\r\n".join(
                json.dumps({"id": i, "question": q, "options": o}, ensure_ascii=False) for i, q, o in WANTED
            ),
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read(tmp_path / name) == WANTED


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("Decisions")
    for row in (
        ["Title"],
        [],
        ["Id", "Question", "Option A", "Option B"],
        [7, Q, *WANTED[0][2]],
        [8.0, "Which?", "A", "B"],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == WANTED

    sheet["B5"] = "=A1"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="row 5: the formula in B5 has no value"):
        read(tmp_path / "a.xlsx")


def test_a_folder_leaves_out_evidence(tmp_path):
    files = {
        "a.yaml": "question: A?\nevidence: [{file: log.txt}]",
        "b.txt": "B?",
        "log.txt": "Lost 3 rows.",
        "README.md": "x",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert read(tmp_path) == [("a", "A?", []), ("b", "B?", [])]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"id,question\n1,Which, then?\n", "row 2: the cell 'then\\?' stands under no header"),
        (b'id,question\n1,ok\n2,"Which\n', "row 3: its quotes do not pair up"),
        (b"question,optoins\nQ,a|b\n", "Did you mean 'options'"),
        (b'question,options\nQ,"Keep the file as it is, for now"\n', "row 2: options: it is not clear"),
        (b"id,title\n1,Q\n", "no header row"),
        ("question\nCafé?\n".encode() + "Thé?\n".encode("cp1252"), "some lines are UTF-8"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, data, words):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(InputError, match=words):
        read(tmp_path / "a.csv")


def test_cells_take_labels_files_and_the_status_quo(tmp_path):
    (tmp_path / "bench.txt").write_text("Fast.")
    (tmp_path / "a.csv").write_text(
        "question,options,evidence 1,evidence 2\nQ?,Move / Keep (status quo),Measured: 3 lost,bench.txt"
    )
    ((_, decision),) = read_decisions(tmp_path / "a.csv")
    assert [(option.id, option.status_quo) for option in decision.options] == [("move", False), ("keep", True)]
    assert [(each.label, each.text, each.file) for each in decision.evidence] == [
        ("measured", "3 lost", None),
        ("unknown", "", "bench.txt"),
    ]


def test_a_file_cited_by_its_lines_is_no_decision(tmp_path):
    (tmp_path / "a.yaml").write_text("question: Which?\nevidence: [{file: 'notes.txt:1-2'}]")
    (tmp_path / "notes.txt").write_text("One.\nTwo.\n")
    assert [decision.id for _, decision in read_decisions(tmp_path)] == ["a"]
