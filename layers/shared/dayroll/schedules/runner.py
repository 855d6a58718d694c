"""The consumer's side: lease a queued occurrence and run its stages, each as a batch."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from dayroll.aws.table import Table
from dayroll.batches.batch import Batch, BatchStatus, StageKey, describe, plain
from dayroll.batches.errors import BatchAbandoned, BatchEnded
from dayroll.batches.lifecycle import IngestionBatchLifecycleService, refusal
from dayroll.batches.resolvers import StageUpstreamBatchResolver
from dayroll.errors import InvalidInput, NotFound
from dayroll.schedules import machine
from dayroll.schedules.job import Continue, Job, Outcome, Partial, Stage
from dayroll.schedules.lease import Lease, LeaseLost
from dayroll.schedules.machine import Step
from dayroll.schedules.messages import Wakeup
from dayroll.schedules.run import Run
from dayroll.schedules.schedule import Kind, OccurrenceStatus, Request, Schedule, State
from dayroll.schedules.store import ScheduleStore
from dayroll.tally import Metric, Tally

log = logging.getLogger("dayroll")

# No further stage starts with less than this left. It must be under the consumer's timeout.
STAGE_TIME = timedelta(seconds=180)
_ERROR_BYTES = 500  # On the schedule's row; the batch keeps more.


def close_unfinished(batches: IngestionBatchLifecycleService, step: Step) -> None:
    """Fail what a dropped occurrence left running: no later start will take its keys over."""
    s = step.schedule
    busy = {
        run.business_date
        for run in s.open_occurrences
        if run.open_batch or run.status is OccurrenceStatus.RUNNING
    }
    for run in (run for run in step.ended if run.started_at and run.business_date not in busy):
        for stage in batches.status(s.tenant_id, run.business_date):
            batch = stage.last_attempt
            if batch.status is BatchStatus.RUNNING and batch.pipeline_stage in s.stages:
                with suppress(BatchEnded):
                    batches.fail(batch, f"its occurrence was {run.status}")


class Runner:
    def __init__(
        self,
        table: Table,
        batches: IngestionBatchLifecycleService,
        jobs: Mapping[str, Job],
        tally: Tally,
    ) -> None:
        self._table, self._batches, self._jobs, self._tally = table, batches, jobs, tally
        self._clock = table.aws.clock
        self._upstream = StageUpstreamBatchResolver(table)

    def consume(self, message: Wakeup, time_left: Callable[[], timedelta]) -> None:
        """Run what is queued, then whatever else is ready on that row. A duplicate does nothing."""
        stored = ScheduleStore(self._table).find(message.tenant_id, message.job)
        if stored is None:
            return
        lease, job, state = Lease(self._table, stored), self._jobs.get(message.job), State.QUEUED
        try:
            while True:
                lease.take(job, state, lambda step: close_unfinished(self._batches, step))
                if not lease.held or not self._invoke(lease, job, time_left):
                    return
                wake_at, state = lease.schedule.wake_at, State.IDLE
                if wake_at is None or wake_at > self._clock.now() or time_left() < STAGE_TIME:
                    return
        except LeaseLost:
            log.warning("lease lost", extra={"tenant_id": message.tenant_id, "job": message.job})

    def _invoke(
        self,
        lease: Lease,
        job: Job | None,
        time_left: Callable[[], timedelta],
    ) -> bool:
        """Run the stages that have not succeeded. Says whether the occurrence is finished."""
        run = None
        try:
            if job is None:
                raise NotFound(
                    f"the consumer has no job {lease.schedule.job!r}; add it to its jobs"
                )
            stages = self._remaining(job, lease.schedule)
            if not stages:
                lease.advance(lambda s: machine.succeed(s, self._clock.now(), None))
            for stage in stages:
                run = None
                if stage is not stages[0] and time_left() < STAGE_TIME:
                    lease.advance(lambda s: machine.hold(s, self._clock.now(), timedelta(0), None))
                    return False
                run = self._open(lease, stage, time_left)
                if not self._record(lease, run, stage.work(run), last=stage is stages[-1]):
                    return False
        except LeaseLost:
            raise
        except Exception as error:
            self._record_failure(lease, run, error)
            return False
        return True

    def _remaining(self, job: Job, s: Schedule) -> list[Stage]:
        run = s.occurrence
        request = run.request or Request()
        if unknown := set(request.stages or ()) - set(job.stages):
            raise NotFound(f"job {job.name!r} no longer has a stage {min(unknown)!r}")
        stages = [job.stages[n] for n in request.stages or job.stages if n not in run.batches]
        if not request.only_missing:
            return stages
        day = self._batches.status(s.tenant_id, run.business_date)
        fresh = {stage.pipeline_stage for stage in day if stage.current and not stage.stale}
        needed: list[Stage] = []
        for stage in stages:
            if stage.name not in fresh or stage.upstream in needed:
                needed.append(stage)
        return needed

    def _open(self, lease: Lease, stage: Stage, time_left: Callable[[], timedelta]) -> Run:
        s, occurrence = lease.schedule, lease.schedule.occurrence

        def key(of: Stage) -> StageKey:
            return StageKey(s.tenant_id, occurrence.business_date, of.name)

        batch = None
        if occurrence.open_batch:
            with suppress(NotFound):
                batch = self._batches.get(key(stage), occurrence.open_batch)
        if batch and batch.status is BatchStatus.ABANDONED and occurrence.request:
            raise refusal(batch)
        if batch and batch.status is BatchStatus.RUNNING:
            source, pinned = stage.upstream, batch.upstream_batch_id
            upstream = self._batches.get(key(source), pinned) if source and pinned else None
        else:
            upstream = self._upstream.resolve(key(stage.upstream)) if stage.upstream else None
            batch = self._batches.start(
                key(stage),
                company_id=s.company_id,
                upstream=upstream,
                resume=stage.resume,
                also=lease.fence,
            )
        return Run(self._table, lease, batch, upstream, time_left)

    def _record(self, lease: Lease, run: Run, outcome: Outcome, last: bool) -> bool:
        """Commit a stage's answer with the schedule's progress. Says whether it succeeded."""
        batch, now, about = run.batch, self._clock.now(), _about(lease.schedule, run.batch)
        if isinstance(outcome, Continue):
            lease.advance(lambda s: machine.hold(s, now, outcome.after, batch.batch_id))
            log.info("stage continues later", extra=about)
            return False
        if isinstance(outcome, Partial):
            reason = describe(outcome.reason, _ERROR_BYTES)
            lease.advance(
                lambda s: machine.fail(s, now, reason, OccurrenceStatus.PARTIAL),
                lambda also: self._batches.partial(batch, outcome.reason, run.details, also=also),
            )
            self._tally.add(Metric.FAILURES)
            log.error("stage is partial", extra=about)
            return False
        if not isinstance(outcome, Mapping | None):
            raise InvalidInput(f"a stage returns a dict or nothing, not {type(outcome).__name__}")
        details = plain("details", run.details | dict(outcome or {}))

        def progress(s: Schedule) -> Step:
            s = machine.record_stage(s, batch.pipeline_stage, batch.batch_id)
            return machine.succeed(s, now, details) if last else Step(s)

        lease.advance(progress, lambda also: self._batches.complete(batch, details, also=also))
        log.info("stage succeeded", extra=about)
        return True

    def _record_failure(self, lease: Lease, run: Run | None, error: Exception) -> None:
        log.error(
            "stage failed", exc_info=error, extra=_about(lease.schedule, run.batch if run else None)
        )
        # Retrying a request that a rollback stopped would undo the rollback.
        requested = lease.schedule.occurrence.kind is not Kind.SCHEDULED
        final = requested and isinstance(error, BatchAbandoned)

        def failure(s: Schedule) -> Step:
            status = OccurrenceStatus.FAILED if final else OccurrenceStatus.RETRYING
            return machine.fail(s, self._clock.now(), describe(error, _ERROR_BYTES), status)

        if run:
            with suppress(BatchEnded):
                batch, details = run.batch, run.details
                lease.advance(failure, lambda w: self._batches.fail(batch, error, details, also=w))
        if lease.held:
            lease.advance(failure)
        self._tally.add(Metric.FAILURES)


def _about(s: Schedule, batch: Batch | None) -> dict[str, Any]:
    return {
        "tenant_id": s.tenant_id,
        "job": s.job,
        "run_id": s.active,
        "business_date": s.occurrence.business_date,
        "stage": batch and batch.pipeline_stage,
        "batch_id": batch and batch.batch_id,
    }
