"""The dates that a store missed between `unbind` and its next `bind`."""

import logging
from contextlib import suppress
from datetime import date, timedelta

from dayroll import Dayroll, NotFound, OccurrenceKind, OccurrenceStatus, ScheduleHealth, every
from dayroll.brink.job import orders

log = logging.getLogger("dayroll")

# A schedule has this setting until its gap is requested, so a `bind` that is cut off loses no gap.
GAP_FROM = "gap_from"
_DAY = timedelta(days=1)


def first_missed_date(app: Dayroll, tenant_id: str, timezone: str) -> date | None:
    """Work out an unbound store's first unfetched night. None if the job has never run for it."""
    history = every(
        lambda cursor: app.schedules.occurrences(tenant_id, orders.name, cursor=cursor),
        on_unreadable=log.warning,
    )
    ended_at = []
    with suppress(NotFound):
        for occurrence in history:
            if occurrence.kind is OccurrenceKind.SCHEDULED:  # The newest date comes first.
                was_cancelled = occurrence.status is OccurrenceStatus.CANCELLED
                return occurrence.business_date + (timedelta(0) if was_cancelled else _DAY)
            ended_at += [occurrence.ended_at] if occurrence.ended_at else []
    # The store was unbound before its first night, which is the one that followed its requests.
    return orders.timing.latest_due(timezone, min(ended_at)) + _DAY if ended_at else None


def backfill_gap(app: Dayroll, schedule: ScheduleHealth, actor: str | None) -> None:
    """Request the dates from the schedule's `GAP_FROM`, if it has one, up to its next night."""
    if GAP_FROM not in schedule.settings:
        return
    tenant_id = schedule.tenant_id
    first, last = date.fromisoformat(schedule.settings[GAP_FROM]), schedule.next_date - _DAY
    if first <= last:
        app.schedules.backfill(tenant_id, orders.name, first, last, only_missing=True, actor=actor)
        log.warning(
            "%s missed %s to %s while unbound; a backfill is requested.", tenant_id, first, last
        )
    app.schedules.add(tenant_id, orders, settings={GAP_FROM: None})
