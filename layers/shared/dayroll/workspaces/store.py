"""Workspaces in the table."""

from pynamodb.attributes import UnicodeAttribute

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


def key(tenant_id: str) -> Key:
    return unchecked_key(check_name("tenant_id", tenant_id))


def unchecked_key(tenant_id: str) -> Key:
    """The system tenant has no workspace, so reading its key finds nothing."""
    return Key(join_key("WORKSPACE", tenant_id), "WORKSPACE")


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
