"""Adding, changing, closing and listing workspaces."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal, NamedTuple

from dayroll.aws.parallel import parallel_map
from dayroll.aws.retries import retries
from dayroll.aws.rows import Versioned, Write
from dayroll.aws.throttling import WriteRate
from dayroll.backend import Backend
from dayroll.errors import Conflict, InvalidInput
from dayroll.ids import SYSTEM_TENANT
from dayroll.paging import Page, check_limit
from dayroll.workspaces import store
from dayroll.workspaces.workspace import Workspace, WorkspaceSettings

# Given a workspace before and after a change, this gives the writes that must commit with it.
ExtraWrites = Callable[[Workspace | None, Workspace], list[Write]]


@dataclass(frozen=True)
class AppliedSettings:
    """What `Workspaces.apply` did to one workspace."""

    workspace: Workspace
    outcome: Literal["added", "changed", "unchanged"]


class _Change(NamedTuple):
    settings: WorkspaceSettings
    old: Versioned[Workspace | None]
    new: Workspace


class Workspaces:
    """Tenants and their settings, as `app.workspaces`."""

    def __init__(self, backend: Backend, extra_writes: ExtraWrites) -> None:
        self._backend, self._table, self._extra_writes = backend, backend.table, extra_writes

    def get(self, tenant_id: str) -> Workspace:
        """Read a workspace, or raise NotFound."""
        return store.read(self._table, tenant_id).value

    def require(self, tenant_id: str) -> None:
        """Raise NotFound unless the tenant is a workspace or Dayroll's own `_system`."""
        if tenant_id != SYSTEM_TENANT:
            self.get(tenant_id)

    def page(self, cursor: str | None = None, limit: int = 100) -> Page[Workspace]:
        """List workspaces by id."""
        found = self._table.query_then_get(store.ALL_WORKSPACES, cursor, check_limit(limit))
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
        settings = WorkspaceSettings(
            tenant_id, timezone, grace_days, company_id, tuple(reminder_days)
        )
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
        """Change the settings that are given."""
        self.get(tenant_id)
        reminders = None if reminder_days is None else tuple(reminder_days)
        settings = WorkspaceSettings(tenant_id, timezone, grace_days, company_id, reminders, closed)
        return self.apply([settings], actor=actor)[0].workspace

    def close(self, tenant_id: str, *, actor: str | None = None) -> Workspace:
        """Stop a workspace's schedules and writes. Nothing is deleted or published."""
        return self.change(tenant_id, closed=True, actor=actor)

    def reopen(self, tenant_id: str, *, actor: str | None = None) -> Workspace:
        """Undo `close`. The workspace's schedules catch up."""
        return self.change(tenant_id, closed=False, actor=actor)

    def apply(
        self,
        wanted: Sequence[WorkspaceSettings],
        *,
        actor: str | None = None,
        dry_run: bool = False,
        may_change: bool = True,
    ) -> list[AppliedSettings]:
        """Create or change many workspaces. All are checked before any is written."""
        if twice := [t for t, n in Counter(s.tenant_id for s in wanted).items() if n > 1]:
            raise InvalidInput(f"workspace {twice[0]!r} is given more than once")
        results: dict[str, AppliedSettings] = {}
        todo = wanted
        for _ in retries(self._backend.clock, "saving workspaces"):
            changes = []
            for settings, old in zip(todo, self._read(todo), strict=True):
                new = settings.applied_to(old.value, self._backend.clock.now())
                if new == old.value:
                    results[new.tenant_id] = AppliedSettings(new, "unchanged")
                    continue
                if old.value and not may_change:
                    raise Conflict(f"workspace {new.tenant_id!r} exists with other settings")
                new = replace(new, changed_by=actor)
                results[new.tenant_id] = AppliedSettings(new, "changed" if old.value else "added")
                changes.append(_Change(settings, old, new))
            if dry_run or not (todo := self._commit(changes)):
                break
        return [results[settings.tenant_id] for settings in wanted]

    def _read(self, wanted: Sequence[WorkspaceSettings]) -> list[Versioned[Workspace | None]]:
        keys = [store.key(settings.tenant_id) for settings in wanted]
        items = self._table.get_many(keys)
        return [store.load(items[key]) if key in items else Versioned(None, None) for key in keys]

    def _commit(self, changes: list[_Change]) -> list[WorkspaceSettings]:
        """Return the settings of the changes that lost a race and must be tried again."""

        def writes(change: _Change) -> list[Write]:
            put = store.put_if_version(change.new, change.old.version)
            return [put, *self._extra_writes(change.old.value, change.new)]

        groups = parallel_map(writes, changes, self._backend.aws.workers)
        rate = WriteRate(self._backend.clock, patience=timedelta(minutes=2))
        written = self._table.commit_each(groups, rate)
        return [change.settings for change, ok in zip(changes, written, strict=True) if not ok]
