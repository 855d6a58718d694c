"""Reading memberships: one, one person's, or a list."""

from datetime import date

from dayroll.aws.queries import Page, check_limit
from dayroll.aws.table import Table
from dayroll.clock import check_date
from dayroll.errors import InvalidInput, NotFound
from dayroll.memberships import door, history, store, views
from dayroll.memberships.membership import Membership
from dayroll.memberships.refresh import subject
from dayroll.memberships.standing import Standing, Status, Timeline
from dayroll.outbox.service import Outbox
from dayroll.workspaces.workspace import Workspace


def require(stored: store.Stored, membership_id: str) -> Membership:
    if not isinstance(stored.value, Membership):
        raise NotFound(f"there is no membership {membership_id!r}")
    return stored.value


class MembershipReads:
    def __init__(self, table: Table, outbox: Outbox) -> None:
        self._table, self._aws, self._outbox = table, table.aws, outbox
        self._store = store.MembershipStore(table)

    def get(self, tenant_id: str, membership_id: str) -> views.Record:
        workspace, membership = self._find(tenant_id, membership_id)
        return views.record(workspace, membership, self._day(workspace, None))

    def standing(self, tenant_id: str, membership_id: str, on: date | None = None) -> Standing:
        """Status and rights on a date, today by default. Never taken from the cache."""
        workspace, membership = self._find(tenant_id, membership_id)
        return Timeline(membership.facts, workspace.grace_days).standing(self._day(workspace, on))

    def member_standing(
        self, tenant_id: str, member_id: str, on: date | None = None
    ) -> views.MemberStanding:
        """The door check."""
        workspace, found = self._store.read(tenant_id, self._store.held_by(tenant_id, member_id))
        held = [m for m, _ in found if isinstance(m, Membership) and m.facts.member_id == member_id]
        if not held:
            raise NotFound(f"member {member_id!r} holds no membership")
        return door.member_standing(member_id, held, workspace.grace_days, self._day(workspace, on))

    def history(
        self, tenant_id: str, membership_id: str, cursor: str | None = None, limit: int = 100
    ) -> Page[history.Change]:
        """Writes, detections and events, newest first."""
        self._find(tenant_id, membership_id)
        entries = self._outbox.journal(tenant_id, subject(membership_id), cursor, limit)
        return entries.map(history.change)

    def page(
        self,
        tenant_id: str,
        *,
        status: Status | str | None = None,
        ending_by: date | None = None,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[views.Summary]:
        """The roster by id, or one cached status by end of coverage. `ending_by` implies active."""
        self._store.workspace(tenant_id)
        if status is None and ending_by is None:
            page = self._store.roster(tenant_id, cursor, check_limit(limit))
            return Page([views.summary(m) for m in store.living(page.items)], page.cursor)
        if (status := status or Status.ACTIVE) not in list(Status):
            raise InvalidInput(f"status must be one of {', '.join(Status)}")
        ending_by = ending_by and check_date("ending_by", ending_by)
        page = self._store.with_status(
            tenant_id, Status(status), ending_by, cursor, check_limit(limit)
        )
        still = [m for m in store.living(page.items) if m.cache.status == status]  # Indexes lag.
        return Page([views.summary(m) for m in still], page.cursor)

    def counts(self, tenant_id: str) -> dict[Status, int]:
        self._store.workspace(tenant_id)
        counted = self._aws.each(lambda status: self._store.count(tenant_id, status), Status)
        return dict(zip(Status, counted, strict=True))

    def _find(self, tenant_id: str, membership_id: str) -> tuple[Workspace, Membership]:
        workspace, (stored,) = self._store.read(tenant_id, [membership_id])
        return workspace, require(stored, membership_id)

    def _day(self, workspace: Workspace, on: date | None) -> date:
        return workspace.today(self._aws.clock.now()) if on is None else check_date("on", on)
