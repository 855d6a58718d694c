"""What operators may do to a schedule, as pure functions of a row and a time."""

from dataclasses import replace
from datetime import date, datetime

from dayroll.clock import DAY, check_range, date_at, is_skipped
from dayroll.errors import Conflict, InvalidInput, NotFound
from dayroll.schedules import machine
from dayroll.schedules.job import Job
from dayroll.schedules.machine import Transition
from dayroll.schedules.schedule import Occurrence, OccurrenceStatus, Pause, Schedule, ScheduleState
from dayroll.schedules.timing import CatchUp, day_after
from dayroll.workspaces.workspace import Workspace

MAX_REQUESTS = 20
MAX_BACKFILL_DAYS = 3660


def create(workspace: Workspace, job: Job, now: datetime) -> Schedule:
    """Make a schedule whose first occurrence is the next one to fall due."""
    zone = workspace.timezone
    first = day_after(zone, job.timing.latest_due(zone, now))
    names = (workspace.tenant_id, workspace.company_id, job.name)
    schedule = Schedule(*names, zone, job.timing, tuple(job.stages), first)
    return sync_workspace(schedule, workspace, now)


def sync_workspace(schedule: Schedule, workspace: Workspace, now: datetime) -> Schedule:
    """Copy the workspace's settings. `next_date` stays, so a new zone repeats or loses no date."""
    schedule = replace(
        schedule,
        company_id=workspace.company_id,
        timezone=workspace.timezone,
        closed=workspace.closed,
    )
    return machine.set_wake_time(schedule, now)


def sync_job(schedule: Schedule, job: Job) -> Schedule:
    """Copy the job's timing and stage names, which a deployment may have changed."""
    return replace(schedule, timing=job.timing, stages=tuple(job.stages))


def pause(schedule: Schedule, now: datetime, reason: str, by: str | None) -> Transition:
    paused = replace(schedule, paused=Pause(now, reason, by=by))
    return Transition(machine.set_wake_time(paused, now))


def resume(schedule: Schedule, now: datetime) -> Transition:
    """Lift any pause, and clear the scheduled occurrence's failures and its wait for a retry."""
    due = schedule.due
    if due and due.failures:
        due = replace(due, failures=0, not_before=None)
    return Transition(machine.set_wake_time(replace(schedule, paused=None, due=due), now))


def skip(schedule: Schedule, now: datetime, day: date) -> Transition:
    if schedule.timing.catch_up is CatchUp.LATEST:
        raise Conflict(
            f"{schedule.job} passes over missed dates by itself; there is nothing to skip"
        )
    if day != schedule.next_date or schedule.due_at(day) > now:
        raise Conflict(
            f"only a due date that blocks the rest can be skipped; next is {schedule.next_date}"
        )
    blocking = machine.scheduled_occurrence(schedule)
    return machine.end_occurrence(schedule, blocking, OccurrenceStatus.SKIPPED, now)


def cancel(schedule: Schedule, now: datetime, run_id: str) -> Transition:
    """End a request. If it is running, its consumer loses the lease and can record nothing."""
    for request in schedule.requests:
        if request.run_id == run_id:
            return machine.end_occurrence(schedule, request, OccurrenceStatus.CANCELLED, now)
    raise NotFound(f"{schedule.job} has no unfinished request {run_id!r}")


def stages_from(schedule: Schedule, first: str | None, only: bool) -> tuple[str, ...] | None:
    """Return the stages that a rerun asks for, or None if it asks for all."""
    stages = schedule.stages
    if first is None:
        if only:
            raise InvalidInput("name the stage to run alone")
        return None
    if first not in stages:
        raise InvalidInput(f"{schedule.job} has no stage {first!r}; it has {', '.join(stages)}")
    return (first,) if only else stages[stages.index(first) :]


def duplicate_of(schedule: Schedule, new: Occurrence) -> Occurrence | None:
    """Find the stored request with the same `run_id`, or an unstarted one for the same work."""

    def work(o: Occurrence) -> object:
        return o.business_date, o.status, o.request and replace(o.request, by=None)

    same = (old for old in schedule.requests if old.run_id == new.run_id or work(old) == work(new))
    return next(same, None)


def add_request(schedule: Schedule, now: datetime, new: Occurrence) -> Transition:
    """Add a request unless it is a duplicate. An idle schedule is claimed without a tick."""
    if schedule.closed:
        raise Conflict(f"workspace {schedule.tenant_id!r} is closed; reopen it first")
    last = (new.request and new.request.through) or new.business_date
    _check_dates(schedule, now, new.business_date, last)
    if duplicate_of(schedule, new) is None:
        if len(schedule.requests) >= MAX_REQUESTS:
            raise Conflict(f"{schedule.job} already has {MAX_REQUESTS} requests waiting")
        schedule = replace(schedule, requests=(*schedule.requests, new))
    is_idle = schedule.state is ScheduleState.IDLE
    return Transition(machine.claim(schedule, now) if is_idle else schedule)


def _check_dates(schedule: Schedule, now: datetime, first: date, last: date) -> None:
    check_range(first, last)
    latest, zone = schedule.latest_due(now), schedule.timezone
    if schedule.timing.catch_up is CatchUp.LATEST and {first, last} != {latest}:
        raise Conflict(f"{schedule.job} runs only for its current date, {latest}")
    if last > date_at(zone, now):
        raise InvalidInput(f"{last} has not begun in {zone}")
    if last - first >= MAX_BACKFILL_DAYS * DAY:
        raise InvalidInput(f"a backfill covers at most {MAX_BACKFILL_DAYS} days")
    if is_skipped(zone, first):
        raise InvalidInput(f"{zone} skipped {first}")
