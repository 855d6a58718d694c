"""Changes to a membership's facts. Each gives the same result when it is repeated."""

import re
from dataclasses import replace
from datetime import date

from dateutil.relativedelta import relativedelta

from dayroll.clock import DAY, check_date
from dayroll.errors import Conflict, InvalidInput, NotFound
from dayroll.ids import check_path_id
from dayroll.memberships.coverage import NEVER, Span, merged, number
from dayroll.memberships.facts import Cancellation, Facts, Freeze, Term, in_order
from dayroll.memberships.standing import ENDED, Timeline

_PERIOD = re.compile(r"P(?:(\d{1,3})Y)?(?:(\d{1,4})M)?(?:(\d{1,4})W)?(?:(\d{1,5})D)?", re.ASCII)


class TermRemoved(Conflict):
    """The term's id has a tombstone."""


def parse_period(text: str) -> relativedelta:
    match = _PERIOD.fullmatch(text.upper())
    years, months, weeks, days = (int(n or 0) for n in (match.groups() if match else [0] * 4))
    if not (period := relativedelta(years=years, months=months, weeks=weeks, days=days)):
        raise InvalidInput(f"{text!r:.40} is not a period such as P1M, P1Y, P2W or P30D")
    return period


def put_term(facts: Facts, term: Term) -> Facts:
    if term.checked().term_id in facts.removed:
        raise TermRemoved(f"term {term.term_id!r} was removed and cannot be put again")
    if old := facts.term(term.term_id):
        term = term._replace(cut_after=old.cut_after, corrected=old.corrected)
        if term == old:
            return facts
        # An operator who changes a term means it, even one that an import had cut short.
        term = term._replace(
            corrected=True, cut_after=old.cut_after if facts.cancellation else None
        )
    return replace(facts, terms=in_order([*_without(facts, term.term_id), term]))


def remove_term(facts: Facts, term_id: str) -> Facts:
    removed = tuple(sorted({*facts.removed, check_path_id("term_id", term_id)}))
    return replace(facts, terms=tuple(_without(facts, term_id)), removed=removed)


def _without(facts: Facts, term_id: str) -> list[Term]:
    return [term for term in facts.terms if term.term_id != term_id]


def renew(
    facts: Facts, term_id: str, period: relativedelta, today: date, grace_days: int, rejoin: bool
) -> Facts:
    if facts.term(term_id):
        return facts
    paid = merged(
        Span(number(term.starts_on), last)
        for term in facts.terms
        if (last := min(number(term.ends_on), number(facts.limit(term)))) >= number(term.starts_on)
    )
    if not paid or Timeline(facts, grace_days).at(today).status in ENDED:
        anchor = starts_on = today
    elif paid[-1].last == NEVER:
        raise Conflict("a lifetime membership cannot be renewed")
    else:
        anchor, starts_on = date.fromordinal(paid[-1].first), date.fromordinal(paid[-1].last + 1)
    cancellation = facts.cancellation
    if cancellation:
        rejoin = rejoin or not all(map(cancellation.binds, facts.terms))
        if not rejoin and starts_on > cancellation.last_day and term_id not in facts.removed:
            raise Conflict(
                f"the membership is cancelled after {cancellation.last_day}, so the renewal would "
                "give nothing; withdraw the cancellation, or mark the renewal rejoin"
            )
    # On a monthly anniversary of the run's first day, count from that day: 31 Jan, 28 Feb, 31 Mar.
    months = (starts_on.year - anchor.year) * 12 + starts_on.month - anchor.month
    elapsed = relativedelta(months=months)
    following = anchor + (elapsed + period) if anchor + elapsed == starts_on else starts_on + period
    latest = max(facts.terms, key=lambda term: number(term.ends_on), default=None)
    grace = latest.grace_days if latest else None
    return put_term(facts, Term(term_id, starts_on, following - DAY, grace, rejoin))


def cancel(facts: Facts, last_day: date) -> Facts:
    old = facts.cancellation
    if check_date("last_day", last_day) in facts.last_days:
        return facts
    begun = [term for term in facts.terms if term.rejoin and term.starts_on <= last_day]
    terms = facts.terms
    if old and not all(map(old.binds, begun)):
        # A member who came back leaves again. What the first cancellation ended stays ended.
        terms = tuple(term._replace(cut_after=facts.limit(term)) for term in terms)
    ended = {term.term_id for term in begun} | set(old.ends_rejoins if old else ())
    return replace(facts, terms=terms, cancellation=Cancellation(last_day, tuple(sorted(ended))))


def withdraw_cancellation(facts: Facts) -> Facts:
    return replace(facts, cancellation=None, reopened=True) if facts.cancellation else facts


def freeze(facts: Facts, new: Freeze) -> Facts:
    """A freeze is known by its first day, so one that starts on the same day is replaced."""
    others = [old for old in facts.freezes if old.starts_on != new.checked().starts_on]
    freezes = sorted([*others, new.checked()], key=lambda freeze: freeze.starts_on)
    return replace(facts, freezes=tuple(freezes))


def end_freeze(facts: Facts, starts_on: date, last_day: date | None) -> Facts:
    """Move a freeze's last day. One before its first removes it."""
    found = next((old for old in facts.freezes if old.starts_on == starts_on), None)
    if last_day is not None and last_day < starts_on:
        rest = tuple(old for old in facts.freezes if old is not found)
        return replace(facts, freezes=rest, reopened=True) if found else facts
    if found is None:
        raise NotFound(f"no freeze starts on {starts_on}")
    return replace(freeze(facts, found._replace(ends_on=last_day)), reopened=True)


def unfreeze(facts: Facts, day: date) -> Facts:
    """Make this the first day back, for every freeze that holds on it."""
    for old in facts.freezes:
        if old.holds(day):
            facts = end_freeze(facts, old.starts_on, day - DAY)
    return facts
