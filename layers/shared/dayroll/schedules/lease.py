"""A worker's hold on a schedule's row."""

from collections.abc import Callable

from dayroll.aws.rows import Versioned, Write
from dayroll.aws.table import Table
from dayroll.batches.errors import Fenced
from dayroll.ids import new_id
from dayroll.schedules import commands, machine, store
from dayroll.schedules.job import Job
from dayroll.schedules.machine import Step
from dayroll.schedules.schedule import Schedule, State


class LeaseLost(Exception):
    """The run is someone else's now."""


class Lease:
    def __init__(self, table: Table, stored: Versioned[Schedule]) -> None:
        self._table, self._store = table, store.ScheduleStore(table)
        self.schedule, self._version = stored
        self._owner = new_id()

    @property
    def held(self) -> bool:
        return self.schedule.owner == self._owner

    @property
    def fence(self) -> list[Write]:
        """Add this to a transaction, and it commits only while the lease is held."""
        return [store.still_leased(self.schedule)]

    def take(self, job: Job | None, state: State, tidy: Callable[[Step], None]) -> None:
        """Try to begin a run while the row is in this state, after tidying what that supersedes."""
        backoff = self._table.aws.backoff("taking a lease")
        while self.schedule.state is state:
            s = commands.adopt(self.schedule, job) if job else self.schedule
            step = machine.begin(s, self._table.aws.clock.now(), self._owner)
            tidy(step)
            if self._try(step, self._commit):
                return
            backoff.wait()

    def advance(
        self,
        rule: Callable[[Schedule], Step],
        within: Callable[[list[Write]], object] | None = None,
    ) -> None:
        """Move the row on, alone or `within` a transaction of the ledger's.

        An operator may have changed the row meanwhile, so the rule is applied to it afresh.
        """
        backoff = self._table.aws.backoff("recording progress")
        while self.held:
            if self._try(rule(self.schedule), within or self._commit):
                return
            backoff.wait()
        raise LeaseLost

    def _try(self, step: Step, commit: Callable[[list[Write]], object]) -> bool:
        writes = store.writes(step, self._version)
        try:
            commit(writes)
        except Fenced:
            stored = self._store.find(self.schedule.tenant_id, self.schedule.job)
            if stored is None:
                raise LeaseLost from None
            self.schedule, self._version = stored
            return False
        self.schedule, self._version = step.schedule, writes[0].version
        return True

    def _commit(self, writes: list[Write]) -> None:
        if self._table.commit(writes):
            raise Fenced("the schedule changed")
