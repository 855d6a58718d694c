"""The `schedules` commands."""

import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from dayroll.cli import output
from dayroll.cli.arguments import (
    Day,
    First,
    Last,
    Limit,
    OptionalFirst,
    OptionalLast,
    Tenant,
    Wait,
    load_jobs,
    parse_pairs,
    read_up_to,
)
from dayroll.cli.exit_status import TROUBLE
from dayroll.cli.session import Session, actor, command, group
from dayroll.errors import InvalidInput, Unavailable
from dayroll.paging import every
from dayroll.schedules.health import LATE_AFTER, ScheduleHealth
from dayroll.schedules.schedule import SWEEP_JOB, Occurrence, OccurrenceStatus
from dayroll.schedules.service import PAUSE_REASON

commands = group("Add, pause, resume, rerun and backfill scheduled jobs.")

JobName = Annotated[str, typer.Argument(metavar="JOB", help="The job's name.")]
OnlyJob = Annotated[
    str | None,
    typer.Argument(metavar="[JOB]", help="The job's name, if the workspace has several."),
]
OnlyMissing = Annotated[
    bool, typer.Option("--only-missing", help="Leave stages that are current and not stale.")
]
Values = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="For the job; JSON or text.")
]

_OCCURRENCE = "business_date run_id kind status failures ended_at result error"


def print_schedules(found: list[ScheduleHealth]) -> None:
    def row(s: ScheduleHealth) -> tuple[object, ...]:
        night = (s.nights[-1].business_date, s.nights[-1].state) if s.nights else (None, "not due")
        notes = ["closed" * s.closed, f"paused: {s.paused.reason}" if s.paused else "", s.error]
        if s.braked_through:
            what = f"braked, or locked out after an amnesty, through {s.braked_through}"
            notes.append(f"{what}: see `dayroll amnesty list {s.tenant_id}`")
        if s.resyncing_since:
            notes.append(f"resyncing since {output.cell(s.resyncing_since)}")
        notes += [
            f"{run.kind} of {run.business_date}: {run.error}" for run in s.requests if run.error
        ]
        return (s.tenant_id, s.job, *night, s.next_run_at, "; ".join(filter(None, notes)))

    output.print_table(
        ["workspace", "job", "last night", "state", "next run", "note"], map(row, found)
    )


def report_request(cli: Session, tenant: str, job: str, run: Occurrence, wait: bool) -> None:
    """Report a request, or wait until it is finished or has failed once."""
    if not wait:
        return cli.say(run, f"Queued {job} for {run.business_date} as run {run.run_id}.")
    schedules, seen, since = cli.app.schedules, None, time.monotonic()
    while waiting := [r for r in schedules.get(tenant, job).requests if r.run_id == run.run_id]:
        if waiting[0].error:
            output.remark(f"Run {run.run_id} failed. It will be retried unless it is cancelled.")
            break
        if waiting != seen:
            seen, since = waiting, time.monotonic()
        elif time.monotonic() - since > 4 * LATE_AFTER.total_seconds():
            raise Unavailable(f"run {run.run_id} has not moved for an hour; see `dayroll status`")
        time.sleep(min(2, 0.2 + (time.monotonic() - since) / 10))
    found = every(
        lambda cursor: schedules.occurrences(tenant, job, run.business_date, cursor=cursor)
    )
    runs = [
        r for r in found if r.run_id == run.run_id and r.status is not OccurrenceStatus.SUPERSEDED
    ]
    cli.table(runs[::-1], _OCCURRENCE)
    raise typer.Exit(0 if all(r.status is OccurrenceStatus.SUCCEEDED for r in runs) else TROUBLE)


def _values(option: str, given: list[str] | None) -> dict[str, Any]:
    values: dict[str, Any] = parse_pairs(option, given)
    for name, text in values.items():
        with suppress(ValueError):
            values[name] = json.loads(text)
    return values


def _only_job(cli: Session, tenant: str) -> str:
    found = cli.app.schedules.of_tenant(tenant)
    if len(found.items) != 1 or found.unreadable:
        names = (f"{s.job}{' (paused)' if s.paused else ''}" for s in found.items)
        raise InvalidInput(f"{tenant} has several jobs; name one of {', '.join(names)}")
    return found.items[0].job


def _show(cli: Session, schedule: ScheduleHealth) -> None:
    cli.show(schedule, lambda: print_schedules([schedule]))


@command(commands, "add", "schedules add gym-1 functions/consumer/visits.py --setting site=4")
def add(
    cli: Session,
    tenant: Tenant,
    file: Annotated[Path, typer.Argument(help="The Python file that defines the job.")],
    job: Annotated[str | None, typer.Option(help="Which job, if the file has several.")] = None,
    setting: Values = None,
) -> None:
    """Schedule a job for a workspace, or update its timing and the settings that are given.

    A setting of null is deleted.
    """
    jobs = load_jobs(file)
    if len(chosen := [found for found in jobs if job in (None, found.name)]) != 1:
        raise InvalidInput(f"choose one of {', '.join(found.name for found in jobs)} with --job")
    settings = _values("--setting", setting) if setting else None
    _show(cli, cli.app.schedules.add(tenant, chosen[0], settings=settings))


@command(commands, "remove", "schedules remove gym-1 visits")
def remove(cli: Session, tenant: Tenant, job: JobName) -> None:
    """Stop a job for good, and say what it still owed. Its batches and history stay."""
    removed = cli.app.schedules.remove(tenant, job)
    lines = [f"Removed {job} from {tenant}."]
    if job == SWEEP_JOB:
        lines = [f"Replaced the damaged schedule of the sweep of {tenant}."]
    if removed.first_owed:
        lines.append(f"It owed {removed.first_owed} to {removed.last_owed}, which will not run.")
    for request in removed.cancelled_requests:
        through = request.request and request.request.through
        dates = f"{request.business_date}{f' to {through}' if through else ''}"
        lines.append(f"Cancelled its {request.kind} of {dates}.")
    cli.say({"removed": job, **vars(removed)}, "\n".join(lines))


@command(commands, "list", "schedules list gym-1")
def list_(cli: Session, tenant: Tenant) -> None:
    """List a workspace's schedules."""
    found = cli.app.schedules.of_tenant(tenant)
    output.remark_each(found.unreadable)
    cli.show(found.items, lambda: print_schedules(found.items))


@command(commands, "history", "schedules history gym-1", "schedules history gym-1 visits")
def history(
    cli: Session,
    tenant: Tenant,
    job: Annotated[str, typer.Argument(help="The job's name. Default: sweep.")] = SWEEP_JOB,
    first: OptionalFirst = None,
    last: OptionalLast = None,
    limit: Limit = 30,
) -> None:
    """List occurrences: the unfinished, then the newest."""
    which = (tenant, job, first, last)
    read = cli.app.schedules.occurrences
    cli.table(
        read_up_to(lambda cursor, n: read(*which, cursor=cursor, limit=n), limit), _OCCURRENCE
    )


@command(commands, "pause", "schedules pause gym-1 sweep --reason 'billing migration'")
def pause(
    cli: Session,
    tenant: Tenant,
    job: OnlyJob = None,
    reason: Annotated[str, typer.Option(help="Shown by status.")] = PAUSE_REASON,
) -> None:
    """Pause a schedule. A run that is under way finishes."""
    job = job or _only_job(cli, tenant)
    _show(cli, cli.app.schedules.pause(tenant, job, reason=reason, actor=actor()))


@command(commands, "resume", "schedules resume gym-1 sweep", "schedules resume --all")
def resume(
    cli: Session,
    tenant: Annotated[str | None, typer.Argument(help="The workspace's tenant id.")] = None,
    job: OnlyJob = None,
    everything: Annotated[bool, typer.Option("--all", help="Each that paused itself.")] = False,
) -> None:
    """Resume a schedule, or end its wait for a retry or continuation. The next tick catches up."""
    if everything == bool(tenant):
        raise InvalidInput("name a workspace, or give --all")
    if tenant:
        found = [cli.app.schedules.resume(tenant, job or _only_job(cli, tenant))]
    else:
        found = cli.app.schedules.resume_all()
    cli.show(found, lambda: print_schedules(found))


@command(commands, "skip", "schedules skip gym-1 visits 2027-01-03")
def skip(cli: Session, tenant: Tenant, job: JobName, day: Day) -> None:
    """Skip the date that blocks the rest. A paused schedule stays paused."""
    _show(cli, cli.app.schedules.skip(tenant, job, day))


@command(commands, "run", "schedules run gym-1 visits --wait")
def run(
    cli: Session, tenant: Tenant, job: JobName, option: Values = None, wait: Wait = False
) -> None:
    """Run a job now, for its current date."""
    asked = cli.app.schedules.run_now(
        tenant, job, options=_values("--option", option), actor=actor()
    )
    report_request(cli, tenant, job, asked, wait)


@command(
    commands, "rerun", "schedules rerun gym-1 visits 2027-01-03 --from-stage visits.count --wait"
)
def rerun(
    cli: Session,
    tenant: Tenant,
    job: JobName,
    day: Day,
    from_stage: Annotated[str | None, typer.Option(help="Default: the first.")] = None,
    only: Annotated[bool, typer.Option("--only", help="Run that stage and no later one.")] = False,
    option: Values = None,
    wait: Wait = False,
) -> None:
    """Run a date again."""
    options = _values("--option", option)
    asked = cli.app.schedules.rerun(
        tenant, job, day, from_stage=from_stage, only=only, options=options, actor=actor()
    )
    report_request(cli, tenant, job, asked, wait)


@command(commands, "backfill", "schedules backfill gym-1 visits --from 2026-12-01 --to 2026-12-31")
def backfill(
    cli: Session,
    tenant: Tenant,
    job: JobName,
    first: First,
    last: Last,
    only_missing: OnlyMissing = False,
    option: Values = None,
    wait: Wait = False,
) -> None:
    """Run a range of dates, oldest first."""
    options = _values("--option", option)
    asked = cli.app.schedules.backfill(
        tenant, job, first, last, only_missing=only_missing, options=options, actor=actor()
    )
    report_request(cli, tenant, job, asked, wait)


@command(commands, "cancel", "schedules cancel gym-1 visits RUN_ID")
def cancel(cli: Session, tenant: Tenant, job: JobName, run_id: str) -> None:
    """Cancel an unfinished manual run, rerun or backfill."""
    _show(cli, cli.app.schedules.cancel(tenant, job, run_id))
