"""Schedules and their finished occurrences in the table."""

from collections.abc import Callable
from datetime import date, datetime

from pynamodb.attributes import UnicodeAttribute

from dayroll.aws import rows
from dayroll.aws.queries import Index, Query
from dayroll.aws.retries import retries
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Versioned, Write, join_key
from dayroll.backend import Backend
from dayroll.errors import NotFound, UnreadableRecord
from dayroll.ids import check_name, check_tenant
from dayroll.outbox.entries import EventType, JournalEntry, new_event
from dayroll.outbox.store import put_for_tick_to_publish
from dayroll.paging import Page, every
from dayroll.schedules.leftover_batches import fail_leftover_batches
from dayroll.schedules.machine import Transition
from dayroll.schedules.schedule import Occurrence, Schedule

SHARDS = rows.shards("SCHEDULES")
_ALL_SCHEDULES = Query("SCHEDULES", Index.LIST)
_AUTO_PAUSED = Query("PAUSED", Index.DUE)


class ScheduleRow(Row):
    schedule = RecordAttribute(Schedule)
    owner = UnicodeAttribute(null=True)
    wake_pk = UnicodeAttribute(null=True)
    wake_at = UnicodeAttribute(null=True)
    due_pk = UnicodeAttribute(
        null=True
    )  # The due index lists the schedules that paused themselves,
    due_at = UnicodeAttribute(null=True)  # by the time of the pause.
    list_pk = UnicodeAttribute()
    list_sk = UnicodeAttribute()


class OccurrenceRow(Row):
    occurrence = RecordAttribute(Occurrence)


def _key(tenant_id: str, job: str) -> Key:
    return Key(join_key("SCHEDULE", tenant_id), job)


def _occurrence_key(tenant_id: str, job: str, occurrence: Occurrence) -> Key:
    partition = join_key("OCCURRENCE", tenant_id, job)
    return Key(partition, join_key(occurrence.business_date, occurrence.run_id))


def load(item: Item) -> Versioned[Schedule]:
    try:
        row = ScheduleRow.load(item)
    except UnreadableRecord as error:
        advice = "" if error.later_format else "; `dayroll schedules remove` clears it"
        raise UnreadableRecord(f"{error}{advice}", later_format=error.later_format) from error
    return Versioned(row.schedule, row.version)


def writes(transition: Transition, expected_version: str | None) -> list[Write]:
    """Return the schedule's own write, then those of its ended occurrences and of any event."""
    schedule = transition.schedule
    events = [_record_pause(schedule)] if transition.paused_itself else []
    put = rows.put_if_version(_schedule_row(schedule), expected_version)
    return [put, *history_writes(transition), *events]


def history_writes(transition: Transition) -> list[Write]:
    tenant_id, job = transition.schedule.tenant_id, transition.schedule.job
    return [
        rows.put(OccurrenceRow(*_occurrence_key(tenant_id, job, ended), occurrence=ended))
        for ended in transition.ended
    ]


def _schedule_row(schedule: Schedule) -> ScheduleRow:
    tenant_id, job = schedule.tenant_id, schedule.job
    row = ScheduleRow(*_key(tenant_id, job), schedule=schedule, owner=schedule.owner)
    row.list_pk, row.list_sk = _ALL_SCHEDULES.partition, join_key(tenant_id, job)
    if schedule.wake_at:
        row.wake_pk = rows.shard("SCHEDULES", tenant_id)
        row.wake_at = rows.sortable_time(schedule.wake_at)
    if schedule.paused and schedule.paused.automatic and not schedule.closed:
        row.due_pk, row.due_at = _AUTO_PAUSED.partition, rows.sortable_time(schedule.paused.at)
    return row


def _record_pause(schedule: Schedule) -> Write:
    assert schedule.paused and schedule.due
    tenant_id, subject, at = (
        schedule.tenant_id,
        join_key("schedule", schedule.job),
        schedule.paused.at,
    )
    position = int(at.timestamp())
    event = new_event(
        EventType.PAUSED,
        tenant_id,
        subject,
        position,
        job=schedule.job,
        business_date=schedule.next_date,
        failures=schedule.due.failures,
    )
    return put_for_tick_to_publish(JournalEntry(tenant_id, subject, position, at, (event,)))


def check_owner(schedule: Schedule, owner: str) -> Write:
    """Closes the race between a stalled consumer and the one that took its lease over."""
    return rows.check(_key(schedule.tenant_id, schedule.job), ScheduleRow.owner == owner)


def delete_if_version(tenant_id: str, job: str, expected: str | None) -> Write:
    """Closes the race between removing a schedule and a consumer's taking its lease."""
    unchanged = Row.version.does_not_exist()
    return rows.delete(
        _key(tenant_id, job), (Row.version == expected) | unchanged if expected else unchanged
    )


class ScheduleStore:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._table, self._clock = backend, backend.table, backend.clock

    def find_item(self, tenant_id: str, job: str) -> Item | None:
        return self._table.get_item(_key(check_tenant(tenant_id), check_name("job", job)))

    def find(self, tenant_id: str, job: str) -> Versioned[Schedule] | None:
        item = self.find_item(tenant_id, job)
        return load(item) if item else None

    def get(self, tenant_id: str, job: str) -> Versioned[Schedule]:
        if stored := self.find(tenant_id, job):
            return stored
        raise NotFound(f"workspace {tenant_id!r} has no schedule {job!r}")

    def update(
        self, tenant_id: str, job: str, command: Callable[[Schedule, datetime], Transition]
    ) -> Transition:
        """Read a schedule, apply a command and write the result; again if another writer won."""
        for _ in retries(self._clock, f"changing {job} of {tenant_id}"):
            old, version = self.get(tenant_id, job)
            transition = command(old, self._clock.now())
            if transition.schedule == old:
                break
            leftovers = fail_leftover_batches(self._backend, old, transition, old.stages)
            if self._table.commit([*writes(transition, version), *leftovers]).ok:
                break
        return transition

    def of_tenant(self, tenant_id: str) -> list[Versioned[Schedule]]:
        return [load(item) for item in self.items_of_tenant(tenant_id)]

    def items_of_tenant(self, tenant_id: str) -> list[Item]:
        return list(self._table.query_all(Query(join_key("SCHEDULE", check_tenant(tenant_id)))))

    def of_all_tenants(self, cursor: str | None, limit: int) -> Page[Schedule]:
        page = self._table.query_then_get(_ALL_SCHEDULES, cursor, limit)
        return page.map(lambda item: load(item).value)

    def auto_paused(self, cursor: str | None) -> Page[Schedule]:
        return self._table.query_then_get(_AUTO_PAUSED, cursor).map(lambda item: load(item).value)

    def count_auto_paused(self) -> int:
        return self._table.count(_AUTO_PAUSED)

    def ready_to_wake(self, shard: str, now: datetime, cursor: str | None) -> Page[Item]:
        """The index may give an old copy of a row. A write based on one fails its version check."""
        return self._table.query(Query(shard, Index.WAKE, last=rows.sortable_time(now)), cursor)

    def has_ended(self, tenant_id: str, job: str, occurrence: Occurrence) -> bool:
        return bool(self._table.get(OccurrenceRow, _occurrence_key(tenant_id, job, occurrence)))

    def has_history(self, tenant_id: str, job: str) -> bool:
        query = Query(join_key("OCCURRENCE", tenant_id, job))
        return any(every(lambda cursor: self._table.query(query, cursor, limit=1)))

    def ended_occurrences(
        self, tenant_id: str, job: str, first: date, last: date, cursor: str | None, limit: int
    ) -> Page[Occurrence]:
        dates = (join_key(first), rows.prefix_upper_bound(last))
        query = Query(join_key("OCCURRENCE", tenant_id, job), Index.TABLE, *dates, descending=True)
        page = self._table.query(query, cursor, limit)
        return page.map(lambda item: OccurrenceRow.load(item).occurrence)
