"""The one path by which a membership changes: read, plan, commit, publish."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import partial
from typing import NamedTuple

from dayroll.aws.parallel import parallel_map
from dayroll.aws.retries import retries
from dayroll.aws.rows import Write
from dayroll.backend import Backend
from dayroll.clock import first_instant
from dayroll.errors import UnreadableRecord
from dayroll.memberships import from_journal, history, store
from dayroll.memberships.membership import Membership, even_if_pending
from dayroll.memberships.plan import Change, Moment, Plan, date_to_plan_for, plan_change
from dayroll.memberships.sweep_names import SWEEP_JOB
from dayroll.outbox.entries import JournalEntry
from dayroll.outbox.store import put_for_writer_to_publish
from dayroll.schedules import commands
from dayroll.schedules.store import ScheduleStore
from dayroll.workspaces.workspace import WRITE_IN_FLIGHT, Workspace


class Prepared(NamedTuple):
    """A planned change with the writes that commit it. It has no writes if nothing differs."""

    change: Change
    moment: Moment
    plan: Plan
    writes: list[Write]
    entry: JournalEntry | None


class MembershipWriter:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, store.MembershipStore(backend)

    def apply(self, tenant_id: str, change: Change) -> Prepared:
        """Make one change. Returns it as it was committed."""
        (prepared,) = self._read_and_prepare(tenant_id, [change])
        self._sweep_again_if_at_midnight([prepared])
        committed = self.commit(prepared)
        self.publish([committed])
        self._sweep_again_if_at_midnight([committed])
        return committed

    def apply_packed(self, tenant_id: str, changes: Sequence[Change]) -> None:
        """Make many changes, packed into few transactions. One that conflicts is retried alone."""
        todo = [p for p in self._read_and_prepare(tenant_id, changes) if p.writes]
        self._sweep_again_if_at_midnight(todo)
        written = self._backend.table.commit_each([prepared.writes for prepared in todo])
        self.publish(prepared for prepared, ok in zip(todo, written, strict=True) if ok)
        self._sweep_again_if_at_midnight(todo)
        lost = [prepared.change for prepared, ok in zip(todo, written, strict=True) if not ok]
        parallel_map(partial(self.apply, tenant_id), lost, self._backend.aws.workers)

    def prepare(self, workspace: Workspace, stored: store.Stored, change: Change) -> Prepared:
        """Plan a change against a membership that has been read. Makes no request."""
        now, tenant_id = self._backend.clock.now(), workspace.tenant_id
        day = date_to_plan_for(workspace, stored.value, change.business_date, now)
        moment = Moment(workspace, day, now)
        plan = plan_change(stored.value, change, moment)
        writes: list[Write] = []
        entry = None
        if new := even_if_pending(plan.after):
            if change.erases:
                writes = store.write_tombstone(tenant_id, new, stored.version, now)
            elif plan.after is not plan.before:
                writes = store.put_if_version(tenant_id, new, stored, enrolled=new is plan.after)
            if plan.refreshed:
                entry = history.to_journal_entry(tenant_id, new, plan.refreshed, change.cause, now)
                writes.append(put_for_writer_to_publish(entry))
        return Prepared(change, moment, plan, writes, entry)

    def commit(self, prepared: Prepared) -> Prepared:
        """Commit in one transaction. If another writer got in first, read and plan again."""
        tenant_id = prepared.moment.workspace.tenant_id
        for _ in retries(self._backend.clock, "changing a membership"):
            if self._backend.table.commit(prepared.writes).ok:
                break
            (prepared,) = self._read_and_prepare(tenant_id, [prepared.change])
        return prepared

    def publish(self, committed: Iterable[Prepared]) -> None:
        """Send the changes' events. Any that cannot be sent now are sent by a later tick."""
        self._backend.outbox.publish([prepared.entry for prepared in committed if prepared.entry])

    def _read_and_prepare(self, tenant_id: str, changes: Sequence[Change]) -> list[Prepared]:
        workspace, found = self._store.read(tenant_id, [c.membership_id for c in changes])
        pairs = list(zip(found, changes, strict=True))
        if any(_needs_journal(*pair) for pair in pairs):
            complete = partial(self._completed_from_journal, workspace)
            pairs = parallel_map(complete, pairs, self._backend.aws.workers)
        return [self.prepare(workspace, *pair) for pair in pairs]

    def _completed_from_journal(
        self, workspace: Workspace, pair: tuple[store.Stored, Change]
    ) -> tuple[store.Stored, Change]:
        (found, version), change = pair
        backend, tenant_id = self._backend, workspace.tenant_id
        if not _needs_journal(*pair):
            return pair
        if isinstance(found, Membership):
            found = from_journal.with_format_1_stamps(backend, tenant_id, found)
        else:
            today = workspace.today(backend.clock.now())
            found = from_journal.stand_in_for_damaged(
                backend, tenant_id, change.membership_id, today
            )
        return store.Stored(found, version), change

    def _sweep_again_if_at_midnight(self, changes: Sequence[Prepared]) -> None:
        """Closes the race between a write planned before midnight and the sweep that follows it.

        The sweep may select before the write commits, and miss a change that the write makes due.
        This is called before the commit in case the writer dies, and after it in case it stalled.
        """
        if not changes:
            return
        workspace, now = changes[0].moment.workspace, self._backend.clock.now()
        day_soon = workspace.today(now + WRITE_IN_FLIGHT)
        if any(
            p.writes
            and p.moment.day < day_soon
            and isinstance(p.plan.after, Membership)
            and (p.plan.after.cache.next_change or date.max) <= day_soon
            for p in changes
        ):
            at = max(now, first_instant(workspace.timezone, day_soon)) + WRITE_IN_FLIGHT
            follow_up = partial(commands.add_follow_ups, times=[at])
            ScheduleStore(self._backend).update(workspace.tenant_id, SWEEP_JOB, follow_up)


def _needs_journal(stored: store.Stored, change: Change) -> bool:
    """Whether the change edits format 1 facts, which lack stamps, or replaces a damaged record."""
    if isinstance(found := stored.value, UnreadableRecord):
        return change.replaces_damaged and not found.later_format
    return change.edit is not None and isinstance(found, Membership) and found.stamps is None
