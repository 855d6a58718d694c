"""Reading and rewriting stored journal entries. Nothing here sends an event."""

import logging
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial

from dayroll.aws.rows import Item
from dayroll.aws.table import Table
from dayroll.outbox import store
from dayroll.outbox.entries import Event, JournalEntry
from dayroll.paging import Page, check_limit, every

log = logging.getLogger("dayroll")


class Journal:
    """The methods of `backend.outbox` that use only the table."""

    def __init__(self, table: Table) -> None:
        self._store = store.JournalStore(table)

    def journal(
        self, tenant_id: str, subject: str, cursor: str | None, limit: int
    ) -> Page[JournalEntry]:
        """List a subject's entries, newest first."""
        page = self._store.of_subject(tenant_id, subject, cursor, check_limit(limit))
        return page.map(store.load)

    def whole_journal(self, tenant_id: str, subject: str) -> Iterator[JournalEntry]:
        """Yield a subject's readable entries, newest first, reading a few at a time."""
        read = partial(self.journal, tenant_id, subject, limit=50)
        return every(read, on_unreadable=log.warning)

    def entries_at(
        self, tenant_id: str, positions: Mapping[str, range]
    ) -> dict[str, list[JournalEntry]]:
        """Read many subjects' entries, oldest first, 100 to a request."""
        found: dict[str, list[JournalEntry]] = {subject: [] for subject in positions}
        for entry in self._store.at_positions(tenant_id, positions):
            found[entry.subject].append(entry)
        return found

    def last_position(self, tenant_id: str, subject: str) -> int:
        """Return the position of a subject's newest entry, readable or not; 0 if there is none."""
        newest = every(lambda cursor: self._store.of_subject(tenant_id, subject, cursor, 1))
        return next(map(store.position_of, newest), 0)

    def events(
        self,
        tenant_id: str,
        since: datetime,
        before: datetime,
        cursor: str | None = None,
        limit: int = 100,
    ) -> Page[Event]:
        """List a tenant's events, newest first. `limit` counts entries, which can hold two."""
        page = self._store.with_events_between(tenant_id, since, before, cursor, check_limit(limit))
        events = [event for entry in page.items for event in reversed(entry.events)]
        return Page(events, page.cursor, page.unreadable)

    def rewrite_journal(
        self, tenant_id: str, subject: str, rewrite: Callable[[JournalEntry], JournalEntry]
    ) -> bool:
        """Alter a subject's readable entries in place. An unpublished one stays unpublished.

        Returns False if one changed meanwhile, and the call must be repeated.
        """

        def read(cursor: str | None) -> Page[tuple[Item, JournalEntry]]:
            page = self._store.of_subject(tenant_id, subject, cursor, None)
            return page.map(lambda item: (item, store.load(item)))

        stored = every(read, on_unreadable=log.warning)
        return self._store.replace_if_unchanged(
            (item, new) for item, entry in stored if (new := rewrite(entry)) != entry
        )
