"""Starting, ending, rolling back and listing batches.

`also` takes writes that must commit with the ledger's own, such as a schedule's lease check.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

from dayroll.aws.queries import Page, check_limit
from dayroll.aws.rows import Write, join
from dayroll.aws.table import Table
from dayroll.batches import errors, store
from dayroll.batches.batch import (
    Batch,
    BatchStatus,
    Head,
    StageKey,
    StageStatus,
    describe,
    statuses,
    to_json,
)
from dayroll.batches.resolvers import StageUpstreamBatchResolver, require_same_day
from dayroll.clock import check_range, open_range
from dayroll.errors import Conflict, InvalidInput, NotFound
from dayroll.ids import check_id, check_name, check_tenant, new_id
from dayroll.outbox.entries import Entry, EventType, event
from dayroll.outbox.service import for_tick

Details = Mapping[str, Any]


def refusal(batch: Batch) -> Conflict:
    """Why a write for this batch, as it is now stored, was refused."""
    if batch.status is BatchStatus.RUNNING:
        return errors.Fenced(f"a condition added to a write of batch {batch.batch_id} failed")
    if batch.status is BatchStatus.ABANDONED:
        return errors.BatchAbandoned(f"batch {batch.batch_id} was {batch.error_details}")
    return errors.BatchEnded(f"batch {batch.batch_id} has already ended as {batch.status}")


class IngestionBatchLifecycleService:
    def __init__(self, table: Table, irreversible: Collection[str] = ()) -> None:
        """`irreversible` names the stages whose effects a rollback could not undo."""
        self._table, self._clock, self._irreversible = table, table.aws.clock, irreversible
        self._store = store.BatchStore(table)
        self._upstream = StageUpstreamBatchResolver(table)

    def start(
        self,
        key: StageKey,
        *,
        company_id: str,
        upstream: Batch | None = None,
        batch_id: str | None = None,
        resume: bool = False,
        details: Details | None = None,
        also: Sequence[Write] = (),
    ) -> Batch:
        """Take the key over. Starting an id again returns that batch and changes nothing."""
        batch_id = new_id() if batch_id is None else check_name("batch_id", batch_id)
        if upstream:
            require_same_day(key, upstream)
            if upstream.key == key:
                raise errors.UpstreamOfAnotherStage(f"{key} cannot be its own upstream")
        pin = [store.still_current(upstream)] if upstream else []
        upstream_id = upstream.batch_id if upstream else None
        backoff = self._table.aws.backoff(f"starting {key}")
        while True:
            head, version = self._store.head(key)
            batch = Batch(
                batch_id,
                check_id("company_id", company_id),
                key.tenant_id,
                key.business_date,
                key.pipeline_stage,
                BatchStatus.RUNNING,
                self._clock.now(),
                attempt=head.last.attempt + 1 if head.last else 1,
                generation=head.generation + 1,
                lineage=(head.lineage_for(upstream_id) if resume else None) or batch_id,
                reset_of_batch_id=head.current.batch_id if head.current else None,
                upstream_batch_id=upstream_id,
                upstream_stage=upstream.pipeline_stage if upstream else None,
                details_json=to_json("details", details or {}),
            )
            if head.last and head.last.batch_id == batch_id:
                return head.last
            create = store.create(batch)
            writes = [create, store.swap_head(key, replace(head, last=batch), version)]
            if head.running:
                why = f"abandoned when batch {batch_id} started"
                writes.append(store.rewrite(store.abandoned(head.running, batch.started_at, why)))
            if not (refused := self._table.commit([*writes, *pin, *also])):
                return batch
            if create in refused:
                return self.get(key, batch_id)
            if any(write in refused for write in also):
                raise refusal(batch)
            if upstream and pin[0] in refused:
                self._upstream.resolve(upstream.key, upstream.batch_id)
            backoff.wait()

    def complete(
        self, batch: Batch, details: Details | None = None, *, also: Sequence[Write] = ()
    ) -> Batch:
        """Make the batch current, and its predecessor not, in one transaction."""
        done = replace(_with(batch, details), status=BatchStatus.SUCCEEDED, is_current=True)
        promote = [self._announce(done, done.generation, done.reset_of_batch_id)]
        if done.reset_of_batch_id:
            promote.append(store.demote(done.key, done.reset_of_batch_id))
        return self._end(done, [*promote, *also])

    def fail(
        self,
        batch: Batch,
        error: BaseException | str,
        details: Details | None = None,
        *,
        also: Sequence[Write] = (),
    ) -> Batch:
        with suppress(InvalidInput):  # The failure matters more than its diagnostics.
            batch = _with(batch, details)
        failed = replace(batch, status=BatchStatus.FAILED, error_details=describe(error))
        return self._end(replace(failed, is_current=False), also)

    def partial(
        self,
        batch: Batch,
        reason: str,
        details: Details | None = None,
        *,
        also: Sequence[Write] = (),
    ) -> Batch:
        """End a batch whose output is known to be incomplete. It never becomes current."""
        ended = replace(_with(batch, details), status=BatchStatus.PARTIAL, is_current=False)
        return self._end(replace(ended, error_details=describe(reason)), also)

    def _end(self, batch: Batch, also: Sequence[Write]) -> Batch:
        ended = replace(batch, ended_at=self._clock.now())
        if not self._table.commit([store.release_head(ended), store.rewrite(ended), *also]):
            return ended
        stored = self.get(batch.key, batch.batch_id)
        if stored.status is not ended.status:
            raise refusal(stored)
        return stored

    def rollback(
        self, key: StageKey, batch_id: str, *, expected_current: str, actor: str, reason: str
    ) -> Batch:
        """Make an earlier success current again, abandoning any batch that is running."""
        if key.pipeline_stage in self._irreversible:
            raise Conflict(f"{key.pipeline_stage} cannot be rolled back: its effects would remain")
        check_id("actor", actor, 256)
        check_id("reason", reason, 1024)
        backoff = self._table.aws.backoff(f"rolling back {key}")
        while True:
            head, version = self._store.head(key)
            target = self.get(key, batch_id)
            if target.status is not BatchStatus.SUCCEEDED or head.current is None:
                raise Conflict(
                    f"batch {batch_id} is {target.status}; only a success can be current"
                )
            if head.current.batch_id == batch_id:
                return head.current
            if head.current.batch_id != expected_current:
                raise Conflict(
                    f"the current batch is {head.current.batch_id}, not {expected_current}"
                )
            target = replace(target, is_current=True, restored_by=actor, restored_because=reason)
            why = f"abandoned by a rollback to {batch_id}"
            stopped = head.running and store.abandoned(head.running, self._clock.now(), why)
            restored = Head(target, stopped or head.last, head.generation + 1)
            writes = [
                store.swap_head(key, restored, version),
                store.rewrite(target),
                store.demote(key, expected_current),
                self._announce(target, restored.generation, expected_current),
                *([store.rewrite(stopped)] if stopped else []),
            ]
            if not self._table.commit(writes):
                return target
            backoff.wait()

    def _announce(self, batch: Batch, generation: int, previous_id: str | None) -> Write:
        subject = join("batch", batch.business_date, batch.pipeline_stage)
        promoted = event(
            EventType.PROMOTED,
            batch.tenant_id,
            subject,
            generation,
            sequence=generation,
            company_id=batch.company_id,
            business_date=batch.business_date,
            pipeline_stage=batch.pipeline_stage,
            batch_id=batch.batch_id,
            previous_batch_id=previous_id,
            rollback=batch.restored_by is not None,
        )
        note = {"actor": batch.restored_by, "reason": batch.restored_because}
        note = note if batch.restored_by else {}
        now = self._clock.now()
        return for_tick(Entry(batch.tenant_id, subject, generation, now, (promoted,), note))

    def get(self, key: StageKey, batch_id: str) -> Batch:
        if batch := self._store.batch(key, check_name("batch_id", batch_id)):
            return batch
        raise NotFound(f"{key} has no batch {batch_id}")

    def history(self, key: StageKey, **where: Any) -> list[Batch]:
        """Every attempt, oldest first. `where` filters by attribute: `status="failed"`."""
        return self._store.history(key, where)

    def between(
        self,
        tenant_id: str,
        first: date | None,
        last: date | None,
        /,
        *,
        cursor: str | None = None,
        limit: int = 1000,
        **where: Any,
    ) -> Page[Batch]:
        """Attempts of every stage in a range of dates, filtered as `history` is."""
        first, last = open_range(first, last)
        check_tenant(tenant_id)
        return self._store.between(tenant_id, first, last, where, cursor, check_limit(limit))

    def status(self, tenant_id: str, first: date, last: date | None = None) -> list[StageStatus]:
        """Each stage of a day, or of a range of days: its current batch, last try and staleness."""
        check_range(first, last or first)
        return statuses(self._store.heads_between(check_tenant(tenant_id), first, last or first))


def _with(batch: Batch, details: Details | None) -> Batch:
    if not details:
        return batch
    return replace(batch, details_json=to_json("details", batch.details | dict(details)))
