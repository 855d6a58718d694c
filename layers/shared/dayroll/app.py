"""The composition root: one stack's clients and clock, and the features built on them.

Features that the minute tick has no use for are imported when first asked for, which keeps them
out of the dispatcher's cold start.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self

import boto3

from dayroll.aws.clients import WORKERS, Aws
from dayroll.aws.secrets import Secrets
from dayroll.aws.stack import Stack
from dayroll.aws.table import Table
from dayroll.batches.batch import Batch
from dayroll.batches.checkpoints import IngestionCheckpointService
from dayroll.batches.lifecycle import IngestionBatchLifecycleService
from dayroll.batches.outputs import Outputs
from dayroll.batches.resolvers import CurrentIngestionBatchResolver, StageUpstreamBatchResolver
from dayroll.clock import Clock
from dayroll.idempotency.records import Idempotency
from dayroll.memberships import sweep
from dayroll.outbox.service import Outbox
from dayroll.schedules.dispatch import Dispatch
from dayroll.schedules.job import Job, registry
from dayroll.schedules.runner import Runner
from dayroll.schedules.service import Schedules
from dayroll.tally import Tally
from dayroll.workspaces.events import EventLog
from dayroll.workspaces.service import Workspaces

if TYPE_CHECKING:
    from dayroll.memberships.forecast import Forecasts
    from dayroll.memberships.roster.service import Rosters
    from dayroll.memberships.service import Memberships


class Dayroll:
    def __init__(
        self,
        stack: Stack,
        session: boto3.Session,
        clock: Clock | None = None,
        workers: int = WORKERS,
        endpoint_url: str | None = None,
    ) -> None:
        self.clock, self.tally = clock or Clock(), Tally()
        self.aws = Aws(stack, session, self.clock, workers, endpoint_url)
        self._table = table = Table(self.aws)
        self.secrets = Secrets(self.aws)
        self.outbox = Outbox(table, self.tally)

        self.batches = IngestionBatchLifecycleService(table, irreversible=[sweep.STAGE])
        self.current = CurrentIngestionBatchResolver(table)
        self.upstream = StageUpstreamBatchResolver(table)
        self.checkpoints = IngestionCheckpointService(table)

        self._sweep = sweep.Sweep(table, self.outbox)
        self.schedules = Schedules(table, self.batches, always=self._sweep.job)
        self.dispatch = Dispatch(table, self.tally)
        self.workspaces = Workspaces(table, self.schedules.following)
        self.events = EventLog(self.workspaces, self.outbox)
        self.idempotency = Idempotency(table)

    @classmethod
    def from_env(cls) -> Self:
        """The stack that the DAYROLL_ variables name, as they do inside its functions."""
        return cls(Stack.from_env(), boto3.Session())

    @classmethod
    def from_stack(cls, name: str, session: boto3.Session | None = None) -> Self:
        """A deployed stack, reached with the usual AWS credentials and region."""
        session = session or boto3.Session()
        return cls(Stack.describe(name, session), session)

    @cached_property
    def memberships(self) -> Memberships:
        from dayroll.memberships.service import Memberships

        return Memberships(self._table, self.outbox)

    @cached_property
    def forecasts(self) -> Forecasts:
        from dayroll.memberships.forecast import Forecasts

        return Forecasts(self.aws, self.workspaces, self._sweep)

    @cached_property
    def rosters(self) -> Rosters:
        from dayroll.memberships.roster.service import Rosters

        return Rosters(self._table, self.outbox)

    def outputs(self, batch: Batch) -> Outputs:
        return Outputs(self.aws, batch)

    def runner(self, jobs: Iterable[Job]) -> Runner:
        """What runs these jobs and the built-in ones."""
        known = registry([self._sweep.job, self.idempotency.purge_job, *jobs])
        return Runner(self._table, self.batches, known, self.tally)
