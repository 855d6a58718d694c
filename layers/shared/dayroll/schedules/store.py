"""Schedules and their finished occurrences in the table."""

from collections.abc import Callable
from datetime import date, datetime

from pynamodb.attributes import UnicodeAttribute

from dayroll.aws import rows
from dayroll.aws.queries import Index, Page, Query
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Versioned, Write, after_all, join
from dayroll.aws.table import Table
from dayroll.errors import NotFound
from dayroll.ids import check_name, check_tenant
from dayroll.outbox.entries import Entry, EventType, event
from dayroll.outbox.service import for_tick
from dayroll.schedules.machine import Step
from dayroll.schedules.schedule import Occurrence, Schedule

SHARDS = rows.shards("SCHEDULES")
_EVERY = Query("SCHEDULES", Index.LIST)
_AUTO_PAUSED = Query("PAUSED", Index.DUE)


class ScheduleRow(Row):
    schedule = RecordAttribute(Schedule)
    owner = UnicodeAttribute(null=True)
    wake_pk = UnicodeAttribute(null=True)
    wake_at = UnicodeAttribute(null=True)
    due_pk = UnicodeAttribute(null=True)
    due_at = UnicodeAttribute(null=True)
    list_pk = UnicodeAttribute()
    list_sk = UnicodeAttribute()


class OccurrenceRow(Row):
    occurrence = RecordAttribute(Occurrence)


def _key(tenant_id: str, job: str) -> Key:
    return Key(join("SCHEDULE", tenant_id), job)


def load(item: Item) -> Versioned[Schedule]:
    row = ScheduleRow.load(item)
    return Versioned(row.schedule, row.version)


def writes(step: Step, expected: str | None) -> list[Write]:
    """The row's swap comes first. What ended, and a pause's event, commit with it."""
    s = step.schedule
    row = ScheduleRow(*_key(s.tenant_id, s.job), schedule=s, owner=s.owner)
    row.list_pk, row.list_sk = _EVERY.partition, join(s.tenant_id, s.job)
    if s.wake_at:
        row.wake_pk, row.wake_at = rows.shard("SCHEDULES", s.tenant_id), rows.stamp(s.wake_at)
    if s.paused and s.paused.automatic and not s.closed:
        row.due_pk, row.due_at = _AUTO_PAUSED.partition, rows.stamp(s.paused.at)
    made = [rows.swap(row, expected)]
    for run in step.ended:
        key = Key(join("OCCURRENCE", s.tenant_id, s.job), join(run.business_date, run.run_id))
        made.append(rows.put(OccurrenceRow(*key, occurrence=run)))
    if step.pauses and s.paused and s.due:
        subject, number = join("schedule", s.job), int(s.paused.at.timestamp())
        about = {"job": s.job, "business_date": s.next_date, "failures": s.due.failures}
        paused = event(EventType.PAUSED, s.tenant_id, subject, number, **about)
        made.append(for_tick(Entry(s.tenant_id, subject, number, s.paused.at, (paused,))))
    return made


def still_leased(s: Schedule) -> Write:
    """Closes the race between a stalled worker and the one that replaced it."""
    return rows.check(_key(s.tenant_id, s.job), ScheduleRow.owner == s.owner)


def remove(stored: Versioned[Schedule]) -> Write:
    unchanged = (Row.version == stored.version) | Row.pk.does_not_exist()
    return rows.delete(_key(stored.value.tenant_id, stored.value.job), unchanged)


class ScheduleStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def find(self, tenant_id: str, job: str) -> Versioned[Schedule] | None:
        row = self._table.get(ScheduleRow, _key(check_tenant(tenant_id), check_name("job", job)))
        return Versioned(row.schedule, row.version) if row else None

    def get(self, tenant_id: str, job: str) -> Versioned[Schedule]:
        if stored := self.find(tenant_id, job):
            return stored
        raise NotFound(f"workspace {tenant_id!r} has no schedule {job!r}")

    def change(self, tenant_id: str, job: str, rule: Callable[[Schedule], Step]) -> Step:
        """Apply a rule to the row as it stands, again if another writer got in first."""
        backoff = self._table.aws.backoff(f"changing {job} of {tenant_id}")
        while True:
            old, version = self.get(tenant_id, job)
            step = rule(old)
            if step.schedule == old or not self._table.commit(writes(step, version)):
                return step
            backoff.wait()

    def of_tenant(self, tenant_id: str) -> list[Versioned[Schedule]]:
        return list(map(load, self._table.all(Query(join("SCHEDULE", check_tenant(tenant_id))))))

    def every(self, cursor: str | None, limit: int) -> Page[Schedule]:
        return self._table.follow(_EVERY, cursor, limit).map(lambda item: load(item).value)

    def auto_paused(self, cursor: str | None) -> Page[Schedule]:
        return self._table.follow(_AUTO_PAUSED, cursor).map(lambda item: load(item).value)

    def count_auto_paused(self) -> int:
        return self._table.count(_AUTO_PAUSED)

    def overdue(self, shard: str, now: datetime, cursor: str | None) -> Page[Item]:
        """Possibly stale rows from the index. A swap on their version refuses those that are."""
        return self._table.page(Query(shard, Index.WAKE, last=rows.stamp(now)), cursor)

    def ended(
        self, s: Schedule, first: date, last: date, cursor: str | None, limit: int
    ) -> Page[Occurrence]:
        partition = join("OCCURRENCE", s.tenant_id, s.job)
        query = Query(partition, first=join(first), last=after_all(last), descending=True)
        page = self._table.page(query, cursor, limit)
        return page.map(lambda item: OccurrenceRow.load(item).occurrence)
