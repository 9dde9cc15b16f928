import pytest

from orchestrator.batch.review import option_named, reviewed

OPTIONS = [{"id": "a", "description": "Move\nto a server."}, {"id": "b", "description": "Stay", "status_quo": True}]


@pytest.mark.parametrize(("ruling", "option"), [("MOVE", "a"), ("b", "b"), ("None", "b"), ("leave", None)])
def test_a_ruling_names_an_option_as_expected_does(ruling, option):
    assert option_named(ruling, {"options": OPTIONS}) == option


def test_a_ruling_that_fits_two_options_names_none():
    assert option_named("stay", {"options": [*OPTIONS, {"id": "c", "description": "STAY"}]}) is None


@pytest.mark.parametrize(("confidence", "is_marked"), [("low", True), ("LOW", True), ("HIGH", False)])
def test_low_confidence_needs_review_in_a_panel_too(confidence, is_marked):
    line = {"decision_id": "d", "status": "complete", "option": "a", "confidence": confidence}
    assert reviewed(line, {"scope": "s", "weights": None}, None)["needs_review"] == is_marked
