"""One person's standing over several memberships."""

from datetime import date

from dayroll.memberships.coverage import Span, day_of, merged, number
from dayroll.memberships.membership import Membership
from dayroll.memberships.standing import ENTITLED, Status, Timeline
from dayroll.memberships.views import HeldStanding, MemberStanding

_BEST_FIRST = (
    Status.ACTIVE,
    Status.GRACE,
    Status.FROZEN,
    Status.UPCOMING,
    Status.LAPSED,
    Status.CANCELLED,
)


def member_standing(
    member_id: str, held: list[Membership], grace_days: int, day: date
) -> MemberStanding:
    timelines = {m.membership_id: Timeline(m.facts, grace_days) for m in held}
    standings = [
        HeldStanding(**vars(timeline.standing(day)), membership_id=membership_id)
        for membership_id, timeline in timelines.items()
    ]
    status = min((standing.status for standing in standings), key=_BEST_FIRST.index)
    # Rights run on across memberships that overlap or adjoin.
    rights = merged(
        Span(number(stretch.first), number(stretch.last))
        for timeline in timelines.values()
        for stretch in timeline.stretches
        if stretch.status in ENTITLED
    )
    through = max((span.last for span in rights if span.first <= number(day)), default=0)
    return MemberStanding(member_id, day, status, status in ENTITLED, day_of(through), standings)
