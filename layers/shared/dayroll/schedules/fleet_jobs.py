"""The jobs that were added to a whole fleet, and so go to each workspace that joins it later."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from dayroll.aws import rows
from dayroll.aws.queries import Query
from dayroll.aws.retries import retries
from dayroll.aws.rows import Key, RecordAttribute, Row, join_key
from dayroll.backend import Backend
from dayroll.schedules import commands
from dayroll.schedules.adding import JobSetup, check_fits_beside
from dayroll.schedules.job import JobOutline
from dayroll.schedules.schedule import Schedule
from dayroll.workspaces.workspace import Workspace

_PARTITION = "FLEET_JOBS"


@dataclass(frozen=True)
class FleetJob:
    """A job that new workspaces get: those of `company_id`, or all of them if that is None."""

    company_id: str | None
    job: JobOutline
    settings: dict[str, Any]
    revisit: tuple[int, ...] | None


class FleetJobRow(Row):
    fleet_job = RecordAttribute(FleetJob)


def _key(company_id: str | None, job: str) -> Key:
    """A job of all workspaces sorts before a company's, whose settings are then laid over it."""
    return Key(_PARTITION, join_key(job, company_id or ""))


def read_fleet_jobs(backend: Backend) -> list[FleetJob]:
    return [FleetJobRow.load(item).fleet_job for item in backend.table.query_all(Query(_PARTITION))]


def store_fleet_job(backend: Backend, company_id: str | None, setup: JobSetup) -> None:
    key = _key(company_id, setup.job.name)
    for _ in retries(backend.clock, f"storing {setup.job.name} for a fleet"):
        row = backend.table.get(FleetJobRow, key)
        old = row.fleet_job if row else FleetJob(company_id, setup.job, {}, None)
        revisit = old.revisit if setup.revisit is None else setup.revisit
        new = replace(
            old, job=setup.job, settings=setup.settings_over(old.settings), revisit=revisit
        )
        put = rows.put_if_version(
            FleetJobRow(*key, format=2, fleet_job=new), row.version if row else None
        )
        if backend.table.commit([put]).ok:
            break


def delete_fleet_job(backend: Backend, company_id: str | None, job: str) -> bool:
    """Returns whether there was one."""
    key = _key(company_id, job)
    return bool(backend.table.get_item(key)) and backend.table.commit([rows.delete(key)]).ok


def schedules_on_joining(
    workspace: Workspace, has: Sequence[Schedule], fleet_jobs: Sequence[FleetJob], now: datetime
) -> list[Schedule]:
    """Make a schedule for each of these jobs that the workspace lacks."""
    added: dict[str, Schedule] = {}
    for one in fleet_jobs:
        if all(schedule.job != one.job.name for schedule in has):
            schedule = added.pop(one.job.name, None) or commands.create(workspace, one.job, now)
            check_fits_beside(one.job, [*has, *added.values()])
            added[one.job.name] = JobSetup(one.job, one.settings, one.revisit).applied_to(
                schedule, now
            )
    return list(added.values())
