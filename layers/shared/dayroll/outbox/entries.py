"""Events, and the journal entries that carry them."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

from dayroll.ids import stable_id

Event = dict[str, Any]

EVENT_VERSION = 1


class EventType(StrEnum):
    TERMINATED = "membership.terminated"
    REINSTATED = "membership.reinstated"
    CHANGED = "membership.changed"
    EXPIRING = "membership.expiring"
    PROMOTED = "batch.promoted"
    PAUSED = "schedule.paused"


@dataclass(frozen=True)
class Entry:
    """One change to a subject. The row is both that subject's history and the outbox."""

    tenant_id: str
    subject: str
    position: int
    at: datetime
    events: tuple[Event, ...]
    note: dict[str, Any] = field(default_factory=dict)


def event(kind: EventType, tenant_id: str, subject: str, number: int, **fields: object) -> Event:
    """A subject's nth event has one id, whichever attempt comes to record it."""
    identity = stable_id(tenant_id, subject, number)
    head = {"id": identity, "type": kind, "version": EVENT_VERSION, "tenant_id": tenant_id}
    return dict(msgspec.to_builtins(head | fields))
