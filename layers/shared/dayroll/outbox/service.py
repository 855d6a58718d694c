"""Recording, publishing and reading back events."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from itertools import islice

from botocore.exceptions import BotoCoreError, ClientError

from dayroll.aws.clients import chunks
from dayroll.aws.queries import MAX_PAGE, Page, check_limit, every
from dayroll.aws.rows import Key, Write
from dayroll.aws.sending import send_events
from dayroll.aws.table import Table
from dayroll.errors import Unavailable
from dayroll.outbox import store
from dayroll.outbox.entries import Entry, Event, EventType
from dayroll.tally import Metric, Tally

log = logging.getLogger("dayroll")

# How long the tick leaves an entry to the writer that means to publish it. Shorter sends more
# events twice; longer delays those whose writer died.
HEAD_START = timedelta(minutes=1)


def for_writer(entry: Entry) -> Write:
    """Record an entry that the caller will publish after its commit."""
    return store.put(entry, entry.at + HEAD_START)


def for_tick(entry: Entry) -> Write:
    """Record an entry and leave it to the next tick, which batches across tenants."""
    return store.put(entry, entry.at)


class Outbox:
    def __init__(self, table: Table, tally: Tally) -> None:
        self._aws, self._tally = table.aws, tally
        self._store = store.EntryStore(table)

    def publish(self, entries: Sequence[Entry]) -> None:
        """Send, then mark. Whatever did not go is left for the tick."""
        entries = [entry for entry in entries if entry.events]
        accepted = iter(send_events(self._aws, [e for entry in entries for e in entry.events]))
        sent = [e for e in entries if sum(islice(accepted, len(e.events))) == len(e.events)]
        ended = sum(e["type"] == EventType.TERMINATED for entry in sent for e in entry.events)
        if ended:
            self._tally.add(Metric.TERMINATIONS, ended)
        try:
            self._store.mark_published(sent)
        except (BotoCoreError, ClientError, Unavailable):
            log.warning("published events were not marked and will be sent again", exc_info=True)

    def publish_overdue(self, out_of_time: Callable[[], bool]) -> None:
        now = self._aws.clock.now()
        self._tally.peak(Metric.OLDEST_UNPUBLISHED, 0)
        cursors: dict[str, str | None] = dict.fromkeys(store.SHARDS)
        while cursors:
            pages = self._aws.each(
                lambda place: self._store.overdue(place[0], now, place[1], 500), cursors.items()
            )
            entries = []
            for item in (item for page in pages for item in page.items):
                waited = now - datetime.fromisoformat(item["wake_at"]["S"])
                self._tally.peak(Metric.OLDEST_UNPUBLISHED, waited.total_seconds())
                try:
                    entries.append(store.load(item))
                except Exception:
                    log.exception("unreadable outbox row", extra={"key": Key.of(item)})
            self.publish(entries)
            if out_of_time():
                return
            cursors = {
                s: page.cursor for s, page in zip(cursors, pages, strict=True) if page.cursor
            }

    def journal(self, tenant_id: str, subject: str, cursor: str | None, limit: int) -> Page[Entry]:
        """A subject's entries, newest first."""
        page = self._store.journal(tenant_id, subject, cursor, check_limit(limit))
        return page.map(lambda row: row.entry)

    def events(
        self,
        tenant_id: str,
        since: datetime,
        before: datetime,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[Event]:
        """A tenant's events, newest first. The limit counts changes, which can have two events."""
        page = self._store.log(tenant_id, since, before, cursor, check_limit(limit))
        return Page([e for entry in page.items for e in reversed(entry.events)], page.cursor)

    def republish(self, events: Sequence[Event]) -> int:
        """Send recorded events again, under the ids that they had. Returns how many."""
        if not all(send_events(self._aws, events)):
            raise Unavailable("the bus did not take every event; try again")
        return len(events)

    def forget(self, tenant_id: str, subject: str, through: int) -> None:
        """Delete a journal up to a position, once subscribers have been sent all of it."""
        found = every(lambda cursor: self._store.journal(tenant_id, subject, cursor, None))
        for part in chunks((row for row in found if row.entry.position <= through), MAX_PAGE):
            self.republish([event for row in part if row.wake_at for event in row.entry.events])
            self._store.delete(row.entry for row in part)
