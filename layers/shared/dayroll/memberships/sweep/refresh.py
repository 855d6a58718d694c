"""Step 4 of a night, refresh: bring each selected holding up to date, in its own transaction.

Step 5 is in `schedules/record.py`.
"""

from datetime import date

from dayroll.aws.rows import Item
from dayroll.backend import Backend
from dayroll.errors import UnreadableRecord
from dayroll.memberships import store
from dayroll.memberships.bulk_writer import SWEEP_PATIENCE, BulkWriter, naming_membership
from dayroll.memberships.history import Cause
from dayroll.memberships.membership import Membership
from dayroll.memberships.plan import Change
from dayroll.memberships.sweep.totals import SweepProgress, add_to_totals
from dayroll.memberships.writer import MembershipWriter, Prepared
from dayroll.schedules.schedule import SWEEP_JOB
from dayroll.workspaces.workspace import Workspace

_CAUSE = Cause(SWEEP_JOB)


class Refresher:
    """Refreshes the pages of one sweep, and adds them to its progress."""

    def __init__(self, backend: Backend, day: date, progress: SweepProgress) -> None:
        self._writer, self._bulk = MembershipWriter(backend), BulkWriter(backend, SWEEP_PATIENCE)
        self._day, self._totals, self._unreadable = day, progress.totals, progress.unreadable

    def refresh_holdings(self, workspace: Workspace, items: list[Item]) -> list[Item]:
        """Plan the whole page, then commit the holdings that differ, several at a time.

        Returns those that are still to do, which only a slow or throttled table leaves.
        """
        differing = list(filter(None, (self._prepare(workspace, item) for item in items)))
        committed: list[Prepared] = []
        try:
            left = {p.change.membership_id for p in self._bulk.commit_some(differing, committed)}
        finally:  # After an error, the holdings that did commit are still counted.
            for prepared in committed:
                add_to_totals(self._totals, prepared.plan.refreshed)
        return [item for item in items if store.id_of(item) in left] if left else []

    def _prepare(self, workspace: Workspace, item: Item) -> Prepared | None:
        """Returns None if the holding has nothing to write."""
        with naming_membership(membership_id := store.id_of(item)):
            stored = store.load(item)
            if isinstance(stored.value, UnreadableRecord):  # It must not hold up the others.
                self._unreadable.add(stored.value)
                return None
            change = Change(membership_id, _CAUSE, None, self._day, allowed_when_closed=True)
            prepared = self._writer.prepare(workspace, stored, change)
        if prepared.writes:
            return prepared
        self._totals.examined += isinstance(stored.value, Membership)
        return None
