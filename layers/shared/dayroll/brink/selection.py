"""Which orders of a reply count: each order once, and only on its own business date."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import IO

from dayroll.brink import records, reply

_NEVER_MODIFIED = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class OrderSelection:
    positions: frozenset[int]  # The positions in the reply, from 0, of the orders that count.
    left_out: int  # The number of further copies, and of orders of other dates.


def select_orders(raw: IO[bytes], day: date) -> OrderSelection:
    """Of several copies of one order, the last modified counts; after that, the last listed."""
    newest: dict[str | int, tuple[datetime, int]] = {}
    listed = [records.identify(element) for element in reply.orders(raw)]
    for position, order in enumerate(listed):
        if order.business_date in (None, day):
            key, copy = order.order_id or position, (order.modified_at or _NEVER_MODIFIED, position)
            newest[key] = max(newest.get(key, copy), copy)
    positions = frozenset(position for _, position in newest.values())
    return OrderSelection(positions, len(listed) - len(positions))
