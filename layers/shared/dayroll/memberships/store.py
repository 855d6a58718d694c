"""Memberships in the table, with the indexes that find them by due date, status and member."""

from collections.abc import Iterable
from datetime import date

from pynamodb.attributes import UnicodeAttribute

from dayroll.aws import rows
from dayroll.aws.queries import Index, Query
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Versioned, Write, join_key
from dayroll.backend import Backend
from dayroll.ids import check_path_id
from dayroll.memberships.membership import Found, Membership, Tombstone
from dayroll.memberships.standing import Status
from dayroll.memberships.stored_form import MembershipAttribute
from dayroll.paging import Page
from dayroll.workspaces import store as workspace_store
from dayroll.workspaces.workspace import Workspace

Stored = Versioned[Found]


class MembershipRow(Row):
    membership = MembershipAttribute(null=True)
    tombstone = RecordAttribute(Tombstone, null=True)
    due_pk = UnicodeAttribute(null=True)
    due_at = UnicodeAttribute(null=True)
    list_pk = UnicodeAttribute(null=True)
    list_sk = UnicodeAttribute(null=True)


def _roster_partition(tenant_id: str) -> str:
    return join_key("MEMBERSHIP", tenant_id)


def _key(tenant_id: str, membership_id: str) -> Key:
    return Key(_roster_partition(tenant_id), check_path_id("membership_id", membership_id))


def _member_link(tenant_id: str, membership: Membership) -> Key:
    """The door check reads these rows, not an index, so that it sees a new membership at once."""
    return Key(join_key("MEMBER", tenant_id, membership.facts.member_id), membership.membership_id)


def _status_partition(tenant_id: str, status: Status) -> str:
    return join_key("STATUS", tenant_id, status)


def due_by(tenant_id: str, day: date) -> Query:
    """Query for the keys of the memberships whose `next_change` is on or before a date."""
    return Query(join_key("DUE", tenant_id), Index.DUE, last=day.isoformat())


def id_of(item: Item) -> str:
    return Key.of(item).sk


def load(item: Item | None) -> Stored:
    if item is None:
        return Versioned(None, None)
    row = MembershipRow.load(item)
    return Versioned(row.membership or row.tombstone, row.version)


def not_erased(items: Iterable[Item]) -> list[Membership]:
    return [found for item in items if isinstance(found := load(item).value, Membership)]


def put_if_version(tenant_id: str, new: Membership, read: Stored) -> list[Write]:
    """Closes the race between a sweep and a write, or between two writes: the loser is refused."""
    cache = new.cache
    row = MembershipRow(
        _roster_partition(tenant_id),
        new.membership_id,
        membership=new,
        list_pk=_status_partition(tenant_id, cache.status),
        list_sk=join_key(cache.covered_through or "open", new.membership_id),
    )
    if cache.next_change:
        row.due_pk, row.due_at = join_key("DUE", tenant_id), cache.next_change.isoformat()
    writes = [rows.put_if_version(row, read.version)]
    old = read.value if isinstance(read.value, Membership) else None
    if old is None or old.facts.member_id != new.facts.member_id:
        writes.append(rows.put(Row(*_member_link(tenant_id, new))))
        writes += [rows.delete(_member_link(tenant_id, old))] if old else []
    return writes


def write_tombstone(tenant_id: str, last: Membership, expected_version: str | None) -> list[Write]:
    """Closes the race between an erasure and a write, whose event the tombstone must count."""
    tombstone = Tombstone(last.sequence, last.revision)
    row = MembershipRow(*_key(tenant_id, last.membership_id), tombstone=tombstone)
    return [rows.put_if_version(row, expected_version), rows.delete(_member_link(tenant_id, last))]


class MembershipStore:
    def __init__(self, backend: Backend) -> None:
        self._table = backend.table

    def workspace(self, tenant_id: str) -> Workspace:
        return workspace_store.read(self._table, tenant_id).value

    def read(self, tenant_id: str, ids: Iterable[str]) -> tuple[Workspace, list[Stored]]:
        """Read the workspace together with some of its memberships, 100 items to a request."""
        keys = [_key(tenant_id, membership_id) for membership_id in ids]
        items = self._table.get_many([workspace_store.key(tenant_id), *keys])
        workspace = workspace_store.pick_from(tenant_id, items).value
        return workspace, [load(items.get(key)) for key in keys]

    def ids_held_by(self, tenant_id: str, member_id: str) -> list[str]:
        partition = join_key("MEMBER", tenant_id, check_path_id("member_id", member_id))
        return [id_of(item) for item in self._table.query_all(Query(partition))]

    def roster(self, tenant_id: str, cursor: str | None, limit: int) -> Page[Item]:
        return self._table.query(Query(_roster_partition(tenant_id)), cursor, limit)

    def with_status(
        self, tenant_id: str, status: Status, ending_by: date | None, cursor: str | None, limit: int
    ) -> Page[Item]:
        last = rows.prefix_upper_bound(ending_by) if ending_by else None
        query = Query(_status_partition(tenant_id, status), Index.LIST, last=last)
        return self._table.query_then_get(query, cursor, limit)

    def count(self, tenant_id: str, status: Status) -> int:
        return self._table.count(Query(_status_partition(tenant_id, status), Index.LIST))
