from dayroll.api.grants import Role
from dayroll.api.routing import WORKSPACE, actor, app, route
from dayroll.api.schemas import (
    BackfillIn,
    Counted,
    DateIn,
    Day,
    Id,
    Limit,
    PauseIn,
    RerunIn,
    SweepIn,
)
from dayroll.aws.queries import Page
from dayroll.memberships import sweep
from dayroll.schedules.overview import Health
from dayroll.schedules.schedule import Occurrence

SCHEDULE = f"{WORKSPACE}/schedules/<job>"


@route("GET", "/schedules", Role.OPERATOR)
def list_every_schedule(cursor: str | None = None, limit: Limit = 100) -> Page[Health]:
    """List every workspace's schedules with their recent nights"""
    return app().schedules.overview(cursor, limit)


@route("POST", "/schedules/resume", Role.OPERATOR)
def resume_every_schedule() -> Counted:
    """Resume every schedule that paused itself"""
    return Counted(len(app().schedules.resume_all()))


@route("POST", f"{WORKSPACE}/sweeps", Role.STAFF, status=202)
def sweep_now(tenant_id: Id, body: SweepIn | None = None) -> Occurrence:
    """Sweep now"""
    options = sweep.run_options(everything=bool(body and body.all))
    return app().schedules.run_now(tenant_id, sweep.JOB, options=options, actor=actor())


@route("GET", f"{WORKSPACE}/schedules", Role.READER)
def list_schedules(tenant_id: Id) -> list[Health]:
    """List a workspace's schedules"""
    return app().schedules.of(tenant_id)


@route("GET", SCHEDULE, Role.READER)
def get_schedule(tenant_id: Id, job: Id) -> Health:
    """Read a schedule"""
    return app().schedules.get(tenant_id, job)


@route("GET", f"{SCHEDULE}/occurrences", Role.READER)
def list_occurrences(
    tenant_id: Id,
    job: Id,
    first: Day | None = None,
    last: Day | None = None,
    cursor: str | None = None,
    limit: Limit = 100,
) -> Page[Occurrence]:
    """List unfinished occurrences, then finished ones from the newest date back"""
    return app().schedules.occurrences(tenant_id, job, first, last, cursor=cursor, limit=limit)


@route("DELETE", f"{SCHEDULE}/occurrences/<run_id>", Role.OPERATOR)
def cancel_request(tenant_id: Id, job: Id, run_id: Id) -> Health:
    """Cancel an unfinished manual run, rerun or backfill"""
    return app().schedules.cancel(tenant_id, job, run_id)


@route("POST", f"{SCHEDULE}/pause", Role.OPERATOR)
def pause(tenant_id: Id, job: Id, body: PauseIn | None = None) -> Health:
    """Pause"""
    return app().schedules.pause(tenant_id, job, reason=(body or PauseIn()).reason, actor=actor())


@route("POST", f"{SCHEDULE}/resume", Role.OPERATOR)
def resume(tenant_id: Id, job: Id) -> Health:
    """Resume, and catch up"""
    return app().schedules.resume(tenant_id, job)


@route("POST", f"{SCHEDULE}/skip", Role.OPERATOR)
def skip(tenant_id: Id, job: Id, body: DateIn) -> Health:
    """Skip the date that blocks the rest"""
    return app().schedules.skip(tenant_id, job, body.business_date)


@route("POST", f"{SCHEDULE}/reruns", Role.OPERATOR, status=202)
def rerun(tenant_id: Id, job: Id, body: RerunIn) -> Occurrence:
    """Run a date again"""
    how = body.model_dump(exclude={"business_date"})
    return app().schedules.rerun(tenant_id, job, body.business_date, **how, actor=actor())


@route("POST", f"{SCHEDULE}/backfills", Role.OPERATOR, status=202)
def backfill(tenant_id: Id, job: Id, body: BackfillIn) -> Occurrence:
    """Run a range of dates"""
    return app().schedules.backfill(tenant_id, job, **body.model_dump(), actor=actor())
