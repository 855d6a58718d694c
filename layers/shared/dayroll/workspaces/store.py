"""Workspaces in the table."""

from pynamodb.attributes import UnicodeAttribute

from dayroll.aws import rows
from dayroll.aws.queries import Index, Query
from dayroll.aws.rows import Item, Key, RecordAttribute, Row, Versioned, Write, join
from dayroll.aws.table import Table
from dayroll.errors import NotFound
from dayroll.ids import check_name
from dayroll.workspaces.workspace import Workspace

EVERY = Query("WORKSPACES", Index.LIST)


class WorkspaceRow(Row):
    workspace = RecordAttribute(Workspace)
    list_pk = UnicodeAttribute()
    list_sk = UnicodeAttribute()


def key(tenant_id: str) -> Key:
    return Key(join("WORKSPACE", check_name("tenant_id", tenant_id)), "WORKSPACE")


def load(item: Item) -> Versioned[Workspace]:
    row = WorkspaceRow.load(item)
    return Versioned(row.workspace, row.version)


def require(tenant_id: str, items: dict[Key, Item]) -> Versioned[Workspace]:
    """The workspace, from a batch of reads that asked for its key."""
    if (item := items.get(key(tenant_id))) is None:
        raise NotFound(f"there is no workspace {tenant_id!r}")
    return load(item)


def read(table: Table, tenant_id: str) -> Versioned[Workspace]:
    return require(tenant_id, table.get_many([key(tenant_id)]))


def swap(workspace: Workspace, expected: str | None) -> Write:
    row = WorkspaceRow(
        *key(workspace.tenant_id),
        workspace=workspace,
        list_pk=EVERY.partition,
        list_sk=workspace.tenant_id,
    )
    return rows.swap(row, expected)
