"""Which orders of a reply count: each order once, and only on its own business date."""

from collections.abc import Sequence
from datetime import UTC, date, datetime

from dayroll.brink.records import OrderIdentity

_NEVER_MODIFIED = datetime.min.replace(tzinfo=UTC)


def positions_that_count(listed: Sequence[OrderIdentity], day: date) -> list[int]:
    """Of several copies of one order, the last modified counts; after that, the last listed."""
    newest: dict[str | int, tuple[datetime, int]] = {}
    for position, order in enumerate(listed):
        if order.business_date in (None, day):
            key, copy = order.order_id or position, (order.modified_at or _NEVER_MODIFIED, position)
            newest[key] = max(newest.get(key, copy), copy)
    return sorted(position for _, position in newest.values())
