"""What people may do to a schedule, as pure functions of a row and a time."""

from dataclasses import replace
from datetime import date, datetime
from typing import Any

from dayroll.clock import DAY, check_range, date_at, is_skipped
from dayroll.errors import Conflict, InvalidInput, NotFound
from dayroll.schedules import machine
from dayroll.schedules.job import Job
from dayroll.schedules.machine import Step
from dayroll.schedules.schedule import Occurrence, OccurrenceStatus, Pause, Schedule, State
from dayroll.schedules.timing import CatchUp, day_after
from dayroll.workspaces.workspace import Workspace

MAX_REQUESTS = 20
MAX_BACKFILL_DAYS = 3660


def create(workspace: Workspace, job: Job, now: datetime) -> Schedule:
    """A new schedule first runs at its next due time."""
    zone = workspace.timezone
    first = day_after(zone, job.timing.latest_due(zone, now))
    names = (workspace.tenant_id, workspace.company_id, job.name)
    return follow(Schedule(*names, zone, job.timing, tuple(job.stages), first), workspace, now)


def follow(s: Schedule, workspace: Workspace, now: datetime) -> Schedule:
    """Take on the workspace's settings. The watermark is a date, so no date repeats or is lost."""
    zone = workspace.timezone
    s = replace(s, company_id=workspace.company_id, timezone=zone, closed=workspace.closed)
    return machine.settle(s, now)


def adopt(s: Schedule, job: Job, settings: dict[str, Any] | None = None) -> Schedule:
    """Take on the job's timing and stages as the code now has them."""
    settings = s.settings if settings is None else settings
    return replace(s, timing=job.timing, stages=tuple(job.stages), settings=settings)


def pause(s: Schedule, now: datetime, reason: str, by: str | None) -> Step:
    return Step(machine.settle(replace(s, paused=Pause(now, reason, by=by)), now))


def resume(s: Schedule, now: datetime) -> Step:
    """Forget the failures, and with them the wait before the next try."""
    due = replace(s.due, failures=0, not_before=None) if s.due and s.due.failures else s.due
    return Step(machine.settle(replace(s, paused=None, due=due), now))


def skip(s: Schedule, now: datetime, day: date) -> Step:
    if s.timing.catch_up is CatchUp.LATEST:
        raise Conflict(f"{s.job} passes over missed dates by itself; there is nothing to skip")
    if day != s.next_date or s.due_at(day) > now:
        raise Conflict(
            f"only a due date that blocks the rest can be skipped; next is {s.next_date}"
        )
    return machine.end(s, machine.scheduled(s), OccurrenceStatus.SKIPPED, now)


def cancel(s: Schedule, now: datetime, run_id: str) -> Step:
    """Ending a run that is under way takes its lease, so its worker's next write is refused."""
    for run in s.requests:
        if run.run_id == run_id:
            return machine.end(s, run, OccurrenceStatus.CANCELLED, now)
    raise NotFound(f"{s.job} has no unfinished request {run_id!r}")


def stages_from(s: Schedule, first: str | None, only: bool) -> tuple[str, ...] | None:
    if first is None:
        if only:
            raise InvalidInput("name the stage to run alone")
        return None
    if first not in s.stages:
        raise InvalidInput(f"{s.job} has no stage {first!r}; it has {', '.join(s.stages)}")
    return (first,) if only else s.stages[s.stages.index(first) :]


def twin(s: Schedule, run: Occurrence) -> Occurrence | None:
    """The request that this one merges into: itself, or one like it that has not started."""

    def ask(r: Occurrence) -> object:
        return r.business_date, r.status, r.request and replace(r.request, by=None)

    return next((r for r in s.requests if r.run_id == run.run_id or ask(r) == ask(run)), None)


def enqueue(s: Schedule, now: datetime, run: Occurrence) -> Step:
    if s.closed:
        raise Conflict(f"workspace {s.tenant_id!r} is closed; reopen it first")
    last = (run.request and run.request.through) or run.business_date
    _check_dates(s, now, run.business_date, last)
    if twin(s, run) is None:
        if len(s.requests) >= MAX_REQUESTS:
            raise Conflict(f"{s.job} already has {MAX_REQUESTS} requests waiting")
        s = replace(s, requests=(*s.requests, run))
    return Step(machine.claim(s, now) if s.state is State.IDLE else s)


def _check_dates(s: Schedule, now: datetime, first: date, last: date) -> None:
    check_range(first, last)
    if s.timing.catch_up is CatchUp.LATEST and {first, last} != {s.latest_due(now)}:
        raise Conflict(f"{s.job} runs only for its current date, {s.latest_due(now)}")
    if last > date_at(s.timezone, now):
        raise InvalidInput(f"{last} has not begun in {s.timezone}")
    if last - first >= MAX_BACKFILL_DAYS * DAY:
        raise InvalidInput(f"a backfill covers at most {MAX_BACKFILL_DAYS} days")
    if is_skipped(s.timezone, first):
        raise InvalidInput(f"{s.timezone} skipped {first}")
