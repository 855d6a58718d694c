"""Batches, the head of each key, and what can be derived from a day's heads."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from typing import Any

import msgspec

from dayroll.clock import check_date
from dayroll.errors import InvalidInput
from dayroll.ids import check_name, check_tenant

MAX_JSON_BYTES = 32 * 1024
MAX_ERROR_BYTES = 4 * 1024


class BatchStatus(StrEnum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    PARTIAL = "partial"
    ABANDONED = "abandoned"


@dataclass(frozen=True)
class StageKey:
    tenant_id: str
    business_date: date
    pipeline_stage: str

    def __post_init__(self) -> None:
        check_tenant(self.tenant_id)
        check_date("business_date", self.business_date)
        check_name("pipeline_stage", self.pipeline_stage)

    def __str__(self) -> str:
        return f"{self.pipeline_stage} of {self.tenant_id} on {self.business_date}"


@dataclass(frozen=True)
class Batch:
    batch_id: str
    company_id: str
    tenant_id: str
    business_date: date
    pipeline_stage: str
    status: BatchStatus
    started_at: datetime
    attempt: int
    generation: int  # The nth promotion of its key, if it succeeds.
    lineage: str  # The first of the batches whose checkpoints it shares.
    is_current: bool = False
    reset_of_batch_id: str | None = None
    upstream_batch_id: str | None = None
    upstream_stage: str | None = None
    details_json: str = "{}"
    error_details: str | None = None
    ended_at: datetime | None = None
    restored_by: str | None = None
    restored_because: str | None = None

    @property
    def key(self) -> StageKey:
        return StageKey(self.tenant_id, self.business_date, self.pipeline_stage)

    @property
    def details(self) -> dict[str, Any]:
        return dict(json.loads(self.details_json))


@dataclass(frozen=True)
class Head:
    """All that a decision about one key needs, in one row."""

    current: Batch | None = None
    last: Batch | None = None
    generation: int = 0

    @property
    def running(self) -> Batch | None:
        return self.last if self.last and self.last.status is BatchStatus.RUNNING else None

    def lineage_for(self, upstream_batch_id: str | None) -> str | None:
        """Whose checkpoints a new batch may resume: an unsuccessful last, on the same input."""
        last = self.last
        if last is None or last.status is BatchStatus.SUCCEEDED:
            return None
        return last.lineage if last.upstream_batch_id == upstream_batch_id else None


@dataclass(frozen=True)
class StageStatus:
    business_date: date
    pipeline_stage: str
    current: Batch | None
    last_attempt: Batch
    stale: bool
    stale_reason: str | None


def statuses(heads: Iterable[Head]) -> list[StageStatus]:
    """The state of each key. Upstreams are of the same day, so whole days must be given."""
    started = [(head.current, head.last) for head in heads if head.last]
    current = {(b.business_date, b.pipeline_stage): b for b, _ in started if b}

    def why_stale(batch: Batch | None, seen: frozenset[str] = frozenset()) -> str | None:
        if batch is None or batch.upstream_stage is None or batch.pipeline_stage in seen:
            return None
        upstream = current.get((batch.business_date, batch.upstream_stage))
        if upstream is None or upstream.batch_id != batch.upstream_batch_id:
            return f"{batch.upstream_stage} batch {batch.upstream_batch_id} is no longer current"
        reason = why_stale(upstream, seen | {batch.pipeline_stage})
        return reason and f"{batch.upstream_stage} is stale: {reason}"

    return [
        StageStatus(last.business_date, last.pipeline_stage, batch, last, bool(reason), reason)
        for batch, last in started
        for reason in [why_stale(batch)]
    ]


def to_json(what: str, value: object, limit: int = MAX_JSON_BYTES) -> str:
    try:
        encoded = msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from None
    if len(encoded) > limit:
        raise InvalidInput(f"{what} takes {len(encoded)} bytes; the limit is {limit}")
    return encoded.decode()


def plain(what: str, value: object, limit: int = MAX_JSON_BYTES) -> Any:
    """The value as it will read back from storage."""
    return json.loads(to_json(what, value, limit))


def describe(error: BaseException | str, limit: int = MAX_ERROR_BYTES) -> str:
    """Any error as text that fits, so that recording a failure cannot fail."""
    text = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    return text.encode(errors="replace")[:limit].decode(errors="ignore")
