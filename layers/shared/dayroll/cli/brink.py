"""The `brink` commands."""

import os
from dataclasses import astuple, fields
from typing import Annotated

import typer

from dayroll import brink
from dayroll.cli import output, schedules
from dayroll.cli.arguments import First, Last, Out, Tenant, Wait
from dayroll.cli.session import Session, actor, command, group
from dayroll.files.writing import write_csv

commands = group("Bind a PAR Brink store, backfill its orders and report its sales.")

_COLUMNS = [field.name for field in fields(brink.DaySales)]


@command(commands, "bind", "brink bind diner-1 --server brink.example.com")
def bind(
    cli: Session,
    tenant: Tenant,
    server: Annotated[str | None, typer.Option(help="The host that PAR gave you.")] = None,
    dedicated: Annotated[
        bool | None,
        typer.Option("--dedicated/--shared", help="Whether the server is yours alone."),
    ] = None,
) -> None:
    """Bind a store and schedule it each morning. When binding again, what is not given is kept.

    The tokens come from BRINK_ACCESS_TOKEN and BRINK_LOCATION_TOKEN. If neither is set, they are
    asked for, and an empty answer keeps the present one.
    """
    cli.app.workspaces.get(tenant)
    access, location = (os.environ.get(f"BRINK_{name}_TOKEN") for name in ("ACCESS", "LOCATION"))
    if not access and not location:
        access, location = (
            typer.prompt(f"{name} token", "", hide_input=True, show_default=False, err=True)
            for name in ("Access", "Location")
        )
    bound = brink.bind(
        cli.app,
        tenant,
        server,
        access_token=access or None,
        location_token=location or None,
        dedicated=dedicated,
    )
    cli.say(bound, f"{tenant} takes its orders from {bound.origin} each morning.")


@command(commands, "backfill", "brink backfill diner-1 --from 2026-12-01 --to 2026-12-31")
def backfill(
    cli: Session,
    tenant: Tenant,
    first: First,
    last: Last,
    only_missing: schedules.OnlyMissing = False,
    force: Annotated[
        bool, typer.Option("--force", help="Let an empty reply replace a day that had orders.")
    ] = False,
    wait: Wait = False,
) -> None:
    """Fetch a range of dates, at PAR's pace."""
    job, options = brink.orders.name, {"force": True} if force else None
    asked = cli.app.schedules.backfill(
        tenant, job, first, last, only_missing=only_missing, options=options, actor=actor()
    )
    schedules.report_request(cli, tenant, job, asked, wait)


@command(commands, "sales", "brink sales diner-1 --from 2026-12-01 --to 2026-12-31 -o sales.csv")
def sales(cli: Session, tenant: Tenant, first: First, last: Last, to: Out = None) -> None:
    """Print or export each day's sales, marked current, stale or missing."""
    days = brink.sales(cli.app, tenant, first, last)
    if to is None:
        return cli.table(days, " ".join(_COLUMNS))
    with output.csv_file(to) as file:
        write_csv(file, _COLUMNS, map(astuple, days))
    return cli.say({"file": str(to)}, f"Wrote {output.counted(len(days), 'day')} to {to}.")
