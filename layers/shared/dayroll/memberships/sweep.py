"""The nightly sweep. The dispatcher claims and the runner invokes; here it selects and refreshes.

What `sweep` returns, the runner records as the batch.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from enum import StrEnum

import msgspec

from dayroll.aws.queries import Page, every
from dayroll.aws.rows import Item
from dayroll.aws.table import Table
from dayroll.batches.batch import StageKey, describe
from dayroll.batches.resolvers import CurrentIngestionBatchResolver
from dayroll.clock import DAY
from dayroll.memberships import history, store
from dayroll.memberships.membership import Membership
from dayroll.memberships.refresh import Refreshed, refresh
from dayroll.outbox.entries import Entry
from dayroll.outbox.service import Outbox
from dayroll.schedules.job import Job, Outcome
from dayroll.schedules.run import Run
from dayroll.workspaces.workspace import Workspace

JOB = "sweep"
STAGE = "memberships.sweep"

# Holdings between looks at the clock. It bounds memory, and must take well under a run's reserve.
PAGE = 2000
# A write that read the old rules may still land this long after they changed.
_IN_FLIGHT = timedelta(minutes=1)

Committed = tuple[Refreshed, Entry]


class Selection(StrEnum):
    BOUNDARY = "boundary"
    ALL = "all"


@dataclass
class Totals:
    selection: Selection
    examined: int = 0
    changed: int = 0
    detected: int = 0

    def count(self, refreshed: Refreshed) -> None:
        self.changed += refreshed.changed
        self.detected += len(refreshed.detections)


class HoldingFailed(Exception):
    def __init__(self, membership_id: str, error: Exception) -> None:
        super().__init__(f"membership {membership_id!r}: {describe(error)}")


class Sweep:
    def __init__(self, table: Table, outbox: Outbox) -> None:
        self._table, self._aws, self._outbox = table, table.aws, outbox
        self._store = store.MembershipStore(table)
        self.job = Job(JOB, catch_up="latest")
        self.job.stage(name=STAGE)(self._sweep)

    def _sweep(self, run: Run) -> Outcome:
        workspace, day = self._store.read(run.tenant_id, [])[0], run.business_date
        if run.continued:
            saved = run.restore("progress")
            totals, cursor = msgspec.convert(saved["totals"], Totals), saved["cursor"]
        else:
            totals, cursor = Totals(self.choose(workspace, day, bool(run.options.get("all")))), None
        try:
            while True:
                page = self._select(run.tenant_id, totals.selection, day, cursor)
                self._refresh(workspace, day, page.items, totals)
                if (cursor := page.cursor) is None:
                    return None
                if run.out_of_time:
                    run.checkpoint("progress", {"totals": totals, "cursor": cursor})
                    return run.continue_later()
        finally:
            run.details.update(asdict(totals))

    def choose(self, workspace: Workspace, day: date, everything: bool = False) -> Selection:
        """Boundary holdings do after a sweep of this date or the last, under these rules."""
        keys = [StageKey(workspace.tenant_id, date, STAGE) for date in (day, day - DAY)]
        recent = [] if everything else CurrentIngestionBatchResolver(self._table).among(keys)
        if changed_at := workspace.rules_changed_at:
            recent = [batch for batch in recent if batch.started_at >= changed_at + _IN_FLIGHT]
        return Selection.BOUNDARY if recent else Selection.ALL

    def selected(self, tenant_id: str, selection: Selection, day: date) -> Iterator[Membership]:
        """What a sweep of that date would examine."""
        for item in every(lambda cursor: self._select(tenant_id, selection, day, cursor)):
            yield from store.living([item])

    def _select(
        self, tenant_id: str, selection: Selection, day: date, cursor: str | None
    ) -> Page[Item]:
        if selection is Selection.ALL:
            return self._store.roster(tenant_id, cursor, PAGE)
        return self._store.due(tenant_id, day, cursor, PAGE)

    def _refresh(self, workspace: Workspace, day: date, items: list[Item], totals: Totals) -> None:
        """Refresh a page of holdings, many at a time, then publish what was committed."""
        examined: list[Committed | None] = []

        def examine(item: Item) -> None:
            try:
                if isinstance((stored := store.load(item)).value, Membership):
                    examined.append(self._refresh_one(workspace, day, stored))
            except Exception as error:
                raise HoldingFailed(store.id_of(item), error) from error

        try:
            self._aws.each(examine, items)
        finally:
            totals.examined += len(examined)
            committed = list(filter(None, examined))
            for refreshed, _ in committed:
                totals.count(refreshed)
            self._outbox.publish([entry for _, entry in committed])

    def _refresh_one(
        self, workspace: Workspace, day: date, stored: store.Stored
    ) -> Committed | None:
        """One holding's transaction. Having lost to another writer, it rereads and recomputes."""
        tenant_id, backoff = workspace.tenant_id, self._aws.backoff("refreshing a membership")
        while isinstance(old := stored.value, Membership) and (new := refresh(workspace, old, day)):
            now = self._aws.clock.now()
            writes, entry = history.record(tenant_id, stored, new, history.Cause(JOB), now)
            if not self._table.commit(writes):
                return new, entry
            backoff.wait()
            workspace, (stored,) = self._store.read(tenant_id, [old.membership_id])
        return None
