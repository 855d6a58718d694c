"""Stored replies to requests that carried an Idempotency-Key.

Every write is safe to repeat by itself, so a record is no lock: a request whose first try died
simply runs again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from pynamodb.attributes import UnicodeAttribute
from pynamodb.expressions.condition import Condition

from dayroll.aws import rows
from dayroll.aws.rows import Key, RecordAttribute, Row, join_key, sortable_time
from dayroll.backend import Backend
from dayroll.errors import DayrollError, InvalidInput
from dayroll.ids import check_id

KEPT_FOR = timedelta(hours=24)
_MAX_BODY = 64 * 1024  # A larger reply is not stored, so its request runs again.


@dataclass(frozen=True)
class StoredReply:
    status: int
    body: str


class IdempotencyRow(Row):
    fingerprint = UnicodeAttribute()
    reply = RecordAttribute(StoredReply, null=True)
    due_pk = UnicodeAttribute()
    due_at = UnicodeAttribute()


def is_expired(now: datetime) -> Condition:
    return IdempotencyRow.due_at <= sortable_time(now)


def reply_once(
    backend: Backend, tenant_id: str, key: str, fingerprint: str, act: Callable[[], StoredReply]
) -> StoredReply:
    """Call `act`, unless this key has a reply. The same key on another request is refused."""
    table, now = backend.table, backend.clock.now()
    row_key = Key(
        join_key("IDEMPOTENCY", tenant_id, check_id("Idempotency-Key", key, 255)), "REPLY"
    )
    row = IdempotencyRow(*row_key, fingerprint=fingerprint, due_at=sortable_time(now + KEPT_FOR))
    row.due_pk = rows.shard("IDEMPOTENCY", row_key.pk)
    is_new_key = table.commit([rows.put(row, Row.pk.does_not_exist() | is_expired(now))]).ok
    if not is_new_key and (earlier := table.get(IdempotencyRow, row_key)):
        if earlier.fingerprint != fingerprint:
            raise InvalidInput("this Idempotency-Key was used for a different request")
        if earlier.reply:
            return earlier.reply
    unanswered = (IdempotencyRow.fingerprint == fingerprint) & IdempotencyRow.reply.does_not_exist()
    try:
        row.reply = reply = act()
    except DayrollError:  # Nothing was done, so the key is freed for the corrected request.
        table.commit([rows.delete(row_key, unanswered)])
        raise
    if len(reply.body) <= _MAX_BODY:
        table.commit([rows.put(row, unanswered)])
    return reply
