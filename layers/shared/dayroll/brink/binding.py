"""Tying workspaces to their stores, and untying them."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any, NamedTuple

from dayroll import (
    Conflict,
    Dayroll,
    InvalidInput,
    Job,
    NotFound,
    RemovedSchedule,
    WorkspaceSettings,
    every,
)
from dayroll.brink.gaps import GAP_FROM, backfill_gap, first_missed_date
from dayroll.brink.job import SECRET, orders
from dayroll.brink.server import Server

_THREADS = 4  # More would pass Secrets Manager's 50 writes a second.


@dataclass(frozen=True)
class Store:
    """A workspace's binding. What is None is kept, if the store is bound already.

    With a `timezone`, a workspace that does not exist is made, without memberships.
    """

    tenant_id: str
    server: str | None = None
    access_token: str | None = field(default=None, repr=False)
    location_token: str | None = field(default=None, repr=False)
    dedicated: bool | None = None
    timezone: str | None = None
    company_id: str | None = None


class _Checked(NamedTuple):
    workspace: WorkspaceSettings
    server: Server
    tokens: dict[str, str]  # Both tokens, or none if neither is to change.
    first_missed: date | None  # Only for a store that was unbound.

    @property
    def location(self) -> str | None:
        """A digest by which the store is known again, with no need to read a secret."""
        token = self.tokens.get("location_token")
        return token and hashlib.sha256(token.encode()).hexdigest()[:16]


def bind(
    app: Dayroll,
    tenant_id: str,
    server: str | None = None,
    *,
    access_token: str | None = None,
    location_token: str | None = None,
    dedicated: bool | None = None,
    revisit: Iterable[int] | None = None,
) -> Server:
    """Keep the tokens in Secrets Manager and schedule the job.

    The first binding needs the server and both tokens. A later one keeps what it is not given.
    `revisit` takes the place of the 1 and 7 days after which each date is fetched again.
    After an `unbind`, this also requests a backfill of the dates that the store has missed.
    """
    store = Store(tenant_id, server, access_token, location_token, dedicated)
    return bind_all(app, [store], revisit=revisit)[tenant_id]


def bind_all(
    app: Dayroll,
    stores: Sequence[Store],
    *,
    revisit: Iterable[int] | None = None,
    dry_run: bool = False,
    actor: str | None = None,
) -> dict[str, Server]:
    """Bind many stores. All are checked before any is written, and it is safe to repeat."""
    days = None if revisit is None else Job(orders.name, revisit=revisit).timing.revisit

    def write(store: _Checked) -> None:
        if store.tokens:
            app.secrets.put(store.workspace.tenant_id, SECRET, store.tokens)
        settings = {"server": store.server.origin, "dedicated": store.server.dedicated}
        settings |= {"location": store.location} if store.location else {}
        settings |= {GAP_FROM: str(store.first_missed)} if store.first_missed else {}
        added = app.schedules.add(
            store.workspace.tenant_id, orders, settings=settings, revisit=days
        )
        backfill_gap(app, added, actor)

    with ThreadPoolExecutor(_THREADS) as pool:
        checked = list(pool.map(partial(_check, app), stores))
        _refuse_shared_locations(app, checked)
        wanted = [store.workspace for store in checked]
        app.workspaces.apply(wanted, actor=actor, dry_run=dry_run, may_change=False)
        list(pool.map(write, [] if dry_run else checked))
    return {store.workspace.tenant_id: store.server for store in checked}


def unbind(app: Dayroll, tenant_id: str) -> RemovedSchedule:
    """Stop fetching a store's orders, and delete its tokens. What was fetched stays."""
    app.workspaces.get(tenant_id)
    try:
        removed = app.schedules.remove(tenant_id, orders.name)
    except NotFound:
        app.secrets.delete(tenant_id, SECRET)  # An earlier call may have been cut off.
        raise NotFound(f"{tenant_id} is not bound to a store") from None
    app.secrets.delete(tenant_id, SECRET)
    return removed


def check_token(name: str, token: str) -> str:
    if not re.fullmatch(r"[!-~]{1,1024}", token := token.strip()):
        raise InvalidInput(f"{name} must be printable ASCII with no spaces")
    return token


def _check(app: Dayroll, store: Store) -> _Checked:
    tenant_id, existing = store.tenant_id, None
    try:
        existing = app.workspaces.get(tenant_id)
        existing.require_open()
    except NotFound as error:
        if store.timezone is None:
            raise NotFound(f"{error}; add it, or give its timezone") from None
    bound: dict[str, Any] = {}
    with suppress(NotFound):
        bound = app.schedules.get(tenant_id, orders.name).settings
    if not (server := store.server or bound.get("server")):
        raise InvalidInput(f"{tenant_id} is not bound yet, so it needs a server")
    dedicated = bound.get("dedicated", False) if store.dedicated is None else store.dedicated

    given = {"access_token": store.access_token, "location_token": store.location_token}
    tokens = {name: check_token(name, token) for name, token in given.items() if token is not None}
    if (missing := given.keys() - tokens.keys()) and not bound:
        raise InvalidInput(f"{tenant_id} is not bound yet, so it needs its {min(missing)}")
    if tokens and missing:
        tokens = app.secrets.get(tenant_id, SECRET) | tokens
    workspace = WorkspaceSettings(
        tenant_id,
        store.timezone,
        company_id=store.company_id,
        memberships=None if existing else False,
    )
    missed = (
        first_missed_date(app, tenant_id, existing.timezone) if existing and not bound else None
    )
    return _Checked(workspace, Server.parse(server, dedicated), tokens, missed)


def _refuse_shared_locations(app: Dayroll, stores: Iterable[_Checked]) -> None:
    """The location token selects the store, so two workspaces with one would count it twice."""
    if not (given := {s.workspace.tenant_id: s.location for s in stores if s.location}):
        return
    first_with = {
        schedule.settings.get("location"): schedule.tenant_id
        for schedule in every(app.schedules.overview, on_unreadable=lambda _: None)
        if schedule.job == orders.name and not schedule.closed and schedule.tenant_id not in given
    }
    for tenant_id, location in given.items():
        if (other := first_with.setdefault(location, tenant_id)) != tenant_id:
            raise Conflict(f"{other} and {tenant_id} have the same location token")
