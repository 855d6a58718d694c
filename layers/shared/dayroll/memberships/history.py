"""A membership's history: what each refresh or write recorded, and who made it."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

import msgspec

from dayroll.aws.rows import Write
from dayroll.memberships import store
from dayroll.memberships.refresh import Detection, Refreshed, subject
from dayroll.memberships.standing import Status
from dayroll.outbox.entries import Entry, Event
from dayroll.outbox.service import for_writer


class Cause(NamedTuple):
    action: str
    actor: str | None = None
    details: dict[str, Any] | None = None


@dataclass(frozen=True)
class Change:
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


def entry(tenant_id: str, refreshed: Refreshed, cause: Cause, now: datetime) -> Entry:
    new = refreshed.membership
    note = cause._asdict() | {
        "business_date": new.cache.as_of,
        "status": new.cache.status,
        "previous_status": refreshed.previous_status,
        "detections": refreshed.detections,
    }
    note = {name: value for name, value in note.items() if value}
    return Entry(tenant_id, subject(new.membership_id), new.revision, now, refreshed.events, note)


def record(
    tenant_id: str, old: store.Stored, refreshed: Refreshed, cause: Cause, now: datetime
) -> tuple[list[Write], Entry]:
    """The cache, its detections and its events, as writes that commit together."""
    made = entry(tenant_id, refreshed, cause, now)
    return [*store.swap(tenant_id, old, refreshed.membership), for_writer(made)], made


def change(made: Entry) -> Change:
    place = {"revision": made.position, "at": made.at, "events": made.events}
    return msgspec.convert(made.note | place, Change)
