"""When a job's business dates fall due."""

from dataclasses import dataclass
from datetime import date, datetime, time
from enum import StrEnum

from dayroll.clock import DAY, date_at, first_instant, is_skipped


class CatchUp(StrEnum):
    LATEST = "latest"
    EACH = "each"


@dataclass(frozen=True)
class Timing:
    at: time
    days_behind: int
    catch_up: CatchUp

    def due_at(self, zone: str, business_date: date) -> datetime:
        return first_instant(zone, business_date + self.days_behind * DAY, self.at)

    def latest_due(self, zone: str, now: datetime) -> date:
        day = date_at(zone, now) - self.days_behind * DAY
        while self.due_at(zone, day) > now or is_skipped(zone, day):
            day -= DAY
        return day


def day_after(zone: str, day: date) -> date:
    """The next date that exists in the zone."""
    return day + 2 * DAY if is_skipped(zone, day + DAY) else day + DAY
