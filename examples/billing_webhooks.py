"""Feeds terms from a billing system's webhooks, which come doubled and in any order."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dayroll import Dayroll, TermRemoved


def on_webhook(app: Dayroll, tenant_id: str, webhook: dict[str, Any]) -> None:
    """Call this once the webhook's signature is verified. If it raises, have it sent again."""
    invoice = webhook["invoice"]
    term = (tenant_id, invoice["subscription"], invoice["id"])
    if webhook["type"] == "invoice.refunded":
        app.memberships.remove_term(*term, actor="billing")
    elif webhook["type"] == "invoice.paid":
        workspace = app.workspaces.get(tenant_id)
        # The period's end is exclusive, so the last covered day is that of the second before it.
        first, last = invoice["period_start"], invoice["period_end"] - 1
        with suppress(TermRemoved):  # Its refund came first.
            app.memberships.put_term(
                *term,
                starts_on=workspace.today(datetime.fromtimestamp(first, UTC)),
                ends_on=workspace.today(datetime.fromtimestamp(last, UTC)),
                member_id=invoice["customer"],
                actor="billing",
            )
