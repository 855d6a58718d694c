"""A file of stores, one to a row."""

from pathlib import Path

from dayroll import FileOptions, InvalidInput, Reading, TenantRow, check_zone, read_tenant_rows
from dayroll.brink.binding import Store, check_token
from dayroll.brink.server import Server

_HEADERS = {
    "tenant_id": ["tenant workspace workspaceid", "store storeid"],
    "server": ["host url endpoint"],
    "access_token": [],
    "location_token": [],
    "dedicated": [],
}
_TOKENS = ("access_token", "location_token")


def read_stores(path: Path, options: FileOptions | None = None) -> tuple[list[Store], Reading]:
    """Read a file for `bind_all`, and say how it was read. No error quotes a token."""
    return read_tenant_rows(path, _HEADERS, _store, options, secret=_TOKENS)


def _store(row: TenantRow) -> Store:
    """In a row whose cells have slipped, any cell may be a token, so no error quotes one."""
    if server := row.text("server"):
        Server.parse(server)
    try:
        zone = (name := row.text("timezone")) and check_zone(name)
    except InvalidInput:
        raise InvalidInput("timezone must be an IANA zone, such as America/Chicago") from None
    access, location = (_token(row, name) for name in _TOKENS)
    return Store(
        row.tenant_id, server, access, location, row.flag("dedicated"), zone, row.company_id
    )


def _token(row: TenantRow, name: str) -> str | None:
    return (token := row.text(name)) and check_token(name, token)
