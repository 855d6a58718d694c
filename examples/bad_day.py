"""Billing is down over the 1st of March, on a throwaway local AWS. `make demo` runs this."""

import logging
from datetime import UTC, date, datetime

from dayroll.local import Sandbox, sandbox

MEMBERS = [f"m-{number}" for number in range(30)]


def show(box: Sandbox, day: int, what: str) -> None:
    box.run_until(datetime(2027, 3, day, 12, tzinfo=UTC))
    counts = box.app.memberships.counts("gym").items()
    health = "green" if box.app.schedules.get("gym", "sweep").ok else "red"
    statuses = ", ".join(f"{count} {status}" for status, count in counts if count)
    print(f"2027-03-{day:02}  {what:<42}{statuses}; status is {health}")


logging.disable()
with sandbox(datetime(2027, 2, 28, 12, tzinfo=UTC)) as box:
    app = box.app
    app.workspaces.add("gym", timezone="UTC", grace_days=0)
    for member in MEMBERS:
        app.memberships.put_term(
            "gym", member, "february", starts_on=date(2027, 2, 1), ends_on=date(2027, 2, 28)
        )
    print("\nA bad day")
    show(box, 1, "Billing is down, so the brake holds:")
    for member in MEMBERS[2:]:
        app.memberships.renew("gym", member, "march", "P1M")
    show(box, 2, "All but two of the invoices arrive:")
    show(box, 4, "The brake's amnesty runs out:")
