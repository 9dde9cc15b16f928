import pytest

from orchestrator.protocols.council.ballots import aggregate, ballot_fault, read_label

MEMBERS = {"Response A": "one", "Response B": "two", "Response C": "three"}


@pytest.mark.parametrize("text", ["b", "B", " response B ", "RESPONSE\tb", "Response B"])
def test_spellings_of_a_label(text):
    assert read_label(text) == "Response B"


@pytest.mark.parametrize("text", ["", "2", "A or B", "Response B is best"])
def test_other_text_is_not_guessed_at(text):
    assert read_label(text) == text


def test_a_fault_says_all_that_is_wrong():
    assert ballot_fault(["c", "A", "Response B"], list(MEMBERS)) is None
    assert ballot_fault(["A", "a", "D"], list(MEMBERS)) == (
        "missing: Response B, Response C; repeated: Response A; unknown: 'D'"
    )


def test_the_median_decides_before_first_places():
    members = MEMBERS | {"Response D": "four"}
    # A has ranks 1, 3, 3, 4, 4 and B has 2, 4, 4, 3, 2: the same mean and median, and A was once first.
    by_firsts = aggregate(["ABCD", "CDAB", "CDAB", "CDBA", "CBDA"], members)
    assert [each.member for each in by_firsts.ranking][-2:] == ["one", "two"]
    # A has ranks 1, 3, 3, 1, 3 and B has 2, 2, 2, 3, 2: the same mean, and B has the better median.
    by_median = aggregate(["ABC", "CBA", "CBA", "ACB", "CBA"], MEMBERS)
    assert [each.member for each in by_median.ranking] == ["three", "two", "one"]


@pytest.mark.parametrize("rankings", [[], [["A", "B"]]])
def test_only_valid_ballots_are_counted(rankings):
    with pytest.raises(ValueError, match="ballot"):
        aggregate(rankings, MEMBERS)
