"""The nightly sweep. Its five steps are `Dispatch._claim`, `Runner._invoke`, `_select` and
`_refresh` here, and `Runner._record`, which makes its totals the batch.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from enum import StrEnum
from functools import partial
from operator import call
from typing import NamedTuple

import msgspec

from dayroll.aws.queries import Page, pages
from dayroll.aws.rows import Item, Write
from dayroll.aws.table import Table
from dayroll.batches.batch import StageKey, describe
from dayroll.batches.resolvers import CurrentIngestionBatchResolver
from dayroll.clock import DAY
from dayroll.memberships import history, store
from dayroll.memberships.history import Cause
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


class Planned(NamedTuple):
    refreshed: Refreshed
    writes: list[Write]
    entry: Entry


class HoldingFailed(Exception):
    pass


def run_options(everything: bool) -> dict[str, bool]:
    """What a manual sweep is asked with."""
    return {"all": True} if everything else {}


class Sweep:
    def __init__(self, table: Table, outbox: Outbox) -> None:
        self._table, self._aws, self._outbox = table, table.aws, outbox
        self._store = store.MembershipStore(table)
        self.job = Job(JOB, catch_up="latest")
        self.job.stage(name=STAGE)(self._sweep)

    def _sweep(self, run: Run) -> Outcome:
        workspace, day = self._store.workspace(run.tenant_id), run.business_date
        if run.continued:
            saved = run.restore("progress")
            totals, cursor = msgspec.convert(saved["totals"], Totals), saved["cursor"]
        else:
            totals, cursor = Totals(self.choose(workspace, day, bool(run.options.get("all")))), None
        unsent: list[Entry] = []
        try:
            for page in self._select(run.tenant_id, totals.selection, day, cursor):
                self._refresh(workspace, day, page.items, totals, unsent)
                if page.cursor and run.out_of_time:
                    run.checkpoint("progress", {"totals": totals, "cursor": page.cursor})
                    return run.continue_later()
            return None
        finally:
            run.details.update(asdict(totals))
            self._outbox.publish(unsent)

    def choose(self, workspace: Workspace, day: date, everything: bool = False) -> Selection:
        """Boundary is enough if this date or the last was swept under the present rules."""
        keys = [StageKey(workspace.tenant_id, date, STAGE) for date in (day, day - DAY)]
        recent = [] if everything else CurrentIngestionBatchResolver(self._table).among(keys)
        if changed_at := workspace.rules_changed_at:
            recent = [batch for batch in recent if batch.started_at >= changed_at + _IN_FLIGHT]
        return Selection.BOUNDARY if recent else Selection.ALL

    def selected(self, tenant_id: str, selection: Selection, day: date) -> Iterator[Membership]:
        """What a sweep of that date would examine."""
        for page in self._select(tenant_id, selection, day, None):
            yield from store.living(page.items)

    def _select(
        self, tenant_id: str, selection: Selection, day: date, cursor: str | None
    ) -> Iterator[Page[Item]]:
        if selection is Selection.ALL:
            return pages(partial(self._store.roster, tenant_id, limit=PAGE), cursor)
        return self._store.due(tenant_id, day, cursor, PAGE)

    def _refresh(
        self,
        workspace: Workspace,
        day: date,
        items: list[Item],
        totals: Totals,
        unsent: list[Entry],
    ) -> None:
        """Compute a page while the last one's events are sent, then commit what differs.

        Computing comes first because, between the commits, it would hold up their replies.
        """
        planned: list[Planned | None] = []
        committed: list[Planned | None] = []

        def compute() -> None:
            for item in items:
                with _blamed_on(store.id_of(item)):
                    if isinstance((stored := store.load(item)).value, Membership):
                        planned.append(self._plan(workspace, day, stored))

        def publish() -> None:
            self._outbox.publish(unsent)
            unsent.clear()

        self._aws.each(call, [publish, compute] if unsent else [compute])
        totals.examined += len(planned)
        try:
            self._aws.each(lambda p: committed.append(self._commit(day, p)), filter(None, planned))
        finally:
            for plan in filter(None, committed):
                totals.count(plan.refreshed)
                unsent.append(plan.entry)

    def _plan(self, workspace: Workspace, day: date, stored: store.Stored) -> Planned | None:
        old = stored.value
        if not isinstance(old, Membership) or not (new := refresh(workspace, old, day)):
            return None
        now = self._aws.clock.now()
        return Planned(new, *history.record(workspace.tenant_id, stored, new, Cause(JOB), now))

    def _commit(self, day: date, first: Planned) -> Planned | None:
        """One holding's transaction. Having lost to another writer, it rereads and recomputes."""
        plan: Planned | None = first
        tenant_id, membership_id = first.entry.tenant_id, first.refreshed.membership.membership_id
        backoff = self._aws.backoff("refreshing a membership")
        with _blamed_on(membership_id):
            while plan and self._table.commit(plan.writes):
                backoff.wait()
                workspace, (stored,) = self._store.read(tenant_id, [membership_id])
                plan = self._plan(workspace, day, stored)
        return plan


@contextmanager
def _blamed_on(membership_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise HoldingFailed(f"membership {membership_id!r}: {describe(error)}") from error
