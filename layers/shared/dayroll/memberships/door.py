"""The door check: one person's standing over all the memberships that they hold."""

from datetime import date

from dayroll.memberships.coverage import Span, date_of, day_number, merge_spans
from dayroll.memberships.membership import Membership
from dayroll.memberships.standing import ENTITLED, Status, Timeline
from dayroll.memberships.views import HeldStanding, MemberStanding
from dayroll.workspaces.workspace import Workspace

_BEST_FIRST = (
    Status.ACTIVE,
    Status.GRACE,
    Status.FROZEN,
    Status.UPCOMING,
    Status.LAPSED,
    Status.CANCELLED,
)


def member_standing(
    member_id: str, held: list[Membership], workspace: Workspace, day: date
) -> MemberStanding:
    timelines = {m.membership_id: Timeline.under(workspace, m.facts) for m in held}
    standings = [
        HeldStanding(**vars(timeline.standing(day)), membership_id=membership_id)
        for membership_id, timeline in timelines.items()
    ]
    status = min((standing.status for standing in standings), key=_BEST_FIRST.index)
    # A person's `access_through` extends across memberships that overlap or adjoin.
    rights = merge_spans(
        Span(day_number(stretch.first), day_number(stretch.last))
        for timeline in timelines.values()
        for stretch in timeline.stretches
        if stretch.status in ENTITLED
    )
    through = max((span.last for span in rights if span.first <= day_number(day)), default=0)
    return MemberStanding(member_id, day, status, status in ENTITLED, date_of(through), standings)
