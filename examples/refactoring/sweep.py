"""The proposed rewrite: visit bookings by start time, and compare only those still running."""

from heapq import heappop, heappush

Booking = tuple[int, int]


def find_clashes(bookings: list[Booking]) -> list[tuple[int, int]]:
    """The positions (i, j), i < j, of every two bookings that overlap."""
    clashes = []
    running: list[tuple[int, int]] = []
    for i in sorted(range(len(bookings)), key=bookings.__getitem__):
        start, end = bookings[i]
        while running and running[0][0] <= start:
            heappop(running)
        for _, j in running:
            clashes.append((i, j) if i < j else (j, i))
        heappush(running, (end, i))
    return clashes
