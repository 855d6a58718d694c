"""Memberships as callers see them."""

from dataclasses import dataclass
from datetime import date

from dayroll.memberships.membership import Membership
from dayroll.memberships.standing import Standing, Status, Timeline
from dayroll.workspaces.workspace import Workspace


@dataclass(frozen=True)
class TermView:
    """A term. No `ends_on` means for life. An import denied its rights after any `cut_after`."""

    term_id: str
    starts_on: date
    ends_on: date | None
    grace_days: int | None
    rejoin: bool
    cut_after: date | None


@dataclass(frozen=True)
class FreezeView:
    """A freeze. No `ends_on` means until it is ended. With `credit`, its days are given back."""

    starts_on: date
    ends_on: date | None
    credit: bool


@dataclass(frozen=True)
class CancellationView:
    """A cancellation. After its `last_day`, only a later rejoin gives rights."""

    last_day: date


@dataclass(frozen=True)
class StretchView:
    """Consecutive days with one status. `first` or `last` is None where there is no bound."""

    status: Status
    first: date | None
    last: date | None


@dataclass(frozen=True)
class MembershipSummary:
    """A row of a list. Its status is the cached one: take rights from the standing."""

    membership_id: str
    member_id: str
    plan: str | None
    status: Status
    access_through: date | None
    covered_through: date | None
    sequence: int


@dataclass(frozen=True)
class MembershipRecord(MembershipSummary):
    """All that is known of a membership, with today's standing and its status on every date."""

    standing: Standing
    terms: list[TermView]
    removed_terms: list[str]
    freezes: list[FreezeView]
    cancellation: CancellationView | None
    timeline: list[StretchView]


@dataclass(frozen=True)
class HeldStanding(Standing):
    """The standing of one of the memberships that a person holds."""

    membership_id: str


@dataclass(frozen=True)
class MemberStanding:
    """A person's rights. `status` is the best among the memberships that they hold."""

    member_id: str
    on: date
    status: Status
    entitled: bool
    access_through: date | None
    memberships: list[HeldStanding]


def summary(m: Membership) -> MembershipSummary:
    cached = (m.cache.status, m.cache.access_through, m.cache.covered_through)
    return MembershipSummary(m.membership_id, m.facts.member_id, m.facts.plan, *cached, m.sequence)


def record(workspace: Workspace, m: Membership, day: date) -> MembershipRecord:
    facts, timeline = m.facts, Timeline.under(workspace, m.facts)
    return MembershipRecord(
        **vars(summary(m)),
        standing=timeline.standing(day),
        terms=[TermView(*term) for term in facts.terms],
        removed_terms=list(facts.removed),
        freezes=[FreezeView(*freeze) for freeze in facts.freezes],
        cancellation=CancellationView(facts.cancellation.last_day) if facts.cancellation else None,
        timeline=[StretchView(*stretch[:3]) for stretch in timeline.stretches],
    )
