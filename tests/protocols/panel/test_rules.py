"""The count and the confidence, for every split of the axes."""

import pytest

from orchestrator.protocols.panel import rules
from orchestrator.protocols.panel.result import Axis, Rebuttal

# Each split of 3 to 6 axes over options, and its level with no rebuttal.
LEVELS = {
    "HIGH": "3 4 31 5 41 6 51",
    "MEDIUM": "21 211 32 311 42 411 321 3111",
    "LOW": "2111 21111",
    "tie": "111 22 1111 221 11111 33 222 2211 111111",
}
SPLITS = [(split, level) for level, splits in LEVELS.items() for split in splits.split()]


def axes_of(split, lost=0):
    options = [f"option-{index}" for index, votes in enumerate(split) for _ in range(int(votes))] + [None] * lost
    return [Axis(name=str(n), definition="", option=option) for n, option in enumerate(options)]


def partitions(total, largest):
    if total == 0:
        return [""]
    return [
        f"{first}{rest}" for first in range(1, min(total, largest) + 1) for rest in partitions(total - first, first)
    ]


def test_the_table_holds_every_split():
    assert sorted(split for split, _ in SPLITS) == sorted(s for n in range(3, 7) for s in partitions(n, n))


@pytest.mark.parametrize("grade", [None, "material", "structural"])
@pytest.mark.parametrize(("split", "level"), SPLITS)
def test_confidence(split, level, grade):
    fields = {"id": "R1", "option": "option-0", "text": "", "raised_by": "", "against": None, "source": ""}
    unaddressed = [Rebuttal(grade=grade, **fields)] if grade else []
    expected = "LOW" if level == "tie" or grade == "structural" else level
    if grade and expected == "HIGH":
        expected = "MEDIUM"
    top, most = rules.count(axes_of(split))

    assert (len(top) > 1, most) == (level == "tie", int(split[0]))
    assert rules.confidence(axes_of(split), unaddressed)[0] == expected


def test_a_lost_advocate_counts_against_the_share_and_a_lost_examination_caps_it():
    assert rules.confidence(axes_of("2", lost=1), [])[0] == "MEDIUM"
    assert rules.confidence(axes_of("2", lost=3), [])[0] == "LOW"
    assert rules.confidence(axes_of("4"), [], lost_examination=True)[0] == "MEDIUM"


@pytest.mark.parametrize(
    ("others", "alike"),
    [
        (["ease of migration", "DURABILITY", "Running cost", "Lock-in"], True),
        (["Durability", "Total running cost", "Migration ease", "Latency"], True),
        (["Durability", "Running cost", "Hiring", "Latency"], False),
        (["Durability", "Licence cost", "Migration risk", "Lock-in"], False),
    ],
)
def test_axes_that_nearly_equal_others(others, alike):
    assert rules.nearly_equal(["Durability", "Running cost", "Migration ease", "Lock-in"], others) == alike
