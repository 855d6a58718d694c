"""Publishing journal entries' events, and reading them back."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import islice

from botocore.exceptions import BotoCoreError, ClientError

from dayroll.aws.clients import Aws
from dayroll.aws.parallel import chunks, parallel_map
from dayroll.aws.rows import Item, Key
from dayroll.aws.sending import send_events
from dayroll.aws.table import Table
from dayroll.errors import Unavailable
from dayroll.metrics import Metric, Metrics
from dayroll.outbox import store
from dayroll.outbox.entries import Event, EventType, JournalEntry
from dayroll.paging import MAX_PAGE, Page, check_limit, every

log = logging.getLogger("dayroll")


class Outbox:
    def __init__(self, aws: Aws, table: Table, metrics: Metrics) -> None:
        self._aws, self._metrics = aws, metrics
        self._store = store.JournalStore(table)

    def publish(self, entries: Sequence[JournalEntry]) -> None:
        """Send the entries' events, then mark them published. The tick sends any that failed."""
        entries = [entry for entry in entries if entry.events]
        accepted = iter(send_events(self._aws, [e for entry in entries for e in entry.events]))
        sent = [e for e in entries if sum(islice(accepted, len(e.events))) == len(e.events)]
        terminations = sum(
            e["type"] == EventType.TERMINATED for entry in sent for e in entry.events
        )
        if terminations:
            self._metrics.add(Metric.TERMINATIONS, terminations)
        try:
            self._store.mark_published(sent)
        except (BotoCoreError, ClientError, Unavailable):
            log.warning("published events were not marked and will be sent again", exc_info=True)

    def publish_overdue(self, out_of_time: Callable[[], bool]) -> None:
        """Publish the entries that were left to the tick, or whose writer did not send them."""
        now = self._aws.clock.now()
        self._metrics.record_max(Metric.OLDEST_UNPUBLISHED, 0)
        cursors: dict[str, str | None] = dict.fromkeys(store.SHARDS)

        def read_shard(shard: str) -> Page[Item]:
            return self._store.overdue(shard, now, cursors[shard], 500)

        while cursors:
            pages = parallel_map(read_shard, cursors, self._aws.workers)
            entries = []
            for item in (item for page in pages for item in page.items):
                waited = now - datetime.fromisoformat(item["wake_at"]["S"])
                self._metrics.record_max(Metric.OLDEST_UNPUBLISHED, waited.total_seconds())
                try:
                    entries.append(store.load(item))
                except Exception:
                    log.exception("unreadable outbox row", extra={"key": Key.of(item)})
            self.publish(entries)
            if out_of_time():
                return
            cursors = {
                shard: page.cursor
                for shard, page in zip(cursors, pages, strict=True)
                if page.cursor
            }

    def journal(
        self, tenant_id: str, subject: str, cursor: str | None, limit: int
    ) -> Page[JournalEntry]:
        """List a subject's entries, newest first."""
        page = self._store.of_subject(tenant_id, subject, cursor, check_limit(limit))
        return page.map(store.load)

    def whole_journal(self, tenant_id: str, subject: str) -> Iterator[JournalEntry]:
        """Yield a subject's readable entries, newest first, reading a few at a time."""
        read = partial(self.journal, tenant_id, subject, limit=50)
        return every(read, on_unreadable=log.warning)

    def last_position(self, tenant_id: str, subject: str) -> int:
        """Return the position of a subject's newest entry, readable or not; 0 if there is none."""
        newest = every(lambda cursor: self._store.of_subject(tenant_id, subject, cursor, 1))
        return next(map(store.position_of, newest), 0)

    def events(
        self,
        tenant_id: str,
        since: datetime,
        before: datetime,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[Event]:
        """List a tenant's events, newest first. `limit` counts entries, which can hold two."""
        page = self._store.with_events_between(tenant_id, since, before, cursor, check_limit(limit))
        events = [event for entry in page.items for event in reversed(entry.events)]
        return Page(events, page.cursor, page.unreadable)

    def republish(self, events: Sequence[Event]) -> int:
        """Send recorded events again, under the ids that they had. Returns how many."""
        if not all(send_events(self._aws, events)):
            raise Unavailable("the bus did not take every event; try again")
        return len(events)

    def delete_journal(self, tenant_id: str, subject: str, through: int) -> None:
        """Delete a subject's entries up to a position, sending any unpublished events first."""
        found = every(lambda cursor: self._store.of_subject(tenant_id, subject, cursor, None))
        for part in chunks(
            (item for item in found if store.position_of(item) <= through), MAX_PAGE
        ):
            unpublished = Page([item for item in part if "wake_at" in item], None).map(store.load)
            self.republish([event for entry in unpublished.items for event in entry.events])
            self._store.delete(part)
