"""The sandbox runs the real handlers on a local emulator, on a clock that jumps."""

from datetime import UTC, date, datetime

from headcount import headcount

from dayroll import StageKey
from dayroll.local import sandbox


def test_each_night_counts_the_memberships_that_are_active():
    with sandbox(now=datetime(2027, 1, 4, 12, tzinfo=UTC), jobs=[headcount]) as box:
        box.app.workspaces.add("gym-1", timezone="Europe/Lisbon", grace_days=0)
        box.app.schedules.add("gym-1", headcount)
        box.app.memberships.put_term(
            "gym-1", "m-1", "invoice-1", starts_on=date(2027, 1, 1), ends_on=date(2027, 1, 5)
        )
        box.run_until(datetime(2027, 1, 6, 12, tzinfo=UTC))

        keys = [StageKey("gym-1", date(2027, 1, day), "headcount.count") for day in (5, 6)]
        assert [box.app.current.get(key).details["active"] for key in keys] == [1, 0]
