"""The totals that a sweep records."""

from dataclasses import dataclass

from dayroll.memberships.cache import Refreshed
from dayroll.memberships.sweep.select import Selection


@dataclass
class SweepTotals:
    """Counts of holdings `examined`, of those whose status `changed`, and of detections."""

    selection: Selection
    examined: int = 0
    changed: int = 0
    detected: int = 0


def add_to_totals(totals: SweepTotals, refreshed: Refreshed) -> None:
    totals.changed += refreshed.cache.status is not refreshed.previous_status
    totals.detected += len(refreshed.detections)
