"""Memberships in the table, with the indexes that find them by due date, status and member."""

from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial

from pynamodb.attributes import UnicodeAttribute

from dayroll.aws import rows
from dayroll.aws.clients import chunks
from dayroll.aws.queries import Index, Page, Query, every
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Versioned, Write, after_all, join
from dayroll.aws.table import Table
from dayroll.ids import check_path_id
from dayroll.memberships.membership import Membership, Tombstone
from dayroll.memberships.standing import Status
from dayroll.workspaces import store as workspace_store
from dayroll.workspaces.workspace import Workspace

Stored = Versioned[Membership | Tombstone | None]


class MembershipRow(Row):
    membership = RecordAttribute(Membership, null=True)
    tombstone = RecordAttribute(Tombstone, null=True)
    due_pk = UnicodeAttribute(null=True)
    due_at = UnicodeAttribute(null=True)
    list_pk = UnicodeAttribute(null=True)
    list_sk = UnicodeAttribute(null=True)


def _roster(tenant_id: str) -> str:
    return join("MEMBERSHIP", tenant_id)


def _key(tenant_id: str, membership_id: str) -> Key:
    return Key(_roster(tenant_id), check_path_id("membership_id", membership_id))


def _link(tenant_id: str, membership: Membership) -> Key:
    return Key(join("MEMBER", tenant_id, membership.facts.member_id), membership.membership_id)


def _by_status(tenant_id: str, status: Status) -> str:
    return join("STATUS", tenant_id, status)


def _by_due_date(tenant_id: str) -> str:
    return join("DUE", tenant_id)


def id_of(item: Item) -> str:
    return Key.of(item).sk


def load(item: Item | None) -> Stored:
    if item is None:
        return Versioned(None, None)
    row = MembershipRow.load(item)
    return Versioned(row.membership or row.tombstone, row.version)


def living(items: Iterable[Item]) -> list[Membership]:
    return [found for item in items if isinstance(found := load(item).value, Membership)]


def swap(tenant_id: str, old: Stored, new: Membership) -> list[Write]:
    """Closes the race between a sweep and a write, or two writes: the loser rereads."""
    cache = new.cache
    row = MembershipRow(
        _roster(tenant_id),
        new.membership_id,
        membership=new,
        list_pk=_by_status(tenant_id, cache.status),
        list_sk=join(cache.covered_through or "open", new.membership_id),
    )
    if cache.next_change:
        row.due_pk, row.due_at = _by_due_date(tenant_id), cache.next_change.isoformat()
    writes = [rows.swap(row, old.version)]
    # The door check reads these links, not an index, so that it sees a new membership at once.
    was = old.value if isinstance(old.value, Membership) else None
    if was is None or was.facts.member_id != new.facts.member_id:
        writes.append(rows.put(Row(*_link(tenant_id, new))))
        writes += [rows.delete(_link(tenant_id, was))] if was else []
    return writes


def bury(tenant_id: str, last: Membership, expected: str | None) -> list[Write]:
    tombstone = Tombstone(last.sequence, last.revision)
    row = MembershipRow(*_key(tenant_id, last.membership_id), tombstone=tombstone)
    return [rows.swap(row, expected), rows.delete(_link(tenant_id, last))]


class MembershipStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def workspace(self, tenant_id: str) -> Workspace:
        return workspace_store.read(self._table, tenant_id).value

    def read(self, tenant_id: str, ids: Iterable[str]) -> tuple[Workspace, list[Stored]]:
        """The workspace and some of its memberships, in one round trip for each hundred."""
        keys = [_key(tenant_id, membership_id) for membership_id in ids]
        items = self._table.get_many([workspace_store.key(tenant_id), *keys])
        return workspace_store.require(tenant_id, items).value, [load(items.get(k)) for k in keys]

    def held_by(self, tenant_id: str, member_id: str) -> list[str]:
        partition = join("MEMBER", tenant_id, check_path_id("member_id", member_id))
        return [id_of(item) for item in self._table.all(Query(partition))]

    def roster(self, tenant_id: str, cursor: str | None, limit: int) -> Page[Item]:
        return self._table.page(Query(_roster(tenant_id)), cursor, limit)

    def due(self, tenant_id: str, by: date, cursor: str | None, size: int) -> Iterator[Page[Item]]:
        """Every due key is read at once; their items follow a page at a time.

        At or before the date, so that a row which the index missed is found the next night.
        """
        query = Query(_by_due_date(tenant_id), Index.DUE, last=by.isoformat())
        hits = every(partial(self._table.page, query), cursor)
        pages = [
            ([Key.of(hit) for hit in part], query.cursor(part[-1])) for part in chunks(hits, size)
        ]
        for number, (keys, after) in enumerate(pages, 1):
            items = list(self._table.get_many(keys).values())
            yield Page(items, after if number < len(pages) else None)

    def with_status(
        self, tenant_id: str, status: Status, ending_by: date | None, cursor: str | None, limit: int
    ) -> Page[Item]:
        last = after_all(ending_by) if ending_by else None
        query = Query(_by_status(tenant_id, status), Index.LIST, last=last)
        return self._table.follow(query, cursor, limit)

    def count(self, tenant_id: str, status: Status) -> int:
        return self._table.count(Query(_by_status(tenant_id, status), Index.LIST))
