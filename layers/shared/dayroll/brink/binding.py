"""Tying a workspace to its store."""

import re

from dayroll import Dayroll, InvalidInput
from dayroll.brink.job import SECRET, orders
from dayroll.brink.server import Server


def bind(
    app: Dayroll,
    tenant_id: str,
    server: str,
    *,
    access_token: str,
    location_token: str,
    dedicated: bool = False,
) -> Server:
    """Keep the tokens in Secrets Manager and schedule the job. Binding again replaces both."""
    parsed = Server.parse(server, dedicated)
    tokens = {"access_token": access_token.strip(), "location_token": location_token.strip()}
    for name, token in tokens.items():
        if not re.fullmatch(r"[!-~]{1,1024}", token):
            raise InvalidInput(f"{name} must be printable ASCII with no spaces")
    app.workspaces.get(tenant_id).require_open()
    app.secrets.put(tenant_id, SECRET, tokens)
    app.schedules.add(tenant_id, orders, settings={"server": parsed.origin, "dedicated": dedicated})
    return parsed
