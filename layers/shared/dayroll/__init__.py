"""Runs each tenant's daily work at its own midnight, and keeps a ledger of which run is current."""

import logging

from dayroll.app import Dayroll
from dayroll.aws.queries import Page, every
from dayroll.batches.batch import Batch, BatchStatus, StageKey, StageStatus
from dayroll.batches.checkpoints import IngestionCheckpointService
from dayroll.batches.lifecycle import IngestionBatchLifecycleService
from dayroll.batches.resolvers import CurrentIngestionBatchResolver, StageUpstreamBatchResolver
from dayroll.errors import Conflict, DayrollError, InvalidInput, NotFound, Unavailable
from dayroll.memberships.edits import TermRemoved
from dayroll.schedules.job import Job, Outcome
from dayroll.schedules.run import Run

__all__ = [
    "Batch",
    "BatchStatus",
    "Conflict",
    "CurrentIngestionBatchResolver",
    "Dayroll",
    "DayrollError",
    "IngestionBatchLifecycleService",
    "IngestionCheckpointService",
    "InvalidInput",
    "Job",
    "NotFound",
    "Outcome",
    "Page",
    "Run",
    "StageKey",
    "StageStatus",
    "StageUpstreamBatchResolver",
    "TermRemoved",
    "Unavailable",
    "every",
]

logging.getLogger("dayroll").addHandler(logging.NullHandler())
