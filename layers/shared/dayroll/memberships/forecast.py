"""What sweeps will do, worked out with the sweep's own rules. Nothing here writes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from dayroll.backend import Backend
from dayroll.clock import DAY
from dayroll.errors import InvalidInput
from dayroll.memberships import store
from dayroll.memberships.cache import Refreshed, refresh_cache
from dayroll.memberships.membership import Membership
from dayroll.memberships.standing import Status
from dayroll.memberships.sweep.select import Selection, choose_selection, select_holdings
from dayroll.memberships.sweep.totals import SweepTotals, add_to_totals

MAX_NIGHTS = 366


@dataclass(frozen=True)
class ExpectedChange:
    """The events that one date's sweep will publish for one membership."""

    business_date: date
    membership_id: str
    member_id: str
    previous_status: Status | None
    status: Status
    events: list[str]


@dataclass(frozen=True)
class SweepPreview:
    """What a sweep would record and publish if it ran now."""

    business_date: date
    totals: SweepTotals
    changes: list[ExpectedChange]


class Forecasts:
    """Predicts sweeps, as `app.forecasts`."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, store.MembershipStore(backend)

    def sweep_now(self, tenant_id: str, *, select_all: bool = False) -> SweepPreview:
        """Make a dry run of a sweep at this moment."""
        workspace = self._store.workspace(tenant_id)
        today = workspace.today(self._backend.clock.now())
        totals = SweepTotals(choose_selection(self._backend, workspace, today, select_all))
        changes = []
        for membership in self._selected(tenant_id, totals.selection, today):
            totals.examined += 1
            if refreshed := refresh_cache(workspace, membership, membership.facts, today):
                add_to_totals(totals, refreshed)
                changes += _expected(membership, refreshed)
        return SweepPreview(today, totals, changes)

    def nights(self, tenant_id: str, nights: int = 14) -> list[ExpectedChange]:
        """List the changes of the coming nights, if no one renews."""
        if not 1 <= nights <= MAX_NIGHTS:
            raise InvalidInput(f"nights must be from 1 to {MAX_NIGHTS}")
        workspace = self._store.workspace(tenant_id)
        today = workspace.today(self._backend.clock.now())
        selection = choose_selection(self._backend, workspace, today)
        last, changes = today + nights * DAY, []
        for membership in self._selected(tenant_id, selection, last):
            day: date | None = today + DAY
            while day and day <= last:
                if refreshed := refresh_cache(workspace, membership, membership.facts, day):
                    membership = replace(membership, cache=refreshed.cache)
                    changes += _expected(membership, refreshed)
                day = membership.cache.next_change and max(membership.cache.next_change, day + DAY)
        return sorted(changes, key=lambda change: (change.business_date, change.membership_id))

    def _selected(self, tenant_id: str, selection: Selection, day: date) -> Iterator[Membership]:
        for page in select_holdings(self._backend, tenant_id, selection, day):
            yield from store.not_erased(page.items)


def _expected(membership: Membership, refreshed: Refreshed) -> list[ExpectedChange]:
    """Return one change, or none if the refresh publishes nothing."""
    cache, events = refreshed.cache, [kind.value for kind in refreshed.event_types]
    who = (membership.membership_id, membership.facts.member_id)
    change = ExpectedChange(cache.as_of, *who, refreshed.previous_status, cache.status, events)
    return [change] if events else []
