"""Journal entries in the table."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from pynamodb.attributes import UnicodeAttribute
from pynamodb.expressions.operand import Path

from dayroll.aws import rows
from dayroll.aws.queries import Index, Query
from dayroll.aws.rows import (
    Item,
    Key,
    RecordAttribute,
    Row,
    Write,
    join_key,
    sortable_time,
    version_of,
)
from dayroll.aws.table import Table
from dayroll.errors import Unavailable
from dayroll.outbox import manifests
from dayroll.outbox.entries import JournalEntry
from dayroll.outbox.manifests import Manifest
from dayroll.paging import Page

SHARDS = rows.shards("OUTBOX")

# The tick leaves an entry to its writer for this long. A shorter time sends more events twice; a
# longer one delays the events of a writer that died.
WRITER_HEAD_START = timedelta(minutes=1)


class EntryRow(Row):
    entry = RecordAttribute(JournalEntry)
    wake_pk = UnicodeAttribute(null=True)
    wake_at = UnicodeAttribute(null=True)
    list_pk = UnicodeAttribute(null=True)
    list_sk = UnicodeAttribute(null=True)


def _journal_partition(tenant_id: str, subject: str) -> str:
    return join_key("JOURNAL", tenant_id, subject)


def entry_key(tenant_id: str, subject: str, position: int) -> Key:
    return Key(_journal_partition(tenant_id, subject), f"{position:010}")


def load(item: Item) -> JournalEntry:
    return EntryRow.load(item).entry


def position_of(item: Item) -> int:
    return int(Key.of(item).sk)


def put_for_writer_to_publish(entry: JournalEntry) -> Write:
    """Record an entry whose writer will call `Outbox.publish` after its commit."""
    return _put(entry, send_at=entry.at + WRITER_HEAD_START)


def put_for_tick_to_publish(entry: JournalEntry) -> Write:
    """Record an entry and leave it to the next tick, which batches events across tenants."""
    return _put(entry, send_at=entry.at)


def put_under_manifest(entry: JournalEntry, manifest: Manifest) -> Write:
    """Record an entry that a stored manifest names."""
    return _put(entry, manifest_token=manifest.token)


def _put(
    entry: JournalEntry,
    send_at: datetime | None = None,
    manifest_token: str | None = None,
) -> Write:
    """An entry counts as unpublished while it is in the wake index, or its manifest names it."""
    row = EntryRow(*entry_key(entry.tenant_id, entry.subject, entry.position), entry=entry)
    if entry.events:
        row.version = manifest_token
        row.list_pk = join_key("EVENTS", entry.tenant_id)
        row.list_sk = join_key(sortable_time(entry.at), row.sk)
        if send_at:
            row.wake_pk, row.wake_at = rows.shard("OUTBOX", row.pk), sortable_time(send_at)
    return rows.put(row)


class JournalStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def overdue(self, shard: str, now: datetime, cursor: str | None, limit: int) -> Page[Item]:
        return self._table.query(Query(shard, Index.WAKE, last=sortable_time(now)), cursor, limit)

    def mark_published(self, entries: Iterable[JournalEntry]) -> None:
        """Update, not put, so as not to restore a row or an id that an erasure has just removed."""
        leave_wake_index = [EntryRow.wake_pk.remove(), EntryRow.wake_at.remove()]
        keys = (entry_key(entry.tenant_id, entry.subject, entry.position) for entry in entries)
        self._table.commit_each(
            [[rows.update(key, leave_wake_index, Row.pk.exists())] for key in keys]
        )

    def replace_if_unchanged(self, changes: Iterable[tuple[Item, JournalEntry]]) -> bool:
        """Replace each item's entry, and return whether all were still as they had been read.

        The condition closes the race between two erasures, neither of which may undo the other.
        """
        updates = [
            [rows.update(Key.of(old), [EntryRow.entry.set(new)], Path("entry") == old["entry"])]
            for old, new in changes
        ]
        return all(self._table.commit_each(updates))

    def committed_under(self, manifest: Manifest) -> list[JournalEntry]:
        """Read a manifest's entries. An entry with another token is a rival writer's."""
        keys = [entry_key(manifest.tenant_id, *place) for place in manifest.positions.items()]
        found = self._table.get_many(keys).values()
        return [load(item) for item in found if version_of(item) == manifest.token]

    def at_positions(self, tenant_id: str, positions: Mapping[str, range]) -> list[JournalEntry]:
        keys = (
            entry_key(tenant_id, subject, n) for subject, span in positions.items() for n in span
        )
        return list(map(load, self._table.get_many(keys).values()))

    def maybe_unpublished(self, tenant_id: str, items: Sequence[Item]) -> list[Item]:
        """Keep the entries that are in the wake index, or whose manifest is still stored."""
        keys = {token: manifests.key(tenant_id, token) for i in items if (token := version_of(i))}
        stored = self._table.get_many(keys.values())
        pending = {token for token, key in keys.items() if key in stored}
        return [item for item in items if "wake_at" in item or version_of(item) in pending]

    def of_subject(
        self, tenant_id: str, subject: str, cursor: str | None, limit: int | None
    ) -> Page[Item]:
        query = Query(_journal_partition(tenant_id, subject), descending=True)
        return self._table.query(query, cursor, limit)

    def with_events_between(
        self, tenant_id: str, since: datetime, before: datetime, cursor: str | None, limit: int
    ) -> Page[JournalEntry]:
        times = (sortable_time(since), sortable_time(before))
        query = Query(join_key("EVENTS", tenant_id), Index.LIST, *times, descending=True)
        return self._table.query_then_get(query, cursor, limit).map(load)

    def delete(self, items: Iterable[Item]) -> None:
        if not all(self._table.commit_each([[rows.delete(Key.of(item))] for item in items])):
            raise Unavailable("part of the history could not be deleted; try again")
