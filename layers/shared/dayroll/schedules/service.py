"""Adding, reading and operating schedules."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from typing import Any

from dayroll.aws.parallel import parallel_map
from dayroll.aws.retries import retries
from dayroll.aws.rows import version_of
from dayroll.backend import Backend
from dayroll.clock import check_date, open_range
from dayroll.errors import Conflict, InvalidInput, NotFound, UnreadableRecord
from dayroll.ids import SYSTEM_TENANT, check_id, new_id
from dayroll.json_values import as_json_value
from dayroll.paging import Page, check_limit, every
from dayroll.schedules import commands, machine, messages, store
from dayroll.schedules.health import ScheduleHealth, health
from dayroll.schedules.job import Job, require_stages
from dayroll.schedules.leftover_batches import fail_leftover_batches
from dayroll.schedules.machine import Transition
from dayroll.schedules.schedule import (
    Occurrence,
    OccurrenceKind,
    OccurrenceStatus,
    RequestDetails,
    Schedule,
    ScheduleState,
)
from dayroll.workspaces import store as workspace_store

log = logging.getLogger("dayroll")

Options = Mapping[str, Any] | None

# A change to a workspace commits with all its schedules, and a transaction holds 100 writes.
MAX_SCHEDULES = 50
MAX_OPTIONS_BYTES = 2048
PAUSE_REASON = "paused by hand"


@dataclass(frozen=True)
class RemovedSchedule:
    """What a removed job leaves undone: the due dates that it owed, if any, and its requests."""

    job: str
    first_owed: date | None
    last_owed: date | None
    cancelled_requests: list[Occurrence]


class Schedules:
    """Each workspace's jobs and their occurrences, as `app.schedules`."""

    def __init__(self, backend: Backend, sweep: Job) -> None:
        self._backend, self._table, self._clock = backend, backend.table, backend.clock
        self._sweep, self._store = sweep, store.ScheduleStore(backend)

    def add(self, tenant_id: str, job: Job, *, settings: Options = None) -> ScheduleHealth:
        """Schedule a job for a workspace, or bring its timing and settings up to date.

        Settings that are not given are kept. Give one as None to delete it.
        """
        require_stages(job)
        for _ in retries(self._clock, f"scheduling {job.name}"):
            workspace, workspace_version = workspace_store.read(self._table, tenant_id)
            workspace.require_open()
            others = {stored.value.job: stored for stored in self._store.of_tenant(tenant_id)}
            now = self._clock.now()
            old, version = others.pop(job.name, (commands.create(workspace, job, now), None))
            self._check_can_add(job, [stored.value for stored in others.values()])
            merged = {**old.settings, **(settings or {})}
            deleted = {name for name, value in (settings or {}).items() if value is None}
            kept = {name: value for name, value in merged.items() if name not in deleted}
            schedule = replace(old, settings=as_json_value("settings", kept, MAX_OPTIONS_BYTES))
            schedule = machine.set_wake_time(commands.sync_job(schedule, job), now)
            writes = store.writes(Transition(schedule), version)
            writes += fail_leftover_batches(self._backend, old, Transition(schedule), job.stages)
            # The workspace is rewritten unchanged to give it a new version. A concurrent change of
            # its zone then has to retry, and so copies the zone to this schedule too.
            new_version = workspace_store.put_if_version(workspace, workspace_version)
            if self._table.commit([*writes, new_version]).ok:
                break
        return self._health(schedule)

    def _check_can_add(self, job: Job, others: list[Schedule]) -> None:
        if job.name == self._sweep.name:
            raise InvalidInput(f"the job name {job.name!r} is taken by a built-in job")
        if len(others) >= MAX_SCHEDULES:
            raise Conflict(f"a workspace has at most {MAX_SCHEDULES} schedules")
        for other in others:
            if shared := set(other.stages) & set(job.stages):
                raise Conflict(f"job {other.job!r} already has a stage {min(shared)!r}")

    def remove(self, tenant_id: str, job: str) -> RemovedSchedule:
        """Stop a job for good, and say what it still owed. Its history stays readable.

        A damaged schedule can be removed too. If it is the sweep's, a new one takes its place.
        """
        try:
            schedule, version = self._store.get(tenant_id, job)
        except UnreadableRecord as error:
            if error.later_format:
                raise
            return self._remove_damaged(tenant_id, job)
        if job == self._sweep.name or tenant_id == SYSTEM_TENANT:
            raise Conflict(f"{job} is built in; pause it, or close the workspace")
        now, unfinished = self._clock.now(), schedule.unfinished_occurrences
        ended = tuple(machine.as_ended(o, OccurrenceStatus.CANCELLED, now) for o in unfinished)
        transition = Transition(replace(schedule, due=None, requests=()), ended)
        writes = [
            store.delete_if_version(tenant_id, job, version),
            *store.history_writes(transition),
            *fail_leftover_batches(self._backend, schedule, transition, live_stages=()),
        ]
        if schedule.state is ScheduleState.RUNNING or not self._table.commit(writes).ok:
            raise Conflict(f"{job} is running; pause it, and remove it when it has stopped")
        first, last = schedule.next_date, schedule.latest_due(now)
        requests = [occurrence for occurrence in ended if occurrence.request]
        if first > last:
            return RemovedSchedule(job, None, None, requests)
        return RemovedSchedule(job, first, last, requests)

    def _remove_damaged(self, tenant_id: str, job: str) -> RemovedSchedule:
        version = version_of(self._store.find_item(tenant_id, job) or {})
        writes = [store.delete_if_version(tenant_id, job, version)]
        if job == self._sweep.name:
            now, workspace = self._clock.now(), workspace_store.read(self._table, tenant_id).value
            new = commands.create(workspace, self._sweep, now)
            writes = store.writes(commands.add_follow_ups(new, now, [now]), version)
        if not self._table.commit(writes).ok:
            raise Conflict(f"{job} was changed meanwhile; look at it again")
        return RemovedSchedule(job, None, None, [])

    def get(self, tenant_id: str, job: str) -> ScheduleHealth:
        """Read one schedule, or raise NotFound."""
        return self._health(self._store.get(tenant_id, job).value)

    def of_tenant(self, tenant_id: str) -> Page[ScheduleHealth]:
        """List a workspace's schedules, all on one page."""
        if not (items := self._store.items_of_tenant(tenant_id)):
            raise NotFound(f"there is no workspace {tenant_id!r}")
        return Page(items, None).map(lambda item: self._health(store.load(item).value))

    def overview(self, cursor: str | None = None, limit: int = 1000) -> Page[ScheduleHealth]:
        """List the schedules of all workspaces."""
        return self._store.of_all_tenants(cursor, check_limit(limit)).map(self._health)

    def occurrences(
        self,
        tenant_id: str,
        job: str,
        first: date | None = None,
        last: date | None = None,
        *,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[Occurrence]:
        """List unfinished occurrences, then finished ones from the newest date back.

        The history of a removed job can still be listed.
        """
        first, last = open_range(first, last)
        stored = self._store.find(tenant_id, job)
        if stored is None and not self._store.has_history(tenant_id, job):
            raise NotFound(f"workspace {tenant_id!r} has no schedule {job!r}")
        ended = self._store.ended_occurrences(
            tenant_id, job, first, last, cursor, check_limit(limit)
        )
        seen = {(o.run_id, o.business_date) for o in ended.items}
        unfinished = [
            o
            for o in (stored.value.unfinished_occurrences if stored and not cursor else ())
            if first <= o.business_date <= last and (o.run_id, o.business_date) not in seen
        ]
        return replace(ended, items=unfinished + ended.items)

    def pause(
        self, tenant_id: str, job: str, *, reason: str = PAUSE_REASON, actor: str | None = None
    ) -> ScheduleHealth:
        """Stop scheduled dates from starting or continuing. Requests still run."""
        check_id("reason", reason, 256)
        return self._apply(tenant_id, job, partial(commands.pause, reason=reason, by=actor))

    def resume(self, tenant_id: str, job: str) -> ScheduleHealth:
        """Lift a pause, and end any wait for a retry or continuation. The next tick catches up."""
        return self._apply(tenant_id, job, commands.resume)

    def resume_all(self) -> list[ScheduleHealth]:
        """Resume every schedule that paused itself. Those paused by hand stay paused."""
        listed = every(self._store.auto_paused, on_unreadable=log.warning)
        found = [s for s in listed if s.paused and s.paused.automatic]
        workers = self._backend.aws.workers
        return parallel_map(lambda s: self.resume(s.tenant_id, s.job), found, workers)

    def skip(self, tenant_id: str, job: str, day: date) -> ScheduleHealth:
        """Give up the scheduled date that blocks later ones. A paused schedule stays paused."""
        check_date("business_date", day)
        return self._apply(tenant_id, job, partial(commands.skip, day=day))

    def cancel(self, tenant_id: str, job: str, run_id: str) -> ScheduleHealth:
        """End an unfinished manual run, rerun or backfill."""
        return self._apply(tenant_id, job, partial(commands.cancel, run_id=run_id))

    def run_now(
        self, tenant_id: str, job: str, *, options: Options = None, actor: str | None = None
    ) -> Occurrence:
        """Request the job for its latest due date. The sweep takes `options={"all": True}`."""
        return self._request(
            tenant_id, job, OccurrenceKind.MANUAL, None, RequestDetails(actor), options
        )

    def rerun(
        self,
        tenant_id: str,
        job: str,
        day: date,
        *,
        from_stage: str | None = None,
        only: bool = False,
        options: Options = None,
        actor: str | None = None,
    ) -> Occurrence:
        """Request a date again: every stage, those from `from_stage` on, or `only` that one."""
        stages = commands.stages_from(self._store.get(tenant_id, job).value, from_stage, only)
        request = RequestDetails(actor, stages=stages)
        return self._request(tenant_id, job, OccurrenceKind.RERUN, day, request, options)

    def backfill(
        self,
        tenant_id: str,
        job: str,
        first: date,
        last: date,
        *,
        only_missing: bool = False,
        options: Options = None,
        actor: str | None = None,
    ) -> Occurrence:
        """Request a range of dates, oldest first: every stage, or only missing and stale ones."""
        request = RequestDetails(actor, through=last, only_missing=only_missing)
        return self._request(tenant_id, job, OccurrenceKind.BACKFILL, first, request, options)

    def _request(
        self,
        tenant_id: str,
        job: str,
        kind: OccurrenceKind,
        day: date | None,
        request: RequestDetails,
        options: Options,
    ) -> Occurrence:
        """Store a request, and wake a consumer if it was queued. No `day` means the latest due."""
        checked = as_json_value("options", options or {}, MAX_OPTIONS_BYTES)
        run_id, request = new_id(), replace(request, options=checked)
        asked: Occurrence | None = None

        def add_request(schedule: Schedule, now: datetime) -> Transition:
            nonlocal asked
            # An earlier try may have been stored though its reply was lost, and have finished.
            if asked and self._store.has_ended(tenant_id, job, asked):
                return Transition(schedule)
            asked = Occurrence(run_id, kind, day or schedule.latest_due(now), request=request)
            return commands.add_request(schedule, now, asked)

        schedule = self._store.update(tenant_id, job, add_request).schedule
        if schedule.state is ScheduleState.QUEUED:
            messages.send_wakeups(self._backend.aws, [schedule])
        assert asked
        return commands.duplicate_of(schedule, asked) or asked

    def _apply(
        self, tenant_id: str, job: str, command: Callable[[Schedule, datetime], Transition]
    ) -> ScheduleHealth:
        return self._health(self._store.update(tenant_id, job, command).schedule)

    def _health(self, schedule: Schedule) -> ScheduleHealth:
        return health(schedule, self._clock.now())
