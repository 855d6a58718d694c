"""A workspace, and what makes its settings valid."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from dayroll.clock import check_zone, date_at
from dayroll.errors import Conflict, InvalidInput
from dayroll.ids import check_id, check_name

MAX_DAYS = 3660
MAX_REMINDERS = 10
# A membership write may commit this long after it read the workspace and the clock.
WRITE_IN_FLIGHT = timedelta(minutes=1)


@dataclass(frozen=True)
class Workspace:
    """A tenant's settings. `rules_changed_at` is when a setting that sweeps apply last changed."""

    tenant_id: str
    company_id: str
    timezone: str
    grace_days: int
    reminder_days: tuple[int, ...] = ()
    closed: bool = False
    rules_changed_at: datetime | None = None
    changed_by: str | None = None

    def today(self, now: datetime) -> date:
        """Return the business date at an instant, in this workspace's zone."""
        return date_at(self.timezone, now)

    def require_open(self) -> None:
        """Raise Conflict if the workspace is closed."""
        if self.closed:
            raise Conflict(f"workspace {self.tenant_id!r} is closed; reopen it first")


def changes_rights(old: Workspace, new: Workspace) -> bool:
    """Whether a change of settings can alter who has rights at this moment."""
    return (old.grace_days, old.timezone) != (new.grace_days, new.timezone)


def check_days(what: str, days: int) -> int:
    if type(days) is not int or not 0 <= days <= MAX_DAYS:
        raise InvalidInput(f"{what} must be a whole number from 0 to {MAX_DAYS}, not {days!r:.40}")
    return days


@dataclass(frozen=True)
class WorkspaceSettings:
    """The settings that a workspace should have. A None keeps the present value."""

    tenant_id: str
    timezone: str | None = None
    grace_days: int | None = None
    company_id: str | None = None
    reminder_days: Iterable[int] | None = None
    closed: bool | None = None

    def applied_to(self, old: Workspace | None, now: datetime) -> Workspace:
        """Return the workspace with these settings. Raises InvalidInput for a bad one."""
        new = old or self._new_workspace()
        if self.timezone is not None:
            new = replace(new, timezone=check_zone(self.timezone))
        if self.grace_days is not None:
            new = replace(new, grace_days=check_days("grace_days", self.grace_days))
        if self.company_id is not None:
            new = replace(new, company_id=check_id("company_id", self.company_id))
        if self.reminder_days is not None:
            days = sorted({check_days("reminder_days", day) for day in self.reminder_days})
            if len(days) > MAX_REMINDERS:
                raise InvalidInput(f"a workspace has at most {MAX_REMINDERS} reminder days")
            new = replace(new, reminder_days=tuple(days))
        if self.closed is not None:
            new = replace(new, closed=self.closed)
        if old and (changes_rights(old, new) or old.reminder_days != new.reminder_days):
            new = replace(new, rules_changed_at=now)
        return new

    def _new_workspace(self) -> Workspace:
        check_name("tenant_id", self.tenant_id)
        if self.timezone is None or self.grace_days is None:
            raise InvalidInput(
                f"new workspace {self.tenant_id!r} needs a timezone and grace_days "
                "(0 locks out members whose payment lands after midnight)"
            )
        return Workspace(self.tenant_id, self.tenant_id, self.timezone, self.grace_days)
