"""Memberships as callers see them."""

from dataclasses import dataclass
from datetime import date

from dayroll.memberships.membership import Membership
from dayroll.memberships.standing import Standing, Status, Timeline
from dayroll.workspaces.workspace import Workspace


@dataclass(frozen=True)
class TermView:
    term_id: str
    starts_on: date
    ends_on: date | None
    grace_days: int | None
    rejoin: bool
    cut_after: date | None


@dataclass(frozen=True)
class FreezeView:
    starts_on: date
    ends_on: date | None
    credit: bool


@dataclass(frozen=True)
class CancellationView:
    last_day: date


@dataclass(frozen=True)
class StretchView:
    status: Status
    first: date | None
    last: date | None


@dataclass(frozen=True)
class Summary:
    """A row of a list. Its status is the cached one: take rights from the standing."""

    membership_id: str
    member_id: str
    plan: str | None
    status: Status
    access_through: date | None
    covered_through: date | None
    sequence: int


@dataclass(frozen=True)
class Record(Summary):
    standing: Standing
    terms: list[TermView]
    removed_terms: list[str]
    freezes: list[FreezeView]
    cancellation: CancellationView | None
    timeline: list[StretchView]


@dataclass(frozen=True)
class HeldStanding(Standing):
    membership_id: str


@dataclass(frozen=True)
class MemberStanding:
    """A person's rights, over all that they hold."""

    member_id: str
    on: date
    status: Status
    entitled: bool
    access_through: date | None
    memberships: list[HeldStanding]


def summary(m: Membership) -> Summary:
    cached = (m.cache.status, m.cache.access_through, m.cache.covered_through)
    return Summary(m.membership_id, m.facts.member_id, m.facts.plan, *cached, m.sequence)


def record(workspace: Workspace, m: Membership, day: date) -> Record:
    facts, timeline = m.facts, Timeline(m.facts, workspace.grace_days)
    return Record(
        **vars(summary(m)),
        standing=timeline.standing(day),
        terms=[TermView(*term[:6]) for term in facts.terms],
        removed_terms=list(facts.removed),
        freezes=[FreezeView(*freeze) for freeze in facts.freezes],
        cancellation=CancellationView(facts.cancellation.last_day) if facts.cancellation else None,
        timeline=[StretchView(*stretch[:3]) for stretch in timeline.stretches],
    )
