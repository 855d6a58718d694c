"""Adding, reading and operating schedules."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from dayroll.aws.queries import Page, check_limit, every
from dayroll.aws.rows import Write
from dayroll.aws.table import Table
from dayroll.batches.batch import plain
from dayroll.batches.lifecycle import IngestionBatchLifecycleService
from dayroll.clock import check_date, open_range
from dayroll.errors import Conflict, InvalidInput, NotFound
from dayroll.ids import SYSTEM_TENANT, check_id, new_id
from dayroll.schedules import commands, machine, messages, store
from dayroll.schedules.job import Job
from dayroll.schedules.machine import Step
from dayroll.schedules.overview import Health, health
from dayroll.schedules.runner import close_unfinished
from dayroll.schedules.schedule import Kind, Occurrence, Request, Schedule, State
from dayroll.workspaces import store as workspace_store
from dayroll.workspaces.workspace import Workspace

Options = Mapping[str, Any] | None

MAX_SCHEDULES = 50  # A workspace's change commits with all its schedules, in one transaction.
MAX_OPTIONS_BYTES = 2048
PAUSE_REASON = "paused by hand"


class Schedules:
    def __init__(self, table: Table, batches: IngestionBatchLifecycleService, always: Job) -> None:
        """`always` is the job that every workspace has."""
        self._table, self._batches, self._always = table, batches, always
        self._clock, self._store = table.aws.clock, store.ScheduleStore(table)

    def add(self, tenant_id: str, job: Job, *, settings: Options = None) -> Health:
        """Schedule a job for a workspace, or bring its timing and `settings` up to date."""
        job.require_stages()
        given = None if settings is None else plain("settings", settings, MAX_OPTIONS_BYTES)
        backoff = self._table.aws.backoff(f"scheduling {job.name}")
        while True:
            workspace = workspace_store.read(self._table, tenant_id)
            workspace.value.require_open()
            others = {stored.value.job: stored for stored in self._store.of_tenant(tenant_id)}
            now = self._clock.now()
            s, version = others.pop(job.name, (commands.create(workspace.value, job, now), None))
            _check_fits(job, [stored.value for stored in others.values()], self._always)
            s = machine.settle(commands.adopt(s, job, given), now)
            # Rewriting the workspace makes a racing change of its zone retry, and see this row.
            touch = workspace_store.swap(*workspace)
            if not self._table.commit([*store.writes(Step(s), version), touch]):
                return self._health(s)
            backoff.wait()

    def ensure_system(self, job: Job) -> None:
        """Create one of Dayroll's own schedules, in UTC. Losing the race to do so is as good."""
        if self._store.find(SYSTEM_TENANT, job.name) is None:
            system = Workspace(SYSTEM_TENANT, SYSTEM_TENANT, "UTC", 0)
            s = commands.create(system, job, self._clock.now())
            self._table.commit(store.writes(Step(s), None))

    def following(self, old: Workspace | None, new: Workspace) -> list[Write]:
        """The writes that keep a workspace's schedules in step with it."""
        now = self._clock.now()
        if old is None:
            return store.writes(Step(commands.create(new, self._always, now)), None)
        return [
            write
            for s, version in self._store.of_tenant(new.tenant_id)
            for write in store.writes(Step(commands.follow(s, new, now)), version)
        ]

    def remove(self, tenant_id: str, job: str) -> None:
        """Stop a job for good. Its batches and occurrences stay."""
        if job == self._always.name or tenant_id == SYSTEM_TENANT:
            raise Conflict(f"{job} is built in; pause it, or close the workspace")
        stored = self._store.get(tenant_id, job)
        if stored.value.state is State.RUNNING or self._table.commit([store.remove(stored)]):
            raise Conflict(f"{job} is running; pause it, and remove it when it has stopped")

    def get(self, tenant_id: str, job: str) -> Health:
        return self._health(self._store.get(tenant_id, job).value)

    def of(self, tenant_id: str) -> list[Health]:
        if not (found := self._store.of_tenant(tenant_id)):
            raise NotFound(f"there is no workspace {tenant_id!r}")
        return [self._health(stored.value) for stored in found]

    def _health(self, schedule: Schedule) -> Health:
        return health(schedule, self._clock.now())

    def overview(self, cursor: str | None = None, limit: int = 1000) -> Page[Health]:
        """The recent nights of every schedule of every workspace."""
        return self._store.every(cursor, check_limit(limit)).map(self._health)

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
        """Unfinished occurrences, then finished ones from the newest date back."""
        first, last = open_range(first, last)
        s = self._store.get(tenant_id, job).value
        ended = self._store.ended(s, first, last, cursor, check_limit(limit))
        seen = {(run.run_id, run.business_date) for run in ended.items}
        unfinished = [
            run
            for run in (() if cursor else s.open_occurrences)
            if first <= run.business_date <= last and (run.run_id, run.business_date) not in seen
        ]
        return Page(unfinished + ended.items, ended.cursor)

    def pause(
        self, tenant_id: str, job: str, *, reason: str = PAUSE_REASON, actor: str | None = None
    ) -> Health:
        check_id("reason", reason, 256)
        return self._change(tenant_id, job, lambda s, now: commands.pause(s, now, reason, actor))

    def resume(self, tenant_id: str, job: str) -> Health:
        return self._change(tenant_id, job, commands.resume)

    def resume_all(self) -> list[Health]:
        """Resume every schedule that paused itself. Those paused by hand stay paused."""
        found = [s for s in every(self._store.auto_paused) if s.paused and s.paused.automatic]
        return self._table.aws.each(lambda s: self.resume(s.tenant_id, s.job), found)

    def skip(self, tenant_id: str, job: str, day: date) -> Health:
        check_date("business_date", day)
        return self._change(tenant_id, job, lambda s, now: commands.skip(s, now, day))

    def cancel(self, tenant_id: str, job: str, run_id: str) -> Health:
        return self._change(tenant_id, job, lambda s, now: commands.cancel(s, now, run_id))

    def run_now(
        self, tenant_id: str, job: str, *, options: Options = None, actor: str | None = None
    ) -> Occurrence:
        """Run the job for its current date."""
        return self._request(tenant_id, job, Kind.MANUAL, None, Request(actor), options)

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
        """Run a date again: every stage, those from one on, or `only` that one."""
        stages = commands.stages_from(self._store.get(tenant_id, job).value, from_stage, only)
        request = Request(actor, stages=stages)
        return self._request(tenant_id, job, Kind.RERUN, day, request, options)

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
        """Run a range of dates, oldest first: every stage, or only the missing and the stale."""
        request = Request(actor, through=last, only_missing=only_missing)
        return self._request(tenant_id, job, Kind.BACKFILL, first, request, options)

    def _request(
        self,
        tenant_id: str,
        job: str,
        kind: Kind,
        day: date | None,
        request: Request,
        options: Options,
    ) -> Occurrence:
        request = replace(request, options=plain("options", options or {}, MAX_OPTIONS_BYTES))
        run_id, asked = new_id(), list[Occurrence]()

        def enqueue(s: Schedule) -> Step:
            now = self._clock.now()
            asked[:] = [Occurrence(run_id, kind, day or s.latest_due(now), request=request)]
            return commands.enqueue(s, now, asked[0])

        s = self._store.change(tenant_id, job, enqueue).schedule
        if s.state is State.QUEUED:
            messages.send(self._table.aws, [s])
        return commands.twin(s, asked[0]) or asked[0]

    def _change(
        self, tenant_id: str, job: str, rule: Callable[[Schedule, datetime], Step]
    ) -> Health:
        step = self._store.change(tenant_id, job, lambda s: rule(s, self._clock.now()))
        close_unfinished(self._batches, step)
        return self._health(step.schedule)


def _check_fits(job: Job, others: list[Schedule], always: Job) -> None:
    if job.name == always.name and job is not always:
        raise InvalidInput(f"the job name {job.name!r} is taken by a built-in job")
    if len(others) >= MAX_SCHEDULES:
        raise Conflict(f"a workspace has at most {MAX_SCHEDULES} schedules")
    for other in others:
        if shared := set(other.stages) & set(job.stages):
            raise Conflict(f"job {other.job!r} already has a stage {min(shared)!r}")
