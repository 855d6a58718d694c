"""A schedule, and the occurrences that pass through it."""

from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from typing import Any

from dayroll.schedules.timing import Timing


class State(StrEnum):
    IDLE = "idle"
    QUEUED = "queued"
    RUNNING = "running"


class Kind(StrEnum):
    SCHEDULED = "scheduled"
    MANUAL = "manual"
    RERUN = "rerun"
    BACKFILL = "backfill"


class OccurrenceStatus(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    CONTINUING = "continuing"
    RETRYING = "retrying"
    PARTIAL = "partial"  # Retrying, after a stage declared its output incomplete.
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SUPERSEDED = "superseded"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"


class NightState(StrEnum):
    DONE = "done"
    CATCH_UP = "catch-up"
    RUNNING = "running"
    RETRYING = "retrying"
    PARTIAL = "partial"
    MISSED = "missed"
    SKIPPED = "skipped"
    PAUSED = "paused"


@dataclass(frozen=True)
class Request:
    """What a person asked for."""

    by: str | None = None
    through: date | None = None  # A backfill's last date. Its occurrence's date is the cursor.
    stages: tuple[str, ...] | None = None
    only_missing: bool = False
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Occurrence:
    run_id: str
    kind: Kind
    business_date: date
    status: OccurrenceStatus = OccurrenceStatus.WAITING
    request: Request | None = None
    not_before: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    failures: int = 0  # In a row.
    error: str | None = None
    batches: dict[str, str] = field(default_factory=dict)  # Of the stages that have succeeded.
    open_batch: str | None = None
    result: dict[str, Any] | None = None  # The last stage's details.


@dataclass(frozen=True)
class Pause:
    at: datetime
    reason: str
    automatic: bool = False
    by: str | None = None


@dataclass(frozen=True)
class Schedule:
    tenant_id: str
    company_id: str
    job: str
    timezone: str
    timing: Timing
    stages: tuple[str, ...]
    next_date: date  # The watermark: the first scheduled date that is not finished.
    state: State = State.IDLE
    wake_at: datetime | None = None
    due: Occurrence | None = None  # That of next_date, once claimed.
    requests: tuple[Occurrence, ...] = ()
    active: str | None = None  # The run that is queued or running.
    queued_at: datetime | None = None
    owner: str | None = None
    paused: Pause | None = None
    closed: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    nights: tuple[NightState, ...] = ()  # How the dates just before next_date ended.

    @property
    def open_occurrences(self) -> tuple[Occurrence, ...]:
        return (self.due, *self.requests) if self.due else self.requests

    @property
    def occurrence(self) -> Occurrence:
        """The active one."""
        return next(run for run in self.open_occurrences if run.run_id == self.active)

    def due_at(self, business_date: date) -> datetime:
        return self.timing.due_at(self.timezone, business_date)

    def latest_due(self, now: datetime) -> date:
        return self.timing.latest_due(self.timezone, now)
