"""The schedules that Dayroll keeps up by itself: each workspace's sweep, and the system's own."""

from datetime import datetime

from dayroll.aws.rows import Write
from dayroll.backend import Backend
from dayroll.clock import DAY
from dayroll.ids import SYSTEM_TENANT
from dayroll.schedules import commands, store
from dayroll.schedules.job import Job
from dayroll.schedules.machine import Transition
from dayroll.schedules.schedule import Schedule
from dayroll.workspaces.workspace import WRITE_IN_FLIGHT, Workspace, changes_rights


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
    now = backend.clock.now()
    if old is None:
        return store.writes(Transition(commands.create(new, sweep, now)), None)
    writes = []
    for schedule, version in store.ScheduleStore(backend).of_tenant(new.tenant_id):
        schedule = commands.sync_workspace(schedule, new, now)
        if schedule.job == sweep.name and changes_rights(old, new):
            schedule = commands.add_follow_ups(schedule, now, _sweep_times(schedule, now)).schedule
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
