"""Heads and batches in the table, and the conditions that keep one batch current."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from datetime import date, datetime
from typing import Any

import msgspec
from pynamodb.attributes import BooleanAttribute, NumberAttribute, UnicodeAttribute
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.update import Action

from dayroll.aws import rows
from dayroll.aws.queries import Index, Page, Query
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Versioned, Write, after_all, join
from dayroll.aws.table import Table
from dayroll.batches.batch import Batch, BatchStatus, Head, StageKey
from dayroll.errors import InvalidInput

_FIELDS = tuple(field.name for field in fields(Batch))


class HeadRow(Row):
    running_id = UnicodeAttribute(null=True)
    current_id = UnicodeAttribute(null=True)
    current = RecordAttribute(Batch, null=True)
    last = RecordAttribute(Batch, null=True)  # Absent while the last attempt is the current one.
    generation = NumberAttribute()


class BatchRow(Row):
    batch_id = UnicodeAttribute()
    company_id = UnicodeAttribute()
    tenant_id = UnicodeAttribute()
    business_date = UnicodeAttribute()
    pipeline_stage = UnicodeAttribute()
    status = UnicodeAttribute()
    started_at = UnicodeAttribute()
    attempt = NumberAttribute()
    generation = NumberAttribute()
    lineage = UnicodeAttribute()
    is_current = BooleanAttribute()
    reset_of_batch_id = UnicodeAttribute(null=True)
    upstream_batch_id = UnicodeAttribute(null=True)
    upstream_stage = UnicodeAttribute(null=True)
    details_json = UnicodeAttribute()
    error_details = UnicodeAttribute(null=True)
    ended_at = UnicodeAttribute(null=True)
    restored_by = UnicodeAttribute(null=True)
    restored_because = UnicodeAttribute(null=True)
    list_pk = UnicodeAttribute()
    list_sk = UnicodeAttribute()


def stage_row(kind: str, key: StageKey, *rest: str) -> Key:
    """Rows of one kind sort by date and then stage within their tenant."""
    return Key(join(kind, key.tenant_id), join(key.business_date, key.pipeline_stage, *rest))


def _batch_row(batch: Batch) -> BatchRow:
    key = stage_row("BATCH", batch.key, batch.batch_id)
    by_id = join("BATCH_ID", batch.batch_id)
    return BatchRow(key.pk, key.sk, list_pk=by_id, list_sk="BATCH", **msgspec.to_builtins(batch))


def _batch(item: Item) -> Batch:
    return _from_row(BatchRow.load(item))


def _from_row(row: BatchRow) -> Batch:
    return msgspec.convert({name: getattr(row, name) for name in _FIELDS}, Batch)


def _head(row: HeadRow) -> Head:
    last = row.last and replace(row.last, is_current=row.last.batch_id == row.current_id)
    return Head(row.current, last or row.current, int(row.generation))


def create(batch: Batch) -> Write:
    """Closes the race between two starts with the same caller's id."""
    return rows.put(_batch_row(batch), Row.pk.does_not_exist())


def rewrite(batch: Batch) -> Write:
    """Needs no condition of its own: it goes with a write to the head, which orders them all."""
    return rows.put(_batch_row(batch))


def swap_head(key: StageKey, head: Head, expected: str | None) -> Write:
    """Closes the race between starts, ends and rollbacks of one key."""
    row = HeadRow(
        *stage_row("HEAD", key),
        running_id=head.running and head.running.batch_id,
        current_id=head.current and head.current.batch_id,
        current=head.current,
        last=None if head.last == head.current else head.last,
        generation=head.generation,
    )
    return rows.swap(row, expected)


def release_head(ended: Batch) -> Write:
    """Closes the race with a takeover: only the running batch can end, and only once."""
    actions: list[Action] = [HeadRow.running_id.remove(), Row.version.set(rows.new_version())]
    if ended.is_current:
        actions += [
            HeadRow.current_id.set(ended.batch_id),
            HeadRow.current.set(ended),
            HeadRow.generation.set(ended.generation),
            HeadRow.last.remove(),
        ]
    else:
        actions.append(HeadRow.last.set(ended))
    return rows.update(stage_row("HEAD", ended.key), actions, HeadRow.running_id == ended.batch_id)


def demote(key: StageKey, batch_id: str) -> Write:
    was_current = BatchRow.is_current == True  # noqa: E712 (an expression, not a comparison)
    actions = [BatchRow.is_current.set(False)]
    return rows.update(stage_row("BATCH", key, batch_id), actions, was_current)


def abandoned(batch: Batch, now: datetime, why: str) -> Batch:
    return replace(batch, status=BatchStatus.ABANDONED, ended_at=now, error_details=why)


def still_running(batch: Batch) -> Write:
    """Closes the race between a zombie's checkpoint and a takeover."""
    return rows.check(stage_row("HEAD", batch.key), HeadRow.running_id == batch.batch_id)


def still_current(batch: Batch) -> Write:
    """Closes the race between pinning an upstream and its being superseded."""
    return rows.check(stage_row("HEAD", batch.key), HeadRow.current_id == batch.batch_id)


def _matching(where: Mapping[str, Any]) -> Condition | None:
    condition: Condition | None = None
    for name, value in where.items():
        if name not in _FIELDS:
            raise InvalidInput(f"batches have no attribute {name!r}")
        attribute = getattr(BatchRow, name)
        absent = value is None
        clause = attribute.does_not_exist() if absent else attribute == msgspec.to_builtins(value)
        condition = clause if condition is None else condition & clause
    return condition


class BatchStore:
    def __init__(self, table: Table) -> None:
        self._table = table

    def head(self, key: StageKey) -> Versioned[Head]:
        row = self._table.get(HeadRow, stage_row("HEAD", key))
        return Versioned(_head(row), row.version) if row else Versioned(Head(), None)

    def heads(self, keys: Iterable[StageKey]) -> list[Head]:
        items = self._table.get_many(stage_row("HEAD", key) for key in keys)
        return [_head(HeadRow.load(item)) for item in items.values()]

    def heads_between(self, tenant_id: str, first: date, last: date) -> list[Head]:
        query = Query(join("HEAD", tenant_id), first=join(first), last=after_all(last))
        return [_head(HeadRow.load(item)) for item in self._table.all(query)]

    def batch(self, key: StageKey, batch_id: str) -> Batch | None:
        row = self._table.get(BatchRow, stage_row("BATCH", key, batch_id))
        return _from_row(row) if row else None

    def anywhere(self, batch_id: str) -> Batch | None:
        """By id alone, through an index: fit to word a refusal, never to accept anything."""
        found = self._table.follow(Query(join("BATCH_ID", batch_id), Index.LIST), limit=1).items
        return _batch(found[0]) if found else None

    def history(self, key: StageKey, where: Mapping[str, Any]) -> list[Batch]:
        partition, prefix = stage_row("BATCH", key)
        last = after_all(key.business_date, key.pipeline_stage)
        query = Query(partition, first=prefix, last=last, where=_matching(where))
        return sorted(map(_batch, self._table.all(query)), key=lambda batch: batch.attempt)

    def between(
        self,
        tenant_id: str,
        first: date,
        last: date,
        where: Mapping[str, Any],
        cursor: str | None,
        limit: int,
    ) -> Page[Batch]:
        partition = join("BATCH", tenant_id)
        query = Query(partition, first=join(first), last=after_all(last), where=_matching(where))
        return self._table.page(query, cursor, limit).map(_batch)
