"""Adding, changing, closing and listing workspaces."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dayroll.aws.queries import Page, check_limit
from dayroll.aws.rows import Versioned, Write
from dayroll.aws.table import Table
from dayroll.errors import Conflict, InvalidInput
from dayroll.ids import SYSTEM_TENANT
from dayroll.workspaces import store
from dayroll.workspaces.workspace import Settings, Workspace

Followers = Callable[[Workspace | None, Workspace], list[Write]]


@dataclass(frozen=True)
class Applied:
    workspace: Workspace
    outcome: Literal["added", "changed", "unchanged"]


class Workspaces:
    def __init__(self, table: Table, followers: Followers) -> None:
        """`followers` gives the writes that must commit with a change from old to new."""
        self._table, self._followers = table, followers

    def get(self, tenant_id: str) -> Workspace:
        return store.read(self._table, tenant_id).value

    def require(self, tenant_id: str) -> None:
        """Tell a mistyped tenant from one with nothing to show."""
        if tenant_id != SYSTEM_TENANT:
            self.get(tenant_id)

    def page(self, cursor: str | None = None, limit: int = 100) -> Page[Workspace]:
        found = self._table.follow(store.EVERY, cursor, check_limit(limit))
        return found.map(lambda item: store.load(item).value)

    def add(
        self,
        tenant_id: str,
        *,
        timezone: str,
        grace_days: int,
        company_id: str | None = None,
        reminder_days: Iterable[int] = (),
        actor: str | None = None,
    ) -> Workspace:
        """Create a workspace and schedule its sweep. Adding the same one again changes nothing."""
        settings = Settings(tenant_id, timezone, grace_days, company_id, tuple(reminder_days))
        return self.apply([settings], actor=actor, may_change=False)[0].workspace

    def change(
        self,
        tenant_id: str,
        *,
        timezone: str | None = None,
        grace_days: int | None = None,
        company_id: str | None = None,
        reminder_days: Iterable[int] | None = None,
        closed: bool | None = None,
        actor: str | None = None,
    ) -> Workspace:
        self.get(tenant_id)
        reminders = None if reminder_days is None else tuple(reminder_days)
        settings = Settings(tenant_id, timezone, grace_days, company_id, reminders, closed)
        return self.apply([settings], actor=actor)[0].workspace

    def close(self, tenant_id: str, *, actor: str | None = None) -> Workspace:
        return self.change(tenant_id, closed=True, actor=actor)

    def reopen(self, tenant_id: str, *, actor: str | None = None) -> Workspace:
        return self.change(tenant_id, closed=False, actor=actor)

    def apply(
        self,
        wanted: Sequence[Settings],
        *,
        actor: str | None = None,
        dry_run: bool = False,
        may_change: bool = True,
    ) -> list[Applied]:
        """Create or change many. All are checked before any is written."""
        if twice := [t for t, n in Counter(s.tenant_id for s in wanted).items() if n > 1]:
            raise InvalidInput(f"workspace {twice[0]!r} is given more than once")
        results: dict[str, Applied] = {}
        todo = wanted
        backoff = self._table.aws.backoff("saving workspaces")
        while True:
            changes = []
            for settings, old in zip(todo, self._read(todo), strict=True):
                new = settings.applied_to(old.value, self._table.aws.clock.now())
                if new == old.value:
                    results[new.tenant_id] = Applied(new, "unchanged")
                    continue
                if old.value and not may_change:
                    raise Conflict(f"workspace {new.tenant_id!r} exists with other settings")
                new = replace(new, changed_by=actor)
                results[new.tenant_id] = Applied(new, "changed" if old.value else "added")
                changes.append((settings, old, new))
            made = [True] * len(changes) if dry_run else self._save([c[1:] for c in changes])
            if not (todo := [c[0] for c, ok in zip(changes, made, strict=True) if not ok]):
                return [results[settings.tenant_id] for settings in wanted]
            backoff.wait()

    def _read(self, wanted: Sequence[Settings]) -> list[Versioned[Workspace | None]]:
        keys = [store.key(settings.tenant_id) for settings in wanted]
        items = self._table.get_many(keys)
        return [store.load(items[key]) if key in items else Versioned(None, None) for key in keys]

    def _save(self, changes: list[tuple[Versioned[Workspace | None], Workspace]]) -> list[bool]:
        def unit(change: tuple[Versioned[Workspace | None], Workspace]) -> list[Write]:
            old, new = change
            return [store.swap(new, old.version), *self._followers(old.value, new)]

        return self._table.commit_each(self._table.aws.each(unit, changes))
