"""Idempotency records, and the job that purges expired ones.

Every write is safe to repeat by itself, so a record is no lock: a request whose first try died
simply runs again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial

from pynamodb.attributes import UnicodeAttribute
from pynamodb.expressions.condition import Condition

from dayroll.aws import rows
from dayroll.aws.queries import MAX_PAGE, Index, Query, pages
from dayroll.aws.rows import Key, RecordAttribute, Row, join, stamp
from dayroll.aws.table import Table
from dayroll.errors import DayrollError, InvalidInput
from dayroll.ids import check_id
from dayroll.schedules.job import Job, Outcome
from dayroll.schedules.run import Run

KEPT_FOR = timedelta(hours=24)
_MAX_BODY = 64 * 1024  # A larger reply is worked out again instead.


@dataclass(frozen=True)
class Reply:
    status: int
    body: str


class RecordRow(Row):
    fingerprint = UnicodeAttribute()
    reply = RecordAttribute(Reply, null=True)
    due_pk = UnicodeAttribute()
    due_at = UnicodeAttribute()


class Idempotency:
    def __init__(self, table: Table) -> None:
        self._table, self._clock = table, table.aws.clock
        self.purge_job = Job("purge", at=time(3), catch_up="latest")
        self.purge_job.stage(name="idempotency.purge")(self._purge)

    def once(self, tenant_id: str, key: str, fingerprint: str, act: Callable[[], Reply]) -> Reply:
        """Act, unless this key has a reply. The same key for another request is refused."""
        place = Key(join("IDEMPOTENCY", tenant_id, check_id("Idempotency-Key", key, 255)), "REPLY")
        now = self._clock.now()
        row = RecordRow(*place, fingerprint=fingerprint, due_at=stamp(now + KEPT_FOR))
        row.due_pk = rows.shard("IDEMPOTENCY", place.pk)
        unused = Row.pk.does_not_exist() | _expired(now)
        if self._table.commit([rows.put(row, unused)]) and (
            earlier := self._table.get(RecordRow, place)
        ):
            if earlier.fingerprint != fingerprint:
                raise InvalidInput("this Idempotency-Key was used for a different request")
            if earlier.reply:
                return earlier.reply
        unanswered = (RecordRow.fingerprint == fingerprint) & RecordRow.reply.does_not_exist()
        try:
            row.reply = reply = act()
        except DayrollError:  # Nothing was done, so the key is free for the corrected request.
            self._table.commit([rows.delete(place, unanswered)])
            raise
        if len(reply.body) <= _MAX_BODY:
            self._table.commit([rows.put(row, unanswered)])
        return reply

    def _purge(self, run: Run) -> Outcome:
        now = self._clock.now()
        purged = run.restore("purged") if run.continued else 0
        for shard in rows.shards("IDEMPOTENCY"):
            query = Query(shard, Index.DUE, last=stamp(now))
            for page in pages(partial(self._table.page, query, limit=MAX_PAGE)):
                # The condition closes the race with a request that reuses an expired key.
                units = [[rows.delete(Key.of(item), _expired(now))] for item in page.items]
                purged += sum(self._table.commit_each(units))
                if page.cursor and run.out_of_time:
                    run.checkpoint("purged", purged)
                    return run.continue_later()
        return {"purged": purged}


def _expired(now: datetime) -> Condition:
    return RecordRow.due_at <= stamp(now)
