"""A workspace's events, by its own dates."""

from datetime import date

from dayroll.aws.parallel import chunks
from dayroll.clock import DAY, first_instant, open_range
from dayroll.outbox.entries import Event
from dayroll.outbox.service import Outbox
from dayroll.paging import MAX_PAGE, Page, every
from dayroll.workspaces.service import Workspaces


class EventLog:
    """The events that each workspace has recorded, as `app.events`."""

    def __init__(self, workspaces: Workspaces, outbox: Outbox) -> None:
        self._workspaces, self._outbox = workspaces, outbox

    def page(
        self,
        tenant_id: str,
        first: date | None = None,
        last: date | None = None,
        *,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[Event]:
        """List the events recorded on these dates, newest first."""
        first, last = open_range(first, last)
        zone = self._workspaces.get(tenant_id).timezone
        since, before = first_instant(zone, first), first_instant(zone, last + DAY)
        return self._outbox.events(tenant_id, since, before, cursor, limit)

    def republish(self, tenant_id: str, first: date, last: date) -> int:
        """Send the events of these dates to the bus again. Returns how many there were."""
        found = every(
            lambda cursor: self.page(tenant_id, first, last, cursor=cursor, limit=MAX_PAGE)
        )
        return sum(self._outbox.republish(events) for events in chunks(found, MAX_PAGE))
