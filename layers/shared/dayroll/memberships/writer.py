"""The one path by which a membership changes: read, plan, commit, publish."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from dayroll.aws.parallel import parallel_map
from dayroll.aws.retries import retries
from dayroll.aws.rows import Write
from dayroll.backend import Backend
from dayroll.memberships import history, store
from dayroll.memberships.membership import Membership
from dayroll.memberships.plan import Change, Plan, plan_change
from dayroll.outbox.entries import JournalEntry
from dayroll.outbox.store import put_for_writer_to_publish
from dayroll.workspaces.workspace import Workspace


class Prepared(NamedTuple):
    """A planned change with the writes that commit it. It has no writes if nothing differs."""

    workspace: Workspace
    change: Change
    day: date
    plan: Plan
    writes: list[Write]
    entry: JournalEntry | None


class MembershipWriter:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, store.MembershipStore(backend)

    def apply(self, tenant_id: str, change: Change) -> Prepared:
        """Make one change. Returns it as it was committed."""
        committed = self.commit(self._read_and_prepare(tenant_id, [change])[0])
        self.publish([committed])
        return committed

    def apply_packed(self, tenant_id: str, changes: Sequence[Change]) -> None:
        """Make many changes, packed into few transactions. Each succeeds or loses by itself."""
        todo = [p for p in self._read_and_prepare(tenant_id, changes) if p.writes]
        written = self._backend.table.commit_each([prepared.writes for prepared in todo])
        self.publish(prepared for prepared, ok in zip(todo, written, strict=True) if ok)
        lost = [prepared.change for prepared, ok in zip(todo, written, strict=True) if not ok]
        parallel_map(lambda change: self.apply(tenant_id, change), lost, self._backend.aws.workers)

    def prepare(self, workspace: Workspace, stored: store.Stored, change: Change) -> Prepared:
        """Plan a change against a membership that has been read. Makes no request."""
        now, tenant_id = self._backend.clock.now(), workspace.tenant_id
        day = change.business_date or workspace.today(now)
        plan = plan_change(workspace, stored.value, change, day)
        writes: list[Write] = []
        entry = None
        if isinstance(new := plan.after, Membership):
            if change.erases:
                writes = store.write_tombstone(tenant_id, new, stored.version)
            elif new is not plan.before:
                writes = store.put_if_version(tenant_id, new, stored)
            if plan.refreshed:
                entry = history.to_journal_entry(tenant_id, new, plan.refreshed, change.cause, now)
                writes.append(put_for_writer_to_publish(entry))
        return Prepared(workspace, change, day, plan, writes, entry)

    def commit(self, prepared: Prepared) -> Prepared:
        """Commit in one transaction. If another writer got in first, read and plan again."""
        for _ in retries(self._backend.clock, "changing a membership"):
            if self._backend.table.commit(prepared.writes).ok:
                break
            (prepared,) = self._read_and_prepare(prepared.workspace.tenant_id, [prepared.change])
        return prepared

    def publish(self, committed: Iterable[Prepared]) -> None:
        """Send the changes' events. Any that cannot be sent now are sent by a later tick."""
        self._backend.outbox.publish([prepared.entry for prepared in committed if prepared.entry])

    def _read_and_prepare(self, tenant_id: str, changes: Sequence[Change]) -> list[Prepared]:
        workspace, found = self._store.read(tenant_id, [c.membership_id for c in changes])
        return [self.prepare(workspace, *pair) for pair in zip(found, changes, strict=True)]
