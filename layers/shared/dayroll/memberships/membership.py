"""A stored membership: its facts, and the cache of what subscribers were last told."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from dayroll.memberships.facts import Facts
from dayroll.memberships.import_notes import ImportNotes
from dayroll.memberships.standing import Status


class Reminder(NamedTuple):
    ends_on: date
    days_before: int


@dataclass(frozen=True)
class Cache:
    status: Status
    as_of: date  # The business date on which this cache was computed.
    access_through: date | None
    covered_through: date | None
    next_change: date | None  # The first date on which a sweep must refresh this cache.
    terminated: bool  # Whether it has lapsed or been cancelled, and not been reinstated since.
    reminded: tuple[Reminder, ...] = ()  # The reminders that have been sent.


@dataclass(frozen=True)
class Membership:
    membership_id: str
    facts: Facts
    import_notes: ImportNotes
    cache: Cache
    sequence: int  # The sequence number of the membership's last event.
    revision: int  # The position of the membership's last journal entry.


@dataclass(frozen=True)
class Tombstone:
    """All that erasing keeps. A later membership of the same id continues these two numbers."""

    sequence: int
    revision: int


Found = Membership | Tombstone | None  # What the table can hold under a membership's id.
