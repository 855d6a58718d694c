"""Journal entries in the table."""

from collections.abc import Iterable
from datetime import datetime

from pynamodb.attributes import UnicodeAttribute
from pynamodb.expressions.condition import Condition

from dayroll.aws import rows
from dayroll.aws.queries import Index, Page, Query
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Write, join, stamp
from dayroll.aws.table import Table
from dayroll.errors import Unavailable
from dayroll.outbox.entries import Entry

SHARDS = rows.shards("OUTBOX")


class EntryRow(Row):
    entry = RecordAttribute(Entry)
    wake_pk = UnicodeAttribute(null=True)
    wake_at = UnicodeAttribute(null=True)
    list_pk = UnicodeAttribute(null=True)
    list_sk = UnicodeAttribute(null=True)


def _journal(tenant_id: str, subject: str) -> str:
    return join("JOURNAL", tenant_id, subject)


def _key(entry: Entry) -> Key:
    return Key(_journal(entry.tenant_id, entry.subject), f"{entry.position:010}")


def load(item: Item) -> Entry:
    return EntryRow.load(item).entry


def put(entry: Entry, send_at: datetime | None, condition: Condition | None = None) -> Write:
    """An entry with events is unpublished for as long as it has a time to be sent."""
    row = EntryRow(*_key(entry), entry=entry)
    if entry.events:
        row.list_pk = join("EVENTS", entry.tenant_id)
        row.list_sk = join(stamp(entry.at), row.sk)
        if send_at:
            row.wake_pk, row.wake_at = rows.shard("OUTBOX", row.pk), stamp(send_at)
    return rows.put(row, condition)


class EntryStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def overdue(self, shard: str, now: datetime, cursor: str | None, limit: int) -> Page[Item]:
        return self._table.page(Query(shard, Index.WAKE, last=stamp(now)), cursor, limit)

    def mark_published(self, entries: Iterable[Entry]) -> None:
        """The condition closes the race with an erasure, which must not be written back."""
        self._table.commit_each([[put(entry, None, Row.pk.exists())] for entry in entries])

    def journal(
        self, tenant_id: str, subject: str, cursor: str | None, limit: int | None
    ) -> Page[EntryRow]:
        query = Query(_journal(tenant_id, subject), descending=True)
        return self._table.page(query, cursor, limit).map(EntryRow.load)

    def log(
        self, tenant_id: str, since: datetime, before: datetime, cursor: str | None, limit: int
    ) -> Page[Entry]:
        partition = join("EVENTS", tenant_id)
        query = Query(partition, Index.LIST, stamp(since), stamp(before), descending=True)
        return self._table.follow(query, cursor, limit).map(load)

    def delete(self, entries: Iterable[Entry]) -> None:
        if not all(self._table.commit_each([[rows.delete(_key(entry))] for entry in entries])):
            raise Unavailable("part of the history could not be deleted; try again")
