"""The days that a membership's terms cover. Days are numbers here, as `date.toordinal` gives."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from dayroll.memberships.facts import Facts, Freeze

NEVER = 10**7  # This day number is later than any date, and stands for an open end.


class Span(NamedTuple):
    """Consecutive days from `first` to `last` inclusive, followed by `grace` days of grace."""

    first: int
    last: int
    grace: int = 0


def day_number(day: date | None) -> int:
    return NEVER if day is None else day.toordinal()


def date_of(number: int) -> date | None:
    """Return None for NEVER, and for 0, which stands for an open start."""
    return date.fromordinal(number) if 0 < number < NEVER else None


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Join spans that overlap or adjoin. A joined span has the grace of the one that ends last."""
    merged: list[Span] = []
    for span in sorted(spans):
        if not merged or span.first > merged[-1].last + 1:
            merged.append(span)
        elif (span.last, span.grace) > (merged[-1].last, merged[-1].grace):
            merged[-1] = Span(merged[-1].first, span.last, span.grace)
    return merged


def frozen_spans(freezes: Iterable[Freeze]) -> list[Span]:
    return merge_spans(Span(day_number(f.starts_on), day_number(f.ends_on)) for f in freezes)


def covered_spans(facts: Facts, grace_days: int) -> list[Span]:
    """Return the terms' days, plus days earned by freezes, less the days after any cutoff."""
    credited = frozen_spans(f for f in facts.freezes if f.credit) if facts.freezes else []
    by_cutoff: dict[date | None, list[Span]] = {}
    for term in facts.terms:
        grace = grace_days if term.grace_days is None else term.grace_days
        span = Span(term.starts_on.toordinal(), day_number(term.ends_on), grace)
        by_cutoff.setdefault(facts.cutoff(term), []).append(span)
    covered = []
    for last_day, spans in by_cutoff.items():
        cutoff = day_number(last_day)
        for first, last, grace in _with_earned_days(merge_spans(spans), credited):
            if first <= cutoff:
                covered.append(Span(first, min(last, cutoff), max(0, min(grace, cutoff - last))))
    return merge_spans(covered) if len(by_cutoff) > 1 else covered


def _with_earned_days(paid: list[Span], freezes: list[Span]) -> list[Span]:
    """Lengthen each paid span until it holds as many unfrozen days as were paid for.

    A span that grows into the next paid span is joined to it.
    """
    if not freezes:
        return paid
    lengthened: list[Span] = []
    paid_days = 0
    for span in paid:
        joins = lengthened and span.first <= lengthened[-1].last + 1
        first = lengthened.pop().first if joins else span.first
        paid_days = (paid_days if joins else 0) + span.last - span.first + 1
        last = first + paid_days - 1
        for freeze in freezes:
            if freeze.first <= last and freeze.last >= first:
                last += freeze.last - max(freeze.first, first) + 1
        lengthened.append(Span(first, min(last, NEVER), span.grace))
    return lengthened
