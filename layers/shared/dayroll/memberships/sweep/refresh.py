"""Step 4 of a night, refresh: bring each selected holding up to date, in its own transaction.

Step 5 is in `schedules/record.py`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from operator import call

from dayroll.aws.parallel import parallel_map
from dayroll.aws.rows import Item
from dayroll.backend import Backend
from dayroll.errors import UnreadableRecord, error_text
from dayroll.memberships import store
from dayroll.memberships.history import Cause
from dayroll.memberships.membership import Membership
from dayroll.memberships.plan import Change
from dayroll.memberships.sweep.totals import SweepProgress, add_to_totals
from dayroll.memberships.sweep_names import SWEEP_JOB
from dayroll.memberships.writer import MembershipWriter, Prepared
from dayroll.workspaces.workspace import Workspace

_CAUSE = Cause(SWEEP_JOB)


class HoldingFailed(Exception):
    """Wraps an error with the id of the holding that it happened to."""


class Refresher:
    """Refreshes the pages of one sweep. Call `publish` after the last page, or after an error."""

    def __init__(self, backend: Backend, day: date, progress: SweepProgress) -> None:
        self._writer, self._workers = MembershipWriter(backend), backend.aws.workers
        self._day, self._totals, self._unreadable = day, progress.totals, progress.unreadable
        self._unpublished: list[Prepared] = []

    def refresh_holdings(self, workspace: Workspace, items: list[Item]) -> None:
        """Plan the whole page, then commit the holdings that differ, several at a time.

        Planning is CPU work, so it runs while the previous page's events are being sent. Done
        between commits, it would keep their threads waiting for the interpreter.
        """
        differing: list[Prepared] = []
        committed: list[Prepared] = []

        def plan_page() -> None:
            differing.extend(filter(None, (self._prepare(workspace, item) for item in items)))

        def commit(prepared: Prepared) -> None:
            with _naming_holding(prepared.change.membership_id):
                committed.append(self._writer.commit(prepared))

        tasks = [self.publish, plan_page] if self._unpublished else [plan_page]
        parallel_map(call, tasks, self._workers)
        try:
            parallel_map(commit, differing, self._workers)
        finally:  # After an error, the holdings that did commit are still counted and published.
            self._unpublished += committed
            for refreshed in filter(None, (prepared.plan.refreshed for prepared in committed)):
                add_to_totals(self._totals, refreshed)

    def publish(self) -> None:
        self._writer.publish(self._unpublished)
        self._unpublished.clear()

    def _prepare(self, workspace: Workspace, item: Item) -> Prepared | None:
        """Count a holding as examined. Returns None if it has nothing to write."""
        with _naming_holding(membership_id := store.id_of(item)):
            stored = store.load(item)
            if isinstance(stored.value, UnreadableRecord):  # It must not hold up the others.
                self._unreadable.add(stored.value)
                return None
            self._totals.examined += isinstance(stored.value, Membership)
            change = Change(membership_id, _CAUSE, None, self._day, allowed_when_closed=True)
            prepared = self._writer.prepare(workspace, stored, change)
        return prepared if prepared.writes else None


@contextmanager
def _naming_holding(membership_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise HoldingFailed(f"membership {membership_id!r}: {error_text(error)}") from error
