"""Closing the batches that an ended occurrence left running."""

from contextlib import suppress

from dayroll.batches.batch import BatchStatus
from dayroll.batches.errors import BatchEnded
from dayroll.batches.lifecycle import IngestionBatchLifecycleService
from dayroll.schedules.machine import Transition
from dayroll.schedules.schedule import OccurrenceStatus


def fail_leftover_batches(ledger: IngestionBatchLifecycleService, transition: Transition) -> None:
    """Fail the running batches of the occurrences that this transition ends.

    A retry would have abandoned them, but an ended occurrence has no retry. A date is left alone
    while another occurrence is working on it, because the running batch is then that one's.
    """
    schedule = transition.schedule
    dates_in_use = {
        occurrence.business_date
        for occurrence in schedule.unfinished_occurrences
        if occurrence.open_batch or occurrence.status is OccurrenceStatus.RUNNING
    }
    for ended in transition.ended:
        if ended.started_at is None or ended.business_date in dates_in_use:
            continue
        for stage in ledger.status(schedule.tenant_id, ended.business_date):
            batch = stage.last_attempt
            if batch.status is BatchStatus.RUNNING and batch.pipeline_stage in schedule.stages:
                with suppress(BatchEnded):
                    ledger.fail(batch, f"its occurrence was {ended.status}")
