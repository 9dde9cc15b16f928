"""`run`, `runs`, `show` and `init`, as a user types them."""

import io
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from orchestrator import read_decision
from tests.lab import ROOT, priced
from tests.replies import DECISION, good


@pytest.fixture
def given(lab):
    return [lab.write("decision.json", DECISION), "--config", lab.config_file(models=priced())]


def test_the_report_leads_with_the_answer_and_progress_goes_to_standard_error(council, given):
    ran = council("run", *given)

    order = ["postgres: Move to PostgreSQL", "Confidence\nhigh", "judgement, not a proof", "Dissent"]
    order += ["What would change it", "Disclosures", "Cost: $0.0"]
    assert ran.code == 0
    assert [ran.out.index(part) for part in order] == sorted(ran.out.index(part) for part in order)
    assert ran.err.count("answered") == 6


def test_a_run_can_be_listed_and_shown_again(council, given, tmp_path):
    first, second = (council("run", *given, "--json").json for _ in range(2))

    assert [run["run_id"] for run in council("runs", "--json").json] == [second["run_id"], first["run_id"]]
    assert council("show", first["run_id"], "--format", "json").json == first
    assert "postgres (high)" in council("runs").out
    assert council("show", "last", "--format", "md").out.startswith("# Which store")

    (tmp_path / "adr.md").write_text(council("show", "last", "--format", "adr").out)
    record = read_decision(tmp_path / "adr.md")
    assert (len(record.options), record.expected) == (2, record.options[0].id)
    assert "Billing appends invoices" in record.context


def test_logs_are_json_on_request(council, given):
    ran = council("run", *given, "--log-json", "--json")

    sent = [event for event in map(json.loads, ran.err.splitlines()) if event["event"] == "call.sent"]
    assert len(sent) == 6
    wanted = {"run": ran.json["run_id"], "round": "synthesis", "seat": "chair-1", "model": "lab/gamma-1", "attempt": 1}
    assert sent[-1].items() >= wanted.items()


def test_a_decision_from_flags_or_standard_input(council, lab, tmp_path, monkeypatch):
    (tmp_path / "bench.txt").write_text("It took 4 seconds.")
    config = ["--config", lab.config_file(), "--json"]
    flags = [
        "--question",
        "Tabs?",
        "--option",
        "Tabs",
        "--option",
        "Spaces",
        "--evidence",
        f"measured:{tmp_path}/bench.txt",
    ]
    assert council("run", *flags, *config).json["option"] == "tabs"
    assert "It took 4 seconds." in lab.calls[0].text

    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(json.dumps(DECISION).encode())))
    assert council("run", "-", *config).json["decision_id"] == "billing"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--question", "Why?"], "Not both"),
        (["-m", "nowhere/model"], "no provider 'nowhere'"),
        (["-m", "anthropic/claude-haiku-5-5"], "$ANTHROPIC_API_KEY is not set"),
        (["--preset", "arch"], "architecture"),
        (["--mode", "solo"], "lightweight"),
        (["--store", "."], "is a folder"),
    ],
)
def test_bad_usage_exits_2_before_any_call(council, lab, given, more, message):
    ran = council("run", *given, *more)

    assert (ran.code, ran.out, lab.calls) == (2, "", [])
    assert message in ran.err


def test_a_bad_decision_names_the_file_the_place_and_the_cure(council, lab):
    path = lab.write("bad.json", DECISION | {"evidence": [{"text": "x", "lable": "measured"}]})
    ran = council("run", path, "--config", lab.config_file())

    assert (ran.code, lab.calls) == (2, [])
    assert all(part in ran.err for part in ("bad.json", "evidence[", "label"))


def test_a_declined_run_exits_4(council, lab):
    facts = {"consequential": False, "unresolved": True, "evidence_sufficient": True}
    ran = council(
        "run", lab.write("d.json", DECISION | {"activation": facts}), "--config", lab.config_file(), "--if-warranted"
    )

    assert ran.code == 4
    assert "consequential is false" in ran.out


def test_init_writes_files_that_work_and_replaces_nothing(council, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert council("init").code == 0
    assert council("run", "decision.yaml", "--dry-run", "--json").json["estimate"]["calls"] == 6
    assert council("init").code == 2


@pytest.mark.parametrize(
    ("path", "preset"),
    [
        ("job-queue/decision.yaml", "general"),
        ("refactoring/decision.yaml", "complexity-refactoring"),
        ("api-versioning.md", "architecture"),
    ],
)
def test_the_examples_run(council, lab, path, preset):
    result = council("run", ROOT / "examples" / path, "--preset", preset, "--config", lab.config_file(), "--json").json

    assert (result["status"], len(result["options"]) >= 2) == ("complete", True)


def test_scripted_replies_are_marked_as_such(council, lab, monkeypatch):
    def line(sign):
        return good(
            SimpleNamespace(schema={"properties": [sign]}, text='Option "postgres"\nResponse A\nResponse B\nResponse C')
        )

    script = {"member": line("decisive_evidence"), "reviewer": line("ranking"), "chair": line("checked_claims")}
    monkeypatch.setenv("COUNCIL_SCRIPT", str(lab.write("script.json", script)))
    ran = council("run", lab.write("d.json", DECISION), "-m", "scripted/one")

    assert ran.code == 0
    assert ran.out.index("they are scripted") < ran.out.index("Recommendation")


def test_help_imports_no_sdk():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "orchestrator", "--help"], capture_output=True, text=True, check=True
    )

    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"anthropic", "openai", "mistralrs", "genai_prices", "sqlalchemy", "pydantic"}
