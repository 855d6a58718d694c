"""Tying a workspace to its store."""

import re
from contextlib import suppress
from typing import Any

from dayroll import Dayroll, InvalidInput, NotFound
from dayroll.brink.job import SECRET, orders
from dayroll.brink.server import Server


def bind(
    app: Dayroll,
    tenant_id: str,
    server: str | None = None,
    *,
    access_token: str | None = None,
    location_token: str | None = None,
    dedicated: bool | None = None,
) -> Server:
    """Keep the tokens in Secrets Manager and schedule the job.

    The first binding needs the server and both tokens. A later one keeps what it is not given.
    """
    app.workspaces.get(tenant_id).require_open()
    bound: dict[str, Any] = {}
    with suppress(NotFound):
        bound = app.schedules.get(tenant_id, orders.name).settings
    if not (server := server or bound.get("server")):
        raise InvalidInput(f"{tenant_id} is not bound yet, so it needs a server")
    parsed = Server.parse(server, bound.get("dedicated", False) if dedicated is None else dedicated)

    given = {"access_token": access_token, "location_token": location_token}
    tokens = {name: token.strip() for name, token in given.items() if token is not None}
    for name, token in tokens.items():
        if not re.fullmatch(r"[!-~]{1,1024}", token):
            raise InvalidInput(f"{name} must be printable ASCII with no spaces")
    missing = given.keys() - tokens.keys()
    if missing and not bound:
        raise InvalidInput(f"{tenant_id} is not bound yet, so it needs its {min(missing)}")
    if tokens:
        kept = app.secrets.get(tenant_id, SECRET) if missing else {}
        app.secrets.put(tenant_id, SECRET, kept | tokens)
    settings = {"server": parsed.origin, "dedicated": parsed.dedicated}
    app.schedules.add(tenant_id, orders, settings=settings)
    return parsed
