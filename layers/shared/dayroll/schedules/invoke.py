"""Step 2 of a night, invoke: a consumer leases the queued occurrence and calls its stages.

The sweep's one stage, in `memberships/sweep/job.py`, does steps 3 and 4. Each stage's result then
goes to step 5, in `schedules/record.py`.
"""

import logging
from asyncio import CancelledError
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta

from dayroll.aws.retries import retries
from dayroll.backend import Backend
from dayroll.batches.batch import BatchStatus, StageKey
from dayroll.batches.errors import OutputMissing
from dayroll.batches.lifecycle import IngestionBatchLifecycleService
from dayroll.batches.resolvers import StageUpstreamBatchResolver
from dayroll.errors import InvalidInput, NotFound
from dayroll.json_values import as_json_value
from dayroll.schedules import commands, machine
from dayroll.schedules.job import Job, Stage
from dayroll.schedules.lease import Lease, LeaseLost
from dayroll.schedules.leftover_batches import fail_leftover_batches
from dayroll.schedules.messages import Wakeup
from dayroll.schedules.outcomes import Continue, Failed, Partial, StageResult, Succeeded
from dayroll.schedules.record import record_result
from dayroll.schedules.remaining import DayStatus, is_fresh, remaining_stages
from dayroll.schedules.run import Run
from dayroll.schedules.schedule import ScheduleState
from dayroll.schedules.settle import has_anything_to_settle
from dayroll.schedules.store import ScheduleStore

log = logging.getLogger("dayroll")

# After its first stage, an invocation starts no other with less time left than this. The value
# must be under the consumer's timeout.
MIN_STAGE_TIME = timedelta(seconds=180)


def invoke_queued(
    backend: Backend, jobs: Mapping[str, Job], message: Wakeup, time_left: Callable[[], timedelta]
) -> None:
    """Handle one queue message. If its schedule is not queued, the message is a duplicate."""
    stored = ScheduleStore(backend).find(message.tenant_id, message.job)
    if stored is None:
        return
    try:
        _Invocation(backend, Lease(backend, stored), jobs.get(message.job), time_left).work()
    except LeaseLost:
        log.warning("lease lost", extra={"tenant_id": message.tenant_id, "job": message.job})


class _Invocation:
    """One consumer's work on one schedule. `job` is None if the job is not deployed."""

    def __init__(
        self, backend: Backend, lease: Lease, job: Job | None, time_left: Callable[[], timedelta]
    ) -> None:
        self._backend, self._lease, self._job, self._time_left = backend, lease, job, time_left
        self._ledger = IngestionBatchLifecycleService(backend)

    def work(self) -> None:
        """Invoke the queued occurrence, then others that are ready while they keep succeeding."""
        self._take_lease(ScheduleState.QUEUED)
        while self._lease.held and isinstance(self._invoke_stages(), Succeeded):
            wake_at = self._lease.schedule.wake_at
            if wake_at is None or wake_at > self._backend.clock.now() or self._is_short_of_time():
                return
            self._take_lease(ScheduleState.IDLE)

    def _take_lease(self, from_state: ScheduleState) -> None:
        """Try for the lease as long as the schedule is in `from_state`. See `lease.held` after."""
        lease, clock = self._lease, self._backend.clock
        for _ in retries(clock, "taking a lease"):
            if lease.schedule.state is not from_state:
                return
            schedule = commands.sync_job(lease.schedule, self._job) if self._job else lease.schedule
            transition = machine.take_lease(schedule, clock.now(), lease.owner)
            live_stages = self._job.stages if self._job else ()
            leftovers = fail_leftover_batches(
                self._backend, lease.schedule, transition, live_stages
            )
            if lease.commit(transition, leftovers).ok:
                return

    def _invoke_stages(self) -> StageResult:
        """Call each remaining stage and record its result. Returns the last result recorded."""
        backend, lease, run = self._backend, self._lease, None
        try:
            if self._job is None:
                raise NotFound(
                    f"the consumer has no job {lease.schedule.job!r}; add it to its jobs"
                )
            stages = remaining_stages(self._job, lease.schedule.active_occurrence, self._read_day)
            may_settle, details = self._may_settle(), None
            for stage in stages:
                run = None
                if stage is not stages[0] and self._is_short_of_time():
                    return record_result(backend, lease, None, Continue(timedelta(0)))
                run = self._open_run(stage)
                is_last = stage is stages[-1] and not may_settle
                result = record_result(backend, lease, run, _call(stage, run), is_last)
                if is_last or not isinstance(result, Succeeded):
                    return result
                if not lease.held:  # The stage's commit succeeded just as the lease was lost.
                    raise LeaseLost
                details = result.details
            run, day = None, self._read_day() if may_settle else {}
            completes_date = may_settle and all(is_fresh(name, day) for name in self._job.stages)
            return record_result(backend, lease, None, Succeeded(details, completes_date), True)
        except LeaseLost:
            raise
        # A stage may call `sys.exit`, or let the cancellation of its own asyncio task escape.
        except (Exception, SystemExit, CancelledError) as error:
            return record_result(backend, lease, run, Failed(error, _upstream_expired(error, run)))

    def _is_short_of_time(self) -> bool:
        return self._time_left() < MIN_STAGE_TIME

    def _read_day(self) -> DayStatus:
        schedule = self._lease.schedule
        stages = self._ledger.status(schedule.tenant_id, schedule.active_occurrence.business_date)
        return {stage.pipeline_stage: stage for stage in stages}

    def _may_settle(self) -> bool:
        """Whether this is a request whose success could settle other work on the same date."""
        schedule, occurrence = self._lease.schedule, self._lease.schedule.active_occurrence
        now = self._backend.clock.now()
        return bool(occurrence.request) and has_anything_to_settle(
            schedule, occurrence.business_date, now
        )

    def _open_run(self, stage: Stage) -> Run:
        """Continue the occurrence's open batch of this stage, or else start a new batch."""
        schedule, occurrence = self._lease.schedule, self._lease.schedule.active_occurrence
        key, upstream_key = self._key(stage), stage.upstream and self._key(stage.upstream)
        batch = upstream = None
        if occurrence.open_batch:
            with suppress(NotFound):
                batch = self._ledger.get(key, occurrence.open_batch)
        if batch and batch.status is BatchStatus.RUNNING:
            if batch.lineage != batch.batch_id and batch.run_id is None:
                # Format 1 resumed a batch without the earlier outputs. Starting it again adds them.
                self._ledger.start(key, company_id=batch.company_id, batch_id=batch.batch_id)
            if upstream_key and batch.upstream_batch_id:
                upstream = self._ledger.get(upstream_key, batch.upstream_batch_id)
        else:
            if upstream_key:
                upstream = StageUpstreamBatchResolver(self._backend).resolve(upstream_key)
            batch = self._ledger.start(
                key,
                company_id=schedule.company_id,
                upstream=upstream,
                resume=stage.resume and occurrence.error is not None,  # Only a retry resumes.
                stage_version=stage.version,
                run_id=occurrence.run_id if stage.resume else None,
                irreversible=stage.irreversible,
                extra_writes=self._lease.fence,
            )
        return Run(self._backend, self._lease, batch, upstream, self._time_left)

    def _key(self, stage: Stage) -> StageKey:
        schedule = self._lease.schedule
        return StageKey(schedule.tenant_id, schedule.active_occurrence.business_date, stage.name)


def _call(stage: Stage, run: Run) -> StageResult:
    """Call a stage's function, and check what it returns."""
    returned = stage.work(run)
    if isinstance(returned, Continue | Partial):
        return returned
    if not isinstance(returned, Mapping | None):
        raise InvalidInput(f"a stage returns a dict or nothing, not {type(returned).__name__}")
    return Succeeded(as_json_value("details", run.details | dict(returned or {})))


def _upstream_expired(error: BaseException, run: Run | None) -> bool:
    if not isinstance(error, OutputMissing) or run is None:
        return False
    return error.batch_id is not None and error.batch_id == run.batch.upstream_batch_id
