"""Workspaces in the table, and the row that a deleted one leaves."""

import hashlib

from pynamodb.attributes import NumberAttribute, UnicodeAttribute

from dayroll.aws import rows
from dayroll.aws.queries import Index, Query
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Versioned, Write, join_key
from dayroll.aws.table import Table
from dayroll.errors import NotFound
from dayroll.ids import check_name
from dayroll.workspaces.workspace import Workspace

ALL_WORKSPACES = Query("WORKSPACES", Index.LIST)


class WorkspaceRow(Row):
    workspace = RecordAttribute(Workspace)
    list_pk = UnicodeAttribute()
    list_sk = UnicodeAttribute()


class DeletedWorkspaceRow(Row):
    """Tells a later workspace of the same id that subscribers may hold its sequences already."""

    sequence_floor = NumberAttribute()


def key(tenant_id: str) -> Key:
    return unchecked_key(check_name("tenant_id", tenant_id))


def unchecked_key(tenant_id: str) -> Key:
    """The system tenant has no workspace, so reading its key finds nothing."""
    return Key(join_key("WORKSPACE", tenant_id), "WORKSPACE")


def deleted_key(tenant_id: str) -> Key:
    """The id is hashed, because nothing may name a tenant after its deletion."""
    return Key("DELETED_WORKSPACES", hashlib.sha256(tenant_id.encode()).hexdigest())


def floor_when_deleted(tenant_id: str, items: dict[Key, Item]) -> int | None:
    """Look in the result of a `Table.get_many` for `deleted_key`. None means never deleted."""
    item = items.get(deleted_key(tenant_id))
    return int(DeletedWorkspaceRow.load(item).sequence_floor) if item else None


def load(item: Item) -> Versioned[Workspace]:
    row = WorkspaceRow.load(item)
    return Versioned(row.workspace, row.version)


def pick_from(tenant_id: str, items: dict[Key, Item]) -> Versioned[Workspace]:
    """Take the workspace from the result of a `Table.get_many` that asked for its key."""
    if (item := items.get(key(tenant_id))) is None:
        raise NotFound(f"there is no workspace {tenant_id!r}")
    return load(item)


def read(table: Table, tenant_id: str) -> Versioned[Workspace]:
    return pick_from(tenant_id, table.get_many([key(tenant_id)]))


def put_if_version(workspace: Workspace, expected: str | None) -> Write:
    row = WorkspaceRow(
        *key(workspace.tenant_id),
        workspace=workspace,
        list_pk=ALL_WORKSPACES.partition,
        list_sk=workspace.tenant_id,
    )
    return rows.put_if_version(row, expected)


def writes_to_delete(table: Table, tenant_id: str) -> list[Write]:
    """Replace the workspace's row with a `DeletedWorkspaceRow`, unless that has been done."""
    if (row := table.get(WorkspaceRow, key(tenant_id))) is None:
        return []
    floor = row.workspace.sequence_floor
    deleted = DeletedWorkspaceRow(*deleted_key(tenant_id), format=2, sequence_floor=floor)
    return [rows.delete(key(tenant_id)), rows.put(deleted)]
