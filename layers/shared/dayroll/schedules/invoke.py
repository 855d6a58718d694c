"""Step 2 of a night, invoke: a consumer leases the queued occurrence and calls its stages.

The sweep's one stage, in `memberships/sweep/job.py`, does steps 3 and 4. Each stage's result then
goes to step 5, in `schedules/record.py`.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta

from dayroll.aws.retries import retries
from dayroll.backend import Backend
from dayroll.batches.batch import BatchStatus, StageKey
from dayroll.batches.errors import explain_refusal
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
from dayroll.schedules.run import Run
from dayroll.schedules.schedule import RequestDetails, ScheduleState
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
            fail_leftover_batches(self._ledger, transition)
            if lease.commit(transition).ok:
                return

    def _invoke_stages(self) -> StageResult:
        """Call each remaining stage and record its result. Returns the last result recorded."""
        backend, lease, run = self._backend, self._lease, None
        try:
            stages = self._remaining_stages()
            if not stages:
                return record_result(backend, lease, None, Succeeded(None), is_last=True)
            for stage in stages:
                run = None
                if not lease.held:  # The last stage's commit can succeed as the lease is lost.
                    raise LeaseLost
                if stage is not stages[0] and self._is_short_of_time():
                    return record_result(backend, lease, None, Continue(timedelta(0)))
                run = self._open_run(stage)
                result = record_result(backend, lease, run, _call(stage, run), stage is stages[-1])
                if not isinstance(result, Succeeded):
                    break
            return result
        except LeaseLost:
            raise
        except Exception as error:
            return record_result(backend, lease, run, Failed(error))

    def _is_short_of_time(self) -> bool:
        return self._time_left() < MIN_STAGE_TIME

    def _remaining_stages(self) -> list[Stage]:
        """List the stages that the occurrence asks for and that have not yet succeeded in it."""
        schedule, job = self._lease.schedule, self._job
        if job is None:
            raise NotFound(f"the consumer has no job {schedule.job!r}; add it to its jobs")
        occurrence = schedule.active_occurrence
        request = occurrence.request or RequestDetails()
        if unknown := set(request.stages or ()) - set(job.stages):
            raise NotFound(f"job {job.name!r} no longer has a stage {min(unknown)!r}")
        wanted = request.stages or job.stages
        stages = [job.stages[name] for name in wanted if name not in occurrence.batches]
        if not request.only_missing:
            return stages
        day = self._ledger.status(schedule.tenant_id, occurrence.business_date)
        fresh = {stage.pipeline_stage for stage in day if stage.current and not stage.stale}
        needed: list[Stage] = []
        for stage in stages:
            if stage.name not in fresh or stage.upstream in needed:
                needed.append(stage)
        return needed

    def _open_run(self, stage: Stage) -> Run:
        """Continue the occurrence's open batch of this stage, or else start a new batch."""
        schedule, occurrence = self._lease.schedule, self._lease.schedule.active_occurrence
        key, upstream_key = self._key(stage), stage.upstream and self._key(stage.upstream)
        batch = upstream = None
        if occurrence.open_batch:
            with suppress(NotFound):
                batch = self._ledger.get(key, occurrence.open_batch)
        if batch and batch.status is BatchStatus.ABANDONED and occurrence.request:
            raise explain_refusal(batch)
        if batch and batch.status is BatchStatus.RUNNING:
            if upstream_key and batch.upstream_batch_id:
                upstream = self._ledger.get(upstream_key, batch.upstream_batch_id)
        else:
            if upstream_key:
                upstream = StageUpstreamBatchResolver(self._backend).resolve(upstream_key)
            batch = self._ledger.start(
                key,
                company_id=schedule.company_id,
                upstream=upstream,
                resume=stage.resume,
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
