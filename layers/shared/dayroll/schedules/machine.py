"""The schedule's state machine (idle → queued → running), as pure functions of a row and a time."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from dayroll.clock import DAY
from dayroll.schedules.schedule import (
    Kind,
    NightState,
    Occurrence,
    OccurrenceStatus,
    Pause,
    Schedule,
    State,
)
from dayroll.schedules.timing import CatchUp, day_after

# Shorter doubles messages while the queue has a backlog; longer delays a lost one.
RESEND = timedelta(minutes=5)
# Must outlast the consumer's timeout, or live workers are displaced. Longer delays recovery.
LEASE = timedelta(minutes=6)
# The failure after the last wait pauses the schedule, or ends a requested run.
RETRY_WAITS = tuple(timedelta(minutes=minutes) for minutes in (1, 5, 15, 60))
NIGHTS_KEPT = 14


class Step(NamedTuple):
    """A schedule's next state, and what must be recorded with it."""

    schedule: Schedule
    ended: tuple[Occurrence, ...] = ()
    pauses: bool = False


def settle(s: Schedule, now: datetime) -> Schedule:
    """Give an idle row the time of its next work, or none if it has none."""
    if s.state is not State.IDLE:
        return s
    times = [max(now, ready) for ready, _ in _waiting(s, now)]
    return replace(s, wake_at=min(times, default=None))


def wake(s: Schedule, now: datetime) -> Step:
    """What the dispatcher does with a row whose time has come."""
    if s.state is State.RUNNING:
        return fail(s, now, "the lease expired: the worker crashed or ran out of time")
    if s.state is State.QUEUED:
        return Step(replace(s, wake_at=now + RESEND))
    return Step(claim(s, now))


def claim(s: Schedule, now: datetime) -> Schedule:
    """Queue the first run of an idle row that is ready. Scheduled work goes before requests."""
    run = next((run for ready, run in _waiting(s, now) if ready <= now), None)
    if run is None:
        return settle(s, now)
    due = run if run.kind is Kind.SCHEDULED else s.due
    return replace(
        s, due=due, state=State.QUEUED, active=run.run_id, queued_at=now, wake_at=now + RESEND
    )


def begin(s: Schedule, now: datetime, owner: str) -> Step:
    """Lease the run that is ready. It is chosen afresh: a pause may have followed the claim."""
    s = claim(release(s), now)
    if s.state is State.IDLE:
        return Step(s)
    if s.occurrence.request and _is_exhausted(s.occurrence):
        # Given up here and not as it fails, for a consumer can close the batch that it left.
        return end(s, s.occurrence, OccurrenceStatus.FAILED, now)
    s, ended, _ = _supersede(s, now) if _is_outdated(s, now) else Step(s)
    run = s.occurrence
    run = replace(run, status=OccurrenceStatus.RUNNING, started_at=run.started_at or now)
    s = replace(_with(s, run), state=State.RUNNING, owner=owner, wake_at=now + LEASE)
    return Step(s, ended)


def record_stage(s: Schedule, stage: str, batch_id: str) -> Schedule:
    run = s.occurrence
    batches = run.batches | {stage: batch_id}
    return _with(s, replace(run, batches=batches, open_batch=None, failures=0, error=None))


def succeed(s: Schedule, now: datetime, result: dict[str, Any] | None) -> Step:
    return end(s, replace(s.occurrence, result=result), OccurrenceStatus.SUCCEEDED, now)


def hold(s: Schedule, now: datetime, after: timedelta, open_batch: str | None) -> Step:
    """Leave the run for the dispatcher to continue. It has not failed."""
    run = replace(
        s.occurrence,
        status=OccurrenceStatus.CONTINUING,
        not_before=now + after,
        open_batch=open_batch,
    )
    return Step(settle(release(_with(s, run)), now))


def fail(
    s: Schedule, now: datetime, error: str, status: OccurrenceStatus = OccurrenceStatus.RETRYING
) -> Step:
    """Count a failure. `status=FAILED` ends a requested run without retrying it."""
    run = s.occurrence
    run = replace(run, failures=run.failures + 1, error=error, open_batch=None)
    if status is OccurrenceStatus.FAILED:
        return end(s, run, status, now)
    exhausted = _is_exhausted(run)
    retry_at = None if exhausted else now + RETRY_WAITS[run.failures - 1]
    s = release(_with(s, replace(run, status=status, not_before=retry_at)))
    pauses = exhausted and run.kind is Kind.SCHEDULED and s.paused is None
    if pauses:
        s = replace(s, paused=Pause(now, f"{run.failures} failures in a row", automatic=True))
    return Step(settle(s, now), pauses=pauses)


def end(s: Schedule, run: Occurrence, status: OccurrenceStatus, now: datetime) -> Step:
    """Close an occurrence, and move the watermark or the backfill's cursor past its date."""
    following = day_after(s.timezone, run.business_date)
    if run.kind is Kind.SCHEDULED:
        s = _advance(s, following, _night(s, status, now))
    else:
        through = run.request.through if run.request else None
        goes_on = through and following <= through and status is not OccurrenceStatus.CANCELLED
        rest = Occurrence(run.run_id, run.kind, following, request=run.request)
        kept = (r for r in s.requests if r.run_id != run.run_id or goes_on)
        s = replace(s, requests=tuple(rest if r.run_id == run.run_id else r for r in kept))
    s = release(s) if s.active == run.run_id else s
    return Step(settle(s, now), (_closed(run, status, now),))


def waiting_since(s: Schedule, now: datetime) -> datetime:
    """From when a queued run counts as overdue. One that continues for over a day is stuck too."""
    run = s.occurrence
    began = run.started_at if run.status is OccurrenceStatus.CONTINUING else None
    return min(s.queued_at or now, (began or now) + DAY)


def release(s: Schedule) -> Schedule:
    return replace(s, state=State.IDLE, active=None, queued_at=None, owner=None)


def scheduled(s: Schedule) -> Occurrence:
    return s.due or Occurrence(f"scheduled-{s.next_date}", Kind.SCHEDULED, s.next_date)


def _waiting(s: Schedule, now: datetime) -> list[tuple[datetime, Occurrence]]:
    """Every run that may start, in order of precedence, with the time from which it may."""
    if s.closed:
        return []
    runs = [(run.not_before or now, run) for run in s.requests]
    if not s.paused:
        run, due_at = scheduled(s), s.due_at(s.next_date)
        runs.insert(0, (max(due_at, run.not_before or due_at), run))
    # A run in mid-batch keeps its date to itself, or two would abandon each other's for ever.
    holders = {run.business_date: run for _, run in reversed(runs) if run.open_batch}
    return [(ready, run) for ready, run in runs if holders.get(run.business_date, run) is run]


def _is_exhausted(run: Occurrence) -> bool:
    return run.failures > len(RETRY_WAITS)


def _is_outdated(s: Schedule, now: datetime) -> bool:
    run = s.occurrence
    if s.timing.catch_up is CatchUp.EACH or run.business_date >= s.latest_due(now):
        return False
    # A continuation keeps its date, unless it was held up so long that it would act on old news.
    continues = run.status is OccurrenceStatus.CONTINUING and now - (run.not_before or now) < DAY
    return not continues


def _supersede(s: Schedule, now: datetime) -> Step:
    old, today = s.occurrence, s.latest_due(now)
    if old.kind is Kind.SCHEDULED:
        s = _advance(s, today, NightState.MISSED, NightState.MISSED)
        new = scheduled(s)
    else:
        new = Occurrence(old.run_id, old.kind, today, request=old.request)
    new = replace(new, failures=old.failures, error=old.error)
    ended = _closed(old, OccurrenceStatus.SUPERSEDED, now)
    return Step(replace(_with(s, new), active=new.run_id), (ended,))


def _advance(
    s: Schedule, to: date, night: NightState, passed_over: NightState = NightState.SKIPPED
) -> Schedule:
    gap = min((to - s.next_date).days - 1, NIGHTS_KEPT)
    nights = (*s.nights, night, *[passed_over] * gap)[-NIGHTS_KEPT:]
    return replace(s, next_date=to, due=None, nights=nights)


def _night(s: Schedule, status: OccurrenceStatus, now: datetime) -> NightState:
    if status is OccurrenceStatus.SKIPPED:
        return NightState.SKIPPED
    late = s.nights[-1:] == (NightState.MISSED,) or s.next_date < s.latest_due(now)
    return NightState.CATCH_UP if late else NightState.DONE


def _closed(run: Occurrence, status: OccurrenceStatus, now: datetime) -> Occurrence:
    return replace(run, status=status, ended_at=now, not_before=None, open_batch=None)


def _with(s: Schedule, run: Occurrence) -> Schedule:
    if run.kind is Kind.SCHEDULED:
        return replace(s, due=run)
    return replace(s, requests=tuple(run if r.run_id == run.run_id else r for r in s.requests))
