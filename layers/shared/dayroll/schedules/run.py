"""What a stage is handed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any

from dayroll.aws.secrets import Secrets
from dayroll.aws.table import Table
from dayroll.batches.batch import Batch
from dayroll.batches.checkpoints import IngestionCheckpointService
from dayroll.batches.outputs import Data, Outputs
from dayroll.batches.resolvers import CurrentIngestionBatchResolver
from dayroll.errors import InvalidInput
from dayroll.schedules.job import Continue, Partial
from dayroll.schedules.lease import Lease
from dayroll.schedules.pace import take_turn

# Time kept back to finish a step and checkpoint. Too little, and Lambda kills the stage first.
RESERVE = timedelta(seconds=60)


class Run:
    """One batch of one stage, for one tenant and business date."""

    def __init__(
        self,
        table: Table,
        lease: Lease,
        batch: Batch,
        upstream: Batch | None,
        time_left: Callable[[], timedelta],
    ) -> None:
        self._table, self._lease, self._upstream = table, lease, upstream
        self._checkpoints = IngestionCheckpointService(table)
        self._outputs = Outputs(table.aws, batch)
        self._time_left = time_left
        occurrence = lease.schedule.occurrence
        self.batch = batch
        self.tenant_id, self.company_id = batch.tenant_id, batch.company_id
        self.business_date = batch.business_date
        self.timezone = lease.schedule.timezone
        self.settings = lease.schedule.settings
        self.options = occurrence.request.options if occurrence.request else {}
        self.continued = occurrence.open_batch == batch.batch_id
        self.details: dict[str, Any] = {}  # Recorded on the batch however it ends.

    @property
    def upstream(self) -> Outputs:
        """The pinned upstream: `.batch`, `.read(name)` and `.open(name)`."""
        if self._upstream is None:
            raise InvalidInput(f"stage {self.batch.pipeline_stage!r} declares no upstream")
        return Outputs(self._table.aws, self._upstream)

    @property
    def previous(self) -> Batch | None:
        """The current batch, which this one supersedes if it succeeds."""
        return CurrentIngestionBatchResolver(self._table).get(self.batch.key)

    @property
    def time_left(self) -> timedelta:
        return self._time_left()

    @property
    def out_of_time(self) -> bool:
        return self.time_left < RESERVE

    def write(self, name: str, data: Data, *, expires: bool = False) -> None:
        """Store an output. One that `expires` is deleted after the stack's ExpiringOutputDays."""
        self._outputs.write(name, data, expires=expires)

    def read(self, name: str) -> bytes:
        return self._outputs.read(name)

    def checkpoint(self, name: str, value: Any) -> None:
        self._checkpoints.write(self.batch, name, value, also=self._lease.fence)

    def restore(self, name: str) -> Any:
        return self._checkpoints.read(self.batch, name)

    def secret(self, name: str) -> dict[str, str]:
        return Secrets(self._table.aws).get(self.tenant_id, name)

    def pace(
        self, name: str, *, calls: int, rest: timedelta
    ) -> AbstractContextManager[timedelta | None]:
        """Across all tenants, at most `calls` turns at once, each resting before its next use.

        Gives None when it is this run's turn, or else a wait to pass to `continue_later`.
        """
        return take_turn(self._table, name, calls, rest)

    def continue_later(self, after: timedelta = timedelta(0)) -> Continue:
        """Return this to be called again, in the same batch, at no cost in attempts."""
        return Continue(after)

    def partial(self, reason: str) -> Partial:
        """Return this when the output is incomplete. The batch ends, and the stage is retried."""
        return Partial(reason)
