"""Find the bookings of one room that overlap. A booking is (start, end), in minutes."""

Booking = tuple[int, int]


def find_clashes(bookings: list[Booking]) -> list[tuple[int, int]]:
    """The positions (i, j), i < j, of every two bookings that overlap."""
    clashes = []
    for i, (start, end) in enumerate(bookings):
        for j in range(i):
            other_start, other_end = bookings[j]
            if start < other_end and other_start < end:
                clashes.append((j, i))
    return clashes
