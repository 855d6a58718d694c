"""When a job's business dates fall due."""

from dataclasses import dataclass
from datetime import date, datetime, time
from enum import StrEnum

from dayroll.clock import DAY, date_at, first_instant, is_skipped


class CatchUp(StrEnum):
    """Which missed dates a job runs: only the latest, or each of them."""

    LATEST = "latest"
    EACH = "each"


@dataclass(frozen=True)
class Timing:
    """A job's dates fall due at the local time `at`, `days_behind` days later."""

    at: time
    days_behind: int
    catch_up: CatchUp

    def due_at(self, zone: str, business_date: date) -> datetime:
        """Return the instant at which a business date falls due in a zone."""
        return first_instant(zone, business_date + self.days_behind * DAY, self.at)

    def latest_due(self, zone: str, now: datetime) -> date:
        """Return the latest business date that has fallen due in a zone."""
        day = date_at(zone, now) - self.days_behind * DAY
        while self.due_at(zone, day) > now or is_skipped(zone, day):
            day -= DAY
        return day


def day_after(zone: str, day: date) -> date:
    """Return the next date, passing over one that the zone's calendar skipped."""
    return day + 2 * DAY if is_skipped(zone, day + DAY) else day + DAY
