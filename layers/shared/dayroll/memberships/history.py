"""A membership's history: the journal entry that each write or refresh leaves."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

import msgspec

from dayroll.memberships.cache import Refreshed
from dayroll.memberships.detections import Detection
from dayroll.memberships.events import events_for, journal_subject
from dayroll.memberships.membership import Membership
from dayroll.memberships.standing import Status
from dayroll.outbox.entries import Event, JournalEntry


class Cause(NamedTuple):
    """Which operation made a change, who asked for it, and with what arguments."""

    action: str
    actor: str | None = None
    details: dict[str, Any] | None = None


@dataclass(frozen=True)
class HistoryEntry:
    """One write to a membership, or one refresh by a sweep, with its detections and events."""

    revision: int
    at: datetime
    business_date: date
    action: str
    status: Status
    previous_status: Status | None = None
    actor: str | None = None
    details: dict[str, Any] | None = None
    detections: list[Detection] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


def to_journal_entry(
    tenant_id: str, new: Membership, refreshed: Refreshed, cause: Cause, now: datetime
) -> JournalEntry:
    note = cause._asdict() | {
        "business_date": new.cache.as_of,
        "status": new.cache.status,
        "previous_status": refreshed.previous_status,
        "detections": refreshed.detections,
    }
    if not (events := events_for(tenant_id, new, refreshed)):
        # `from_journal.py` needs these two to mend a damaged record. An event would carry them.
        note |= {"member_id": new.facts.member_id, "sequence": new.sequence}
    note = {name: value for name, value in note.items() if value}
    return JournalEntry(
        tenant_id, journal_subject(new.membership_id), new.revision, now, events, note
    )


def from_journal_entry(entry: JournalEntry) -> HistoryEntry:
    fields = {"revision": entry.position, "at": entry.at, "events": entry.events}
    return msgspec.convert(entry.note | fields, HistoryEntry)
