"""The routes of workspaces and their events."""

from typing import Any

from dayroll.api.grants import Role
from dayroll.api.routing import WORKSPACE, Router
from dayroll.api.schemas import Day, Id, Limit, RepublishIn, WorkspaceIn
from dayroll.paging import Page
from dayroll.workspaces.events import Republished
from dayroll.workspaces.workspace import Workspace, WorkspaceSettings

router = Router()


@router.operation("GET", "/workspaces", Role.OPERATOR)
def list_workspaces(cursor: str | None = None, limit: Limit = 100) -> Page[Workspace]:
    """List workspaces"""
    return router.app.workspaces.page(cursor, limit)


@router.operation("PUT", WORKSPACE, Role.OPERATOR)
def put_workspace(tenant_id: Id, body: WorkspaceIn) -> Workspace:
    """Create, change, close or reopen a workspace"""
    (applied,) = router.app.workspaces.apply(
        [WorkspaceSettings(tenant_id, **body.model_dump())], actor=router.actor
    )
    return applied.workspace


@router.operation("GET", WORKSPACE, Role.READER)
def get_workspace(tenant_id: Id) -> Workspace:
    """Read a workspace"""
    return router.app.workspaces.get(tenant_id)


@router.operation("GET", f"{WORKSPACE}/events", Role.READER)
def list_events(
    tenant_id: Id,
    first: Day | None = None,
    last: Day | None = None,
    cursor: str | None = None,
    limit: Limit = 100,
) -> Page[dict[str, Any]]:
    """List events, newest first"""
    return router.app.events.page(tenant_id, first, last, cursor=cursor, limit=limit)


@router.operation("POST", f"{WORKSPACE}/events/republish", Role.OPERATOR)
def republish_events(tenant_id: Id, body: RepublishIn) -> Republished:
    """Send the events of a date range to the bus again; repeat with the cursor until it is null"""
    return router.app.events.republish_part(tenant_id, body.first, body.last, cursor=body.cursor)
