import random

import pytest

from orchestrator.engine.calls.pacing import Discovery


def taken_in_a_minute(first_guess, accepts):
    """On a clock of its own. Returns the calls taken and refused."""
    discovery, now, taken, refused = Discovery(first_guess, 0), 0, [], 0
    while now < 60:
        discovery.sent(now)
        if accepts(now, taken):
            taken.append(now)
        else:
            discovery.refused()
            refused += 1
        now += 1 / discovery.rate
    return len(taken), refused


@pytest.mark.parametrize("first_guess", [20, 50, 400])
def test_a_limit_is_found_from_either_side(first_guess):
    taken, refused = taken_in_a_minute(first_guess, lambda now, taken: len(taken) < 50 or taken[-50] <= now - 1)
    assert taken > 0.85 * 3000
    assert refused < 0.25 * taken


def test_refusals_at_random_do_not_drive_the_rate_down():
    pick = random.Random(1)
    assert taken_in_a_minute(50, lambda now, taken: pick.random() > 0.1)[0] > 2700
