"""A roster as CSV rows, one to a term, that import again unchanged."""

from collections.abc import Iterator
from datetime import date

from dayroll.memberships.facts import Freeze
from dayroll.memberships.membership import Membership
from dayroll.memberships.standing import Timeline
from dayroll.workspaces.workspace import Workspace

EXPORT_HEADER = (
    *("membership_id", "member_id", "plan", "term_id", "starts_on", "ends_on", "grace_days"),
    *("cut_after", "rejoin", "rejoin_ended", "term_removed"),
    *("cancelled_after", "earlier_cancellations", "freezes"),
    *("standing", "entitled", "access_through", "event_sequence"),
)


def export_rows(
    membership: Membership, workspace: Workspace, today: date
) -> Iterator[tuple[object, ...]]:
    facts = membership.facts
    standing = Timeline.under(workspace, facts).standing(today)
    who = (membership.membership_id, facts.member_id, facts.plan)
    rest = (
        facts.cancellation and facts.cancellation.last_day,
        " & ".join(str(cancellation.last_day) for cancellation in facts.earlier),
        " & ".join(map(_freeze_text, facts.freezes)),
        *(standing.status, standing.entitled, standing.access_through, membership.sequence),
    )

    def ended_by(term_id: str) -> str:
        return " & ".join(str(c.last_day) for c in facts.cancellations if term_id in c.ends_rejoins)

    for term in facts.terms:
        dates = (term.starts_on, term.ends_on or "lifetime", term.grace_days, term.cut_after)
        yield (*who, term.term_id, *dates, term.rejoin or None, ended_by(term.term_id), None, *rest)
    rejoined_on = {term.term_id: term.starts_on for term in facts.removed_rejoins}
    for term_id in facts.removed:
        start = rejoined_on.get(term_id)
        rejoin = (True, ended_by(term_id)) if start else (None, None)
        yield (*who, term_id, start, None, None, None, *rejoin, True, *rest)


def _freeze_text(freeze: Freeze) -> str:
    return f"{freeze.starts_on}..{freeze.ends_on or ''}{'' if freeze.credit else ' uncredited'}"
