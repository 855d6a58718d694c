"""The row which says that a key's published copies may not be its current batch's.

A promotion writes it in its own transaction. `tables/copier.py` makes the copies and deletes it.
"""

from datetime import date, datetime, timedelta
from typing import NamedTuple

from pynamodb.attributes import UnicodeAttribute
from pynamodb.expressions.update import Action

from dayroll.aws import rows
from dayroll.aws.queries import Index, Query
from dayroll.aws.rows import Item, Row, Write, sortable_time
from dayroll.batches.batch import StageKey
from dayroll.batches.store import row_key

# A copier has a key to itself for this long, which outlasts any function's timeout. A longer time
# delays the copy after a crash.
COPIER_LEASE = timedelta(minutes=6)
_WAKE_PARTITION = "COPIES"


class PendingCopyRow(Row):
    tenant_id = UnicodeAttribute()
    business_date = UnicodeAttribute()
    pipeline_stage = UnicodeAttribute()
    since = UnicodeAttribute()
    copier = UnicodeAttribute(null=True)  # The token of the copier that has it until `wake_at`.
    wake_pk = UnicodeAttribute()
    wake_at = UnicodeAttribute()


class PendingCopy(NamedTuple):
    key: StageKey
    since: datetime


def load(item: Item) -> PendingCopy:
    row = PendingCopyRow.load(item)
    key = StageKey(row.tenant_id, date.fromisoformat(row.business_date), row.pipeline_stage)
    return PendingCopy(key, datetime.fromisoformat(row.since))


def due_by(now: datetime) -> Query:
    return Query(_WAKE_PARTITION, Index.WAKE, last=sortable_time(now))


def mark(key: StageKey, now: datetime) -> Write:
    """The new version makes a copier that is at work on this key go round again."""
    keeps_lease = PendingCopyRow.wake_at.set(PendingCopyRow.wake_at | sortable_time(now))
    return rows.upsert(
        row_key("COPY", key), [*_contents(key, rows.new_version(), now), keeps_lease]
    )


def claim(key: StageKey, token: str, now: datetime) -> Write:
    """Closes the race between two copiers, of which the slower could write the older batch last."""
    is_free = PendingCopyRow.copier.does_not_exist() | (
        PendingCopyRow.wake_at <= sortable_time(now)
    )
    lease = [
        PendingCopyRow.copier.set(token),
        PendingCopyRow.wake_at.set(sortable_time(now + COPIER_LEASE)),
    ]
    actions = [*_contents(key, token, now), *lease]
    return rows.update(row_key("COPY", key), actions, is_free | (PendingCopyRow.copier == token))


def delete_if_claimed(key: StageKey, token: str) -> Write:
    """Closes the race with a promotion that came after the copier read the current batch."""
    return rows.delete(row_key("COPY", key), Row.version == token)


def _contents(key: StageKey, version: str, now: datetime) -> list[Action]:
    return [
        Row.format.set(2),
        Row.version.set(version),
        PendingCopyRow.tenant_id.set(key.tenant_id),
        PendingCopyRow.business_date.set(key.business_date.isoformat()),
        PendingCopyRow.pipeline_stage.set(key.pipeline_stage),
        PendingCopyRow.since.set(PendingCopyRow.since | sortable_time(now)),
        PendingCopyRow.wake_pk.set(_WAKE_PARTITION),
    ]
