"""The schedules that Dayroll keeps up by itself: each workspace's sweep, and the system's own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from dayroll.aws.parallel import parallel_map
from dayroll.aws.retries import retries
from dayroll.aws.rows import Write
from dayroll.backend import Backend
from dayroll.clock import DAY
from dayroll.ids import SYSTEM_TENANT
from dayroll.schedules import commands, machine, store
from dayroll.schedules.job import Job
from dayroll.schedules.machine import Transition
from dayroll.schedules.schedule import Schedule
from dayroll.workspaces import store as workspace_store
from dayroll.workspaces.service import WorkspaceEdit
from dayroll.workspaces.workspace import (
    WRITE_IN_FLIGHT,
    Workspace,
    needs_announcing,
    with_time_of_change,
)


def ensure_system_schedule(backend: Backend, job: Job) -> None:
    """Schedule a job for the system tenant, in UTC. A refused write means that another tick did."""
    if store.ScheduleStore(backend).find(SYSTEM_TENANT, job.name) is None:
        system = Workspace(SYSTEM_TENANT, SYSTEM_TENANT, "UTC", 0)
        schedule = commands.create(system, job, backend.clock.now())
        backend.table.commit(store.writes(Transition(schedule), None))


def writes_for_workspace_change(
    backend: Backend, sweep: Job, old: Workspace | None, new: Workspace
) -> list[Write]:
    """Schedule a new workspace's sweep, or copy a changed one's settings to all its schedules."""
    if old is None:
        return store.writes(Transition(commands.create(new, sweep, backend.clock.now())), None)
    return _sync_schedules(backend, old, new)


def update_workspace(
    backend: Backend,
    tenant_id: str,
    edit: Callable[[Workspace], Workspace],
    extra_writes: Sequence[Write] = (),
) -> Workspace:
    """Change what is not a setting, such as an amnesty. An idle `edit` writes nothing at all."""
    for _ in retries(backend.clock, f"changing workspace {tenant_id}"):
        old, version = workspace_store.read(backend.table, tenant_id)
        new = with_time_of_change(old, edit(old), backend.clock.now())
        if new == old:
            break
        writes = [workspace_store.put_if_version(new, version), *_sync_schedules(backend, old, new)]
        if backend.table.commit([*writes, *extra_writes]).ok:
            break
    return new


def update_workspaces(
    backend: Backend, tenant_ids: str | Iterable[str], edit: WorkspaceEdit
) -> list[Workspace]:
    """Apply one edit to many workspaces. It is tried on all before any is written."""
    wanted = [tenant_ids] if isinstance(tenant_ids, str) else list(dict.fromkeys(tenant_ids))
    items = backend.table.get_many(map(workspace_store.key, wanted))

    def edit_now(workspace: Workspace) -> Workspace:
        return edit(workspace, backend.clock.now())

    for tenant_id in wanted:
        edit_now(workspace_store.pick_from(tenant_id, items).value)
    update = partial(update_workspace, backend, edit=edit_now)
    return parallel_map(update, wanted, backend.aws.workers)


def _sync_schedules(backend: Backend, old: Workspace, new: Workspace) -> list[Write]:
    now, writes = backend.clock.now(), []
    for schedule, version in store.ScheduleStore(backend).of_tenant(new.tenant_id):
        schedule = commands.sync_workspace(schedule, new, now)
        if schedule.is_sweep and needs_announcing(old, new):
            schedule = commands.add_follow_ups(schedule, now, _sweep_times(schedule, now)).schedule
            # The door check obeys the change at once, so a pause must not keep it from subscribers.
            schedule = replace(schedule, urgent_through=now + WRITE_IN_FLIGHT)
            schedule = machine.set_wake_time(schedule, now)
        writes += store.writes(Transition(schedule), version)
    return writes


def _sweep_times(sweep: Schedule, now: datetime) -> list[datetime]:
    """Return when to sweep so that subscribers hear what new rules do to members' rights.

    That is now; again once writes under the old rules have landed; and, after a move west, at the
    start of each coming date that was already swept in the old zone.
    """
    today = sweep.latest_due(now)
    swept_ahead = (today + n * DAY for n in range(1, (sweep.next_date - today).days))
    return [now, now + WRITE_IN_FLIGHT, *map(sweep.due_at, swept_ahead)]
