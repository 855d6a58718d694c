"""The days that terms cover, as runs of day numbers (`date.toordinal`)."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from dayroll.memberships.facts import Facts, Freeze

NEVER = 10**7  # Later than any date.


class Span(NamedTuple):
    first: int
    last: int
    grace: int = 0  # Days of it after `last`.


def number(day: date | None) -> int:
    return NEVER if day is None else day.toordinal()


def day_of(ordinal: int) -> date | None:
    return date.fromordinal(ordinal) if 0 < ordinal < NEVER else None


def merged(spans: Iterable[Span]) -> list[Span]:
    """Join spans that overlap or adjoin. The one that ends a run gives its grace."""
    runs: list[Span] = []
    for span in sorted(spans):
        if not runs or span.first > runs[-1].last + 1:
            runs.append(span)
        elif span[1:] > runs[-1][1:]:
            runs[-1] = Span(runs[-1].first, span.last, span.grace)
    return runs


def frozen(freezes: Iterable[Freeze]) -> list[Span]:
    return merged(Span(number(freeze.starts_on), number(freeze.ends_on)) for freeze in freezes)


def covered(facts: Facts, grace_days: int) -> list[Span]:
    """Runs of covered days: terms, plus days earned by freezes, less what a cancellation clips."""
    earning = frozen(freeze for freeze in facts.freezes if freeze.credit) if facts.freezes else []
    by_limit: dict[date | None, list[Span]] = {}
    for term in facts.terms:
        grace = grace_days if term.grace_days is None else term.grace_days
        span = Span(term.starts_on.toordinal(), number(term.ends_on), grace)
        by_limit.setdefault(facts.limit(term), []).append(span)
    runs = []
    for last_day, spans in by_limit.items():
        limit = number(last_day)
        for first, last, grace in _with_earned_days(merged(spans), earning):
            if first <= limit:
                runs.append(Span(first, min(last, limit), max(0, min(grace, limit - last))))
    return merged(runs) if len(by_limit) > 1 else runs


def _with_earned_days(paid: list[Span], freezes: list[Span]) -> list[Span]:
    """Each frozen day earns another, so a run lasts until its paid days were all had unfrozen."""
    if not freezes:
        return paid
    runs: list[Span] = []
    owed = 0
    for span in paid:
        joins = runs and span.first <= runs[-1].last + 1
        first = runs.pop().first if joins else span.first
        owed = (owed if joins else 0) + span.last - span.first + 1
        last = first + owed - 1
        for freeze in freezes:
            if freeze.first <= last and freeze.last >= first:
                last += freeze.last - max(freeze.first, first) + 1
        runs.append(Span(first, min(last, NEVER), span.grace))
    return runs
