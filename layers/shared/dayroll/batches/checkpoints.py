"""Named values that let a stage carry on from where it stopped."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dayroll.aws import rows
from dayroll.aws.rows import Key, RecordAttribute, Row, Write
from dayroll.aws.table import Table
from dayroll.batches import store
from dayroll.batches.batch import Batch, StageKey, plain
from dayroll.batches.lifecycle import refusal
from dayroll.ids import check_id


@dataclass(frozen=True)
class Checkpoint:
    value: Any
    batch_id: str
    lineage: str
    written_at: datetime


class CheckpointRow(Row):
    checkpoint = RecordAttribute(Checkpoint)


def _key(key: StageKey, name: str) -> Key:
    return store.stage_row("CHECKPOINT", key, check_id("checkpoint name", name))


class IngestionCheckpointService:
    def __init__(self, table: Table) -> None:
        self._table, self._batches = table, store.BatchStore(table)

    def write(self, batch: Batch, name: str, value: Any, *, also: Sequence[Write] = ()) -> None:
        value = plain(f"checkpoint {name!r}", value)
        checkpoint = Checkpoint(value, batch.batch_id, batch.lineage, self._table.aws.clock.now())
        save = rows.put(CheckpointRow(*_key(batch.key, name), checkpoint=checkpoint))
        if self._table.commit([save, store.still_running(batch), *also]):
            raise refusal(self._batches.batch(batch.key, batch.batch_id) or batch)

    def read(self, batch: Batch, name: str) -> Any:
        """What this batch wrote, or a predecessor that it resumes; otherwise None."""
        checkpoint = self.get(batch.key, name)
        return checkpoint.value if checkpoint and checkpoint.lineage == batch.lineage else None

    def get(self, key: StageKey, name: str) -> Checkpoint | None:
        """The last value written under this key and name, by whichever batch."""
        row = self._table.get(CheckpointRow, _key(key, name))
        return row.checkpoint if row else None
