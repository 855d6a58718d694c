"""A door that follows events, to compare with the door check."""

import csv
import io
from contextlib import suppress

from dayroll import NotFound
from examples import door_subscriber


def export(app, tenant="gym"):
    app.rosters.export(tenant, out := io.StringIO())
    return out.getvalue()


class Doors:
    """Starts from an export of each workspace, as a subscriber does."""

    def __init__(self, box, tenants):
        self.door, self.box, self._heard = {}, box, 0
        for tenant in tenants:
            self.start_from(tenant, export(box.app, tenant))

    def start_from(self, tenant, text):
        door_subscriber.start_from_export(self.door, tenant, csv.DictReader(text.splitlines()))

    def follow(self, box):
        """Go on with another stack's events."""
        self._hear()
        self.box, self._heard = box, 0

    def admitted(self, tenant, people):
        """Who gets in, once it is checked that both doors say the same."""
        self._hear()
        today, app, by_check = (
            self.box.app.workspaces.get(tenant).today(self.box.now),
            self.box.app,
            set(),
        )
        for person in people:
            with suppress(NotFound):
                by_check |= (
                    {person} if app.memberships.member_standing(tenant, person).entitled else set()
                )
        theirs = {key: held for key, held in self.door.items() if key[0] == tenant}
        assert {p for p in people if door_subscriber.admits(theirs, tenant, p, today)} == by_check
        return by_check

    def _hear(self):
        events = self.box.events()
        for event in reversed(events[self._heard :]):
            door_subscriber.apply(self.door, event)
        self._heard = len(events)
