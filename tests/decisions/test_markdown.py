from pathlib import Path

import pytest

from orchestrator.decisions import build_packet, parse_decision, read_decision

RECORDS = Path(__file__).parents[3] / "shared/data/adr/records"

NOTES = """---
tags: billing
owner: finance
---
# Which store?

Intro words.

## Options

Lead-in words.

- Postgres
  - needs a server
- CSV (status quo)

Remember:

- a side note

## Evidence

- measured: Lost 3 rows.
- [contract] [Retention](docs/retention.md)

## Constraints

- No new hires

## Sources

- `billing/store.py`
- A talk with finance

## Timeline

By March.
"""

MADR = """---
status: SECRET
---
# SECRET title

* Deciders: SECRET

## 1. Context

Jobs get lost. <!-- SECRET --> Which queue?

## Considered Options

* Option 1: Kafka (chosen)
* Option 2: Cron

## Decision Outcome

Chosen option: "Kafka", because SECRET.

### Kafka

SECRET

### Assumptions

SECRET

## Pros and Cons of the Options

### Option 2

* Good, because simple

#### Cost

Free.

#### Status

SECRET

## Kafka

* Bad, because heavy

## Rollout of Kafka

SECRET
"""


def test_ordinary_markdown_loses_nothing():
    decision = parse_decision(NOTES, "f")
    assert decision.question == "Which store?"
    options = [(o.description, o.status_quo) for o in decision.options]
    assert options == [("Postgres\n- needs a server", False), ("CSV (status quo)", True)]
    evidence = [(e.label, e.file or e.text) for e in decision.evidence]
    assert evidence == [("measured", "Lost 3 rows."), ("contract", "docs/retention.md")]
    assert (decision.constraints, decision.tags) == (("No new hires",), ("billing",))
    assert [source.path for source in decision.sources] == ["billing/store.py"]
    for words in (
        "Intro words",
        "Lead-in words",
        "a side note",
        "A talk with finance",
        "Timeline",
        "By March",
    ):
        assert words in decision.context
    assert "owner" in decision.notices[0]


@pytest.mark.parametrize(
    "options",
    [
        "### Red\nwarm\n#### Cost\nlow\n### Blue\ncold",
        "| Name | Feel |\n|-|-|\n| Red | warm |\n| Blue | cold |",
    ],
)
def test_options_as_headings_or_a_table(options):
    red, blue = parse_decision(f"# Which?\n## Options\n{options}", "f").options
    assert (red.id, blue.id) == ("red", "blue")
    assert "warm" in red.description
    assert "cold" in blue.description


def test_a_decided_record_hides_its_answer():
    decision = parse_decision(MADR, "f")
    assert "SECRET" not in build_packet(decision).model_dump_json()
    assert decision.question == "Jobs get lost. Which queue?"
    kafka, cron = decision.options
    assert kafka.description == "Option 1: Kafka\n\n* Bad, because heavy"
    assert cron.description == "Option 2: Cron\n\n* Good, because simple\n\n#### Cost\n\nFree."
    assert decision.expected == kafka.id
    assert "Rollout of Kafka" in decision.notices[-1]


def test_an_outcome_that_names_no_option_is_not_expected():
    assert parse_decision(MADR.replace('Chosen option: "Kafka"', "We will not use Kafka"), "f").expected is None


def test_no_break_spaces_after_markers():
    pasted = MADR.replace("# ", "#\xa0").replace("* ", "*\xa0")
    assert parse_decision(pasted, "f") == parse_decision(MADR, "f")


def test_nygard():
    decision = parse_decision(
        "# 4. SECRET\n\nDate: SECRET\n\n## Status\n\nAccepted\n\n## Context\n\nJobs get lost.\n\n"
        "## Decision\n\nSECRET\n\n## Consequences\n\nSECRET",
        "f",
    )
    assert decision.question.endswith("Jobs get lost.")
    assert "SECRET" not in decision.model_dump_json()
    assert "Accepted" not in decision.model_dump_json()


@pytest.mark.parametrize("decision", ["TBD", "Which queue?"])
def test_an_open_record_withholds_nothing(decision):
    read = parse_decision(f"# Queues\n## Context\nJobs get lost.\n## Decision\n{decision}", "f")
    assert not any("Withheld" in notice for notice in read.notices)
    assert "Queues" in read.question + read.context
    assert decision in read.question + read.context


@pytest.mark.skipif(not RECORDS.is_dir(), reason="the public records are not here")
@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("jabref-0002", [3, 8, 4], 1),
        ("jabref-0003", [10, 11, 9], 1),
        ("jabref-0010", [0, 0], 0),
        ("jabref-0044", [8, 15, 6, 1, 3, 2], 1),
        ("jabref-0053", [5, 3, 2], 0),
        ("jabref-0061", [6, 7, 5], 0),
        ("madr-0008", [1, 6, 8, 3, 7, 3], 0),
        ("madr-0016", [2, 4], 0),
    ],
)
def test_public_records(name, arguments, expected):
    (path,) = RECORDS.glob(f"{name}-*.md")
    decision = read_decision(path)
    assert [
        sum(option.description.count(f"\n* {word},") for word in ("Good", "Bad", "Neutral"))
        for option in decision.options
    ] == arguments
    assert decision.expected == decision.options[expected].id
    shown = build_packet(decision).model_dump_json()
    for hidden in ("Chosen option", path.stem, "Consequences", "More Information", "markdownlint"):
        assert hidden not in shown
