"""Publishing journal entries' events: by their writer, by the tick, or before a deletion."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import islice

from botocore.exceptions import BotoCoreError, ClientError

from dayroll.aws.clients import Aws
from dayroll.aws.deadlines import short_retry_deadline
from dayroll.aws.parallel import chunks, parallel_map
from dayroll.aws.rows import Item, Key
from dayroll.aws.sending import send_events
from dayroll.aws.table import Table
from dayroll.aws.throttling import WriteRate
from dayroll.errors import Unavailable
from dayroll.metrics import Metric, Metrics
from dayroll.outbox import manifests, store
from dayroll.outbox.entries import Event, EventType, JournalEntry
from dayroll.outbox.journal import Journal
from dayroll.outbox.manifests import Manifest
from dayroll.paging import MAX_PAGE, Page, every

log = logging.getLogger("dayroll")

_COUNTED_EVENTS = {
    EventType.TERMINATED: Metric.TERMINATIONS,
    EventType.PAUSED: Metric.NEWLY_PAUSED,
    EventType.BRAKED: Metric.BRAKES,
}


class Outbox(Journal):
    """Sends events, as `backend.outbox`. The methods that read entries are in `journal.py`."""

    def __init__(self, aws: Aws, table: Table, metrics: Metrics) -> None:
        super().__init__(table)
        self._aws, self._table, self._metrics = aws, table, metrics

    def publish(self, entries: Sequence[JournalEntry]) -> None:
        """Send the entries' events, then mark them published. The tick sends any that failed."""
        sent = self._send(entries)
        with _suppress_aws_errors():
            self._store.mark_published(sent)

    def open_manifest(
        self, tenant_id: str, entries: Iterable[JournalEntry], rate: WriteRate
    ) -> Manifest:
        """Store a manifest of entries before any is committed, unless they have no events."""
        manifest = Manifest.new(tenant_id, entries, self._aws.clock.now())
        if manifest.positions:
            self._table.commit([manifests.put(manifest, _tick_takes_over_at(manifest))], rate)
        return manifest

    def close_manifest(
        self,
        manifest: Manifest,
        committed: Sequence[JournalEntry],
        refused: Sequence[JournalEntry],
        never_sent: Sequence[JournalEntry],
    ) -> None:
        """Send the events of what was committed. Entries that may be unsent stay in the manifest.

        A refused commit may have been the resend of one that landed, so those entries are read.
        """
        with _suppress_aws_errors():
            left = manifest.without([*self._send(committed), *never_sent])
            doubtful = {entry.subject: entry.position for entry in refused if entry.events}
            landed = self._store.committed_under(replace(manifest, positions=doubtful))
            if len(self._send(landed)) == len(landed):
                left = left.without(refused)
            if left.positions:
                self._table.commit([manifests.put(left, _tick_takes_over_at(manifest))])
            elif manifest.positions:
                self._table.commit([manifests.delete(manifest)])

    def _send(self, entries: Sequence[JournalEntry]) -> list[JournalEntry]:
        """Return the entries whose events the bus took."""
        entries = [entry for entry in entries if entry.events]
        accepted = iter(send_events(self._aws, [e for entry in entries for e in entry.events]))
        sent = [e for e in entries if sum(islice(accepted, len(e.events))) == len(e.events)]
        types = Counter(event["type"] for entry in sent for event in entry.events)
        for event_type, metric in _COUNTED_EVENTS.items():
            if types[event_type]:
                self._metrics.add(metric, types[event_type])
        return sent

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
                send_at = datetime.fromisoformat(item["wake_at"]["S"])
                self._metrics.record_max(Metric.OLDEST_UNPUBLISHED, (now - send_at).total_seconds())
                try:
                    if not manifests.is_manifest(item):
                        entries.append(store.load(item))
                    elif not out_of_time():
                        self._publish_overdue_manifest(manifests.load(item), send_at, now)
                except Exception:
                    log.exception("outbox row not published", extra={"key": Key.of(item)})
            self.publish(entries)
            if out_of_time():
                return
            cursors = {
                shard: page.cursor
                for shard, page in zip(cursors, pages, strict=True)
                if page.cursor
            }

    def _publish_overdue_manifest(
        self, manifest: Manifest, send_at: datetime, now: datetime
    ) -> None:
        """Send what a manifest's writer has committed so far. It may yet commit more."""
        committed = self._store.committed_under(manifest)
        sent = self._send(committed)
        left, age = manifest.without(sent), now - manifest.opened_at
        if len(sent) < len(committed):  # The old `send_at` lets the alarm see the delay.
            write = manifests.put(left, send_at, if_exists=True)
        elif left.positions and age < manifests.WRITER_IS_DEAD_AFTER:
            write = manifests.put(left, now + age, if_exists=True)
        else:
            write = manifests.delete(manifest)
        with short_retry_deadline():  # The tick has other rows to publish.
            self._table.commit([write])

    def republish(self, events: Sequence[Event]) -> int:
        """Send recorded events again, under the ids that they had. Returns how many."""
        if not all(send_events(self._aws, events)):
            raise Unavailable("the bus did not take every event; try again")
        return len(events)

    def send_unpublished(self, tenant_id: str, items: Sequence[Item]) -> None:
        """Send the events of journal rows that are about to be deleted, or raise Unavailable."""
        unpublished = Page(self._store.maybe_unpublished(tenant_id, items), None).map(store.load)
        self.republish([event for entry in unpublished.items for event in entry.events])

    def delete_journal(self, tenant_id: str, subject: str, through: int) -> None:
        """Delete a subject's entries up to a position, sending any unpublished events first."""
        found = every(lambda cursor: self._store.of_subject(tenant_id, subject, cursor, None))
        for part in chunks(
            (item for item in found if store.position_of(item) <= through), MAX_PAGE
        ):
            self.send_unpublished(tenant_id, part)
            self._store.delete(part)


def _tick_takes_over_at(manifest: Manifest) -> datetime:
    return manifest.opened_at + store.WRITER_HEAD_START


@contextmanager
def _suppress_aws_errors() -> Iterator[None]:
    """Log a failure and go on. The entries stay unpublished, so the tick sends them."""
    try:
        yield
    except (BotoCoreError, ClientError, Unavailable):
        log.warning("events were not marked as published and will be sent again", exc_info=True)
