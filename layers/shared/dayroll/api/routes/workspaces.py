from typing import Any

from dayroll.api.grants import Role
from dayroll.api.routing import WORKSPACE, actor, app, route
from dayroll.api.schemas import Counted, Day, Id, Limit, RangeIn, WorkspaceIn
from dayroll.aws.queries import Page
from dayroll.workspaces.workspace import Settings, Workspace


@route("GET", "/workspaces", Role.OPERATOR)
def list_workspaces(cursor: str | None = None, limit: Limit = 100) -> Page[Workspace]:
    """List workspaces"""
    return app().workspaces.page(cursor, limit)


@route("PUT", WORKSPACE, Role.OPERATOR)
def put_workspace(tenant_id: Id, body: WorkspaceIn) -> Workspace:
    """Create, change, close or reopen a workspace"""
    (applied,) = app().workspaces.apply([Settings(tenant_id, **body.model_dump())], actor=actor())
    return applied.workspace


@route("GET", WORKSPACE, Role.READER)
def get_workspace(tenant_id: Id) -> Workspace:
    """Read a workspace"""
    return app().workspaces.get(tenant_id)


@route("GET", f"{WORKSPACE}/events", Role.READER)
def list_events(
    tenant_id: Id,
    first: Day | None = None,
    last: Day | None = None,
    cursor: str | None = None,
    limit: Limit = 100,
) -> Page[dict[str, Any]]:
    """List events, newest first"""
    return app().events.page(tenant_id, first, last, cursor=cursor, limit=limit)


@route("POST", f"{WORKSPACE}/events/republish", Role.OPERATOR)
def republish_events(tenant_id: Id, body: RangeIn) -> Counted:
    """Send the events of a date range to the bus again"""
    return Counted(app().events.republish(tenant_id, body.first, body.last))
