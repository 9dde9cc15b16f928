"""Time and compare the two versions of find_clashes: python measure.py

Times are CPU time, the least of nine interleaved rounds, so other load on the machine matters little.
"""

import platform
import random
import time
from collections.abc import Callable

import clashes
import sweep
from clashes import Booking

SIZES = (2, 4, 8, 16, 64, 1000, 5000)
ROUNDS = 9
TRIALS = 10_000


def calendar(size: int, chance: random.Random) -> list[Booking]:
    """Bookings of 30 to 90 minutes, in no order, that ask for half of the room's time."""
    starts = [chance.randrange(size * 120) for _ in range(size)]
    return [(start, start + chance.randint(30, 90)) for start in starts]


def microseconds(function: Callable[[list[Booking]], object], calendars: list[list[Booking]]) -> float:
    start = time.process_time()
    for bookings in calendars:
        function(bookings)
    return (time.process_time() - start) / len(calendars) * 1e6


def report_times(chance: random.Random) -> None:
    print("Microseconds a call, on generated calendars:")
    print(f"{'bookings':>8} {'all pairs':>10} {'sweep':>10}")
    for size in SIZES:
        calendars = [calendar(size, chance) for _ in range(max(1, 4000 // size))]
        old, new = [], []
        for _ in range(ROUNDS):
            old.append(microseconds(clashes.find_clashes, calendars))
            new.append(microseconds(sweep.find_clashes, calendars))
        print(f"{size:>8} {min(old):>10.2f} {min(new):>10.2f}")


def report_differences(title: str, calendars: list[list[Booking]]) -> None:
    results = [(clashes.find_clashes(bookings), sweep.find_clashes(bookings)) for bookings in calendars]
    other_pairs = sum(set(old) != set(new) for old, new in results)
    other_first = sum(old[:1] != new[:1] for old, new in results)
    print(f"{title}: other pairs in {other_pairs}, another first pair in {other_first}, of {len(results)}")


def main() -> None:
    chance = random.Random(1)
    print(f"Python {platform.python_version()}")
    report_times(chance)
    calendars = [calendar(8, chance) for _ in range(TRIALS)]
    report_differences("8 valid bookings", calendars)
    reversed_first = [[(first[1], first[0]), *rest] for first, *rest in calendars]
    report_differences("8 bookings, one ending before it starts", reversed_first)


if __name__ == "__main__":
    main()
