"""The number that a workspace's sequences exceed, after a resync or when its id is used again."""

from datetime import UTC, datetime

# A sequence floor is a count of seconds, because the clock is all that a restore does not rewind.
# No membership has an event every second. From this date, floors fit in 32 bits until 2088.
_FLOORS_COUNT_FROM = datetime(2020, 1, 1, tzinfo=UTC)
_MIN_FLOOR_INCREASE = 1000


def next_sequence_floor(previous_floor: int, now: datetime) -> int:
    """Return a floor above every sequence that has been issued since the previous one."""
    by_the_clock = int((now - _FLOORS_COUNT_FROM).total_seconds())
    return max(by_the_clock, previous_floor + _MIN_FLOOR_INCREASE)
