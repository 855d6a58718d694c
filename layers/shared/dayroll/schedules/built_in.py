"""The schedules that Dayroll keeps up by itself: each workspace's sweep, and the system's own."""

from dayroll.aws.rows import Write
from dayroll.backend import Backend
from dayroll.ids import SYSTEM_TENANT
from dayroll.schedules import commands, store
from dayroll.schedules.job import Job
from dayroll.schedules.machine import Transition
from dayroll.workspaces.workspace import Workspace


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
    return [
        write
        for schedule, version in store.ScheduleStore(backend).of_tenant(new.tenant_id)
        for write in store.writes(Transition(commands.sync_workspace(schedule, new, now)), version)
    ]
