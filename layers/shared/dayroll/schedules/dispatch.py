"""The minute pass: claim what is due, re-send what is overdue, expire dead leases."""

import logging
from collections.abc import Callable
from datetime import datetime
from functools import partial

from dayroll.aws.queries import pages
from dayroll.aws.rows import Item, Key, Write
from dayroll.aws.table import Table
from dayroll.errors import Unavailable
from dayroll.schedules import machine, messages, store
from dayroll.schedules.schedule import Schedule, State
from dayroll.tally import Metric, Tally

log = logging.getLogger("dayroll")


class Dispatch:
    def __init__(self, table: Table, tally: Tally) -> None:
        self._table, self._aws, self._tally = table, table.aws, tally
        self._store = store.ScheduleStore(table)

    def run(self, out_of_time: Callable[[], bool]) -> int:
        """Returns how many occurrences were queued. Trouble in one shard spares the others."""
        now = self._aws.clock.now()
        self._tally.peak(Metric.DISPATCH_LAG, 0)
        queued: list[int] = []

        def drain(shard: str) -> bool:
            try:
                for page in pages(partial(self._store.overdue, shard, now)):
                    queued.append(self._claim(page.items, now))
                    if out_of_time():
                        break
            except Exception:
                log.exception("could not dispatch a shard", extra={"shard": shard})
                return False
            return True

        if not all(self._aws.each(drain, store.SHARDS)):
            raise Unavailable("some schedules could not be dispatched")
        self._tally.peak(Metric.PAUSED, self._store.count_auto_paused())
        return sum(queued)

    def _claim(self, items: list[Item], now: datetime) -> int:
        changes: list[tuple[Schedule, Schedule]] = []
        units: list[list[Write]] = []
        waiting_since = now
        for item in items:
            try:
                waiting_since = min(waiting_since, datetime.fromisoformat(item["wake_at"]["S"]))
                old, version = store.load(item)
                step = machine.wake(old, now)
                units.append(store.writes(step, version))
                changes.append((old, step.schedule))
            except Exception:
                # It stays overdue, so the lag alarm rings until someone mends it.
                log.exception("unreadable schedule", extra={"key": Key.of(item)})
        made = self._table.commit_each(units)
        won = [change for change, ok in zip(changes, made, strict=True) if ok]
        queued = [new for _, new in won if new.state is State.QUEUED]
        messages.send(self._aws, queued)

        waiting_since = min([waiting_since, *(machine.waiting_since(s, now) for s in queued)])
        self._tally.peak(Metric.DISPATCH_LAG, (now - waiting_since).total_seconds())
        for old in (old for old, _ in won if old.state is State.RUNNING):
            self._tally.add(Metric.FAILURES)
            about = {"tenant_id": old.tenant_id, "job": old.job}
            log.error(
                "lease expired", extra=about | {"business_date": old.occurrence.business_date}
            )
        return len(queued)
