"""What sweeps will do, worked out with the sweep's own rules and written nowhere."""

from dataclasses import dataclass
from datetime import date

from dayroll.aws.clients import Aws
from dayroll.clock import DAY
from dayroll.errors import InvalidInput
from dayroll.memberships.refresh import Refreshed, refresh
from dayroll.memberships.standing import Status
from dayroll.memberships.sweep import Sweep, Totals
from dayroll.workspaces.service import Workspaces

MAX_NIGHTS = 366


@dataclass(frozen=True)
class Expected:
    business_date: date
    membership_id: str
    member_id: str
    previous_status: Status | None
    status: Status
    events: list[str]


@dataclass(frozen=True)
class Preview:
    business_date: date
    totals: Totals
    changes: list[Expected]


class Forecasts:
    def __init__(self, aws: Aws, workspaces: Workspaces, sweep: Sweep) -> None:
        self._clock, self._workspaces, self._sweep = aws.clock, workspaces, sweep

    def sweep_now(self, tenant_id: str, *, everything: bool = False) -> Preview:
        """A dry run of a sweep at this moment."""
        workspace = self._workspaces.get(tenant_id)
        today = workspace.today(self._clock.now())
        totals, changes = Totals(self._sweep.choose(workspace, today, everything)), []
        for membership in self._sweep.selected(tenant_id, totals.selection, today):
            totals.examined += 1
            if refreshed := refresh(workspace, membership, today):
                totals.count(refreshed)
                changes += _expected(refreshed)
        return Preview(today, totals, changes)

    def nights(self, tenant_id: str, nights: int = 14) -> list[Expected]:
        """Changes of status and events over the coming nights, if no one renews."""
        if not 1 <= nights <= MAX_NIGHTS:
            raise InvalidInput(f"nights must be from 1 to {MAX_NIGHTS}")
        workspace = self._workspaces.get(tenant_id)
        today = workspace.today(self._clock.now())
        last, changes = today + nights * DAY, []
        for membership in self._sweep.selected(
            tenant_id, self._sweep.choose(workspace, today), last
        ):
            day: date | None = today + DAY
            while day and day <= last:
                if refreshed := refresh(workspace, membership, day):
                    membership = refreshed.membership
                    changes += _expected(refreshed)
                day = membership.cache.next_change and max(membership.cache.next_change, day + DAY)
        return sorted(changes, key=lambda change: (change.business_date, change.membership_id))


def _expected(refreshed: Refreshed) -> list[Expected]:
    m, events = refreshed.membership, [event["type"] for event in refreshed.events]
    who = (m.membership_id, m.facts.member_id)
    change = Expected(m.cache.as_of, *who, refreshed.previous_status, m.cache.status, events)
    return [change] if events else []
