"""The stored membership: its facts, and the cache of what subscribers were last told."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from dayroll.memberships.facts import Facts
from dayroll.memberships.standing import Status


class Reminder(NamedTuple):
    ends_on: date
    days_before: int


@dataclass(frozen=True)
class Cache:
    status: Status
    as_of: date
    access_through: date | None
    covered_through: date | None
    next_change: date | None  # The first date on which a sweep has something to do.
    terminated: bool
    reminded: tuple[Reminder, ...] = ()


@dataclass(frozen=True)
class Membership:
    membership_id: str
    facts: Facts
    cache: Cache
    sequence: int  # Of its last event.
    revision: int  # Of its last history entry.


@dataclass(frozen=True)
class Tombstone:
    """All that erasing keeps, so that a later membership of this id counts on from it."""

    sequence: int
    revision: int
