"""Did last night run? Answered from a schedule's row alone."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from dayroll.clock import DAY
from dayroll.schedules.machine import NIGHTS_KEPT
from dayroll.schedules.schedule import (
    NightState,
    Occurrence,
    OccurrenceStatus,
    Pause,
    Schedule,
    State,
)
from dayroll.schedules.timing import Timing

# How long after its due time a night may be unfinished without being trouble.
PATIENCE = timedelta(minutes=15)

_FINISHED = (NightState.DONE, NightState.CATCH_UP, NightState.SKIPPED)


@dataclass(frozen=True)
class Night:
    business_date: date
    state: NightState


@dataclass(frozen=True)
class Health:
    """A schedule as callers see it."""

    tenant_id: str
    job: str
    timezone: str
    timing: Timing
    stages: tuple[str, ...]
    settings: dict[str, Any]
    state: State
    ok: bool
    closed: bool
    paused: Pause | None
    failures: int
    error: str | None
    next_date: date
    next_run_at: datetime | None
    requests: tuple[Occurrence, ...]
    nights: list[Night]  # Oldest first; empty until the first is due.


def health(s: Schedule, now: datetime) -> Health:
    finished = [
        Night(s.next_date - back * DAY, state) for back, state in enumerate(s.nights[::-1], 1)
    ]
    latest = s.latest_due(now)
    owed = [] if s.closed else [latest - back * DAY for back in range(NIGHTS_KEPT)]
    unfinished = [Night(day, _unfinished(s, day, now)) for day in owed if day >= s.next_date]
    nights = (unfinished + finished)[:NIGHTS_KEPT][::-1]
    last = nights[-1].state if nights else NightState.DONE
    on_time = last is NightState.RUNNING and now - s.due_at(s.next_date) < PATIENCE
    return Health(
        s.tenant_id,
        s.job,
        s.timezone,
        s.timing,
        s.stages,
        s.settings,
        s.state,
        ok=s.closed or (not s.paused and (last in _FINISHED or on_time)),
        closed=s.closed,
        paused=s.paused,
        failures=s.due.failures if s.due else 0,
        error=s.due.error if s.due else None,
        next_date=s.next_date,
        next_run_at=s.wake_at if s.state is State.IDLE else None,
        requests=s.requests,
        nights=nights,
    )


def _unfinished(s: Schedule, day: date, now: datetime) -> NightState:
    run = s.due if day == s.next_date else None
    if run and run.status is OccurrenceStatus.RUNNING:
        return NightState.RUNNING
    if s.paused:
        return NightState.PAUSED
    if run and run.failures:
        return NightState.PARTIAL if run.status is OccurrenceStatus.PARTIAL else NightState.RETRYING
    return NightState.RUNNING if run or now - s.due_at(day) < PATIENCE else NightState.MISSED
