"""Changes to a membership's facts. Each gives the same result when it is repeated."""

import re
from dataclasses import replace
from datetime import date

from dateutil.relativedelta import relativedelta

from dayroll.clock import DAY, check_date
from dayroll.errors import Conflict, InvalidInput, NotFound
from dayroll.ids import check_path_id
from dayroll.memberships.coverage import NEVER, Span, day_number, merge_spans
from dayroll.memberships.facts import Cancellation, Facts, Freeze, Term, sorted_terms
from dayroll.memberships.standing import ENDED, Timeline

_PERIOD = re.compile(r"P(?:(\d{1,3})Y)?(?:(\d{1,4})M)?(?:(\d{1,4})W)?(?:(\d{1,5})D)?", re.ASCII)


class TermRemoved(Conflict):
    """A term with this id was removed, so it cannot be put again."""

    code = "term_removed"


def parse_period(text: str) -> relativedelta:
    match = _PERIOD.fullmatch(text.upper())
    years, months, weeks, days = (int(n or 0) for n in (match.groups() if match else [0] * 4))
    if not (period := relativedelta(years=years, months=months, weeks=weeks, days=days)):
        raise InvalidInput(f"{text!r:.40} is not a period such as P1M, P1Y, P2W or P30D")
    return period


def put_term(facts: Facts, term: Term) -> Facts:
    if term.checked().term_id in facts.removed:
        raise TermRemoved(f"term {term.term_id!r} was removed and cannot be put again")
    return replace(facts, terms=sorted_terms([*_without(facts, term.term_id), term]))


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
    paid = merge_spans(
        Span(day_number(term.starts_on), last)
        for term in facts.terms
        if (last := min(day_number(term.ends_on), day_number(facts.cutoff(term))))
        >= day_number(term.starts_on)
    )
    if not paid or Timeline(facts, grace_days).at(today).status in ENDED:
        anchor = starts_on = today
    elif paid[-1].last == NEVER:
        raise Conflict("a lifetime membership cannot be renewed")
    else:
        anchor, starts_on = date.fromordinal(paid[-1].first), date.fromordinal(paid[-1].last + 1)
    rejoin = rejoin or facts.has_rejoined
    last_day = facts.cutoff(Term(term_id, starts_on, None, rejoin=rejoin))
    if last_day and starts_on > last_day and term_id not in facts.removed:
        raise Conflict(
            f"the membership is cancelled after {last_day}, so the renewal would give nothing; "
            "withdraw the cancellation, or mark the renewal rejoin"
        )
    # If the term starts on a monthly anniversary of `anchor`, its length is counted from `anchor`.
    # Terms then start on 31 January, 28 February and 31 March, instead of drifting to the 28th.
    months = (starts_on.year - anchor.year) * 12 + starts_on.month - anchor.month
    elapsed = relativedelta(months=months)
    following = anchor + (elapsed + period) if anchor + elapsed == starts_on else starts_on + period
    latest = max(facts.terms, key=lambda term: day_number(term.ends_on), default=None)
    grace = latest.grace_days if latest else None
    return put_term(facts, Term(term_id, starts_on, following - DAY, grace, rejoin))


def cancel(facts: Facts, last_day: date) -> Facts:
    """Cancel after `last_day`. If no rejoin term had begun by then, rejoin terms are not ended."""
    check_date("last_day", last_day)
    if any(known.last_day == last_day for known in facts.cancellations):
        return facts
    if any(term.rejoin and term.starts_on <= last_day for term in facts.terms):
        return _cancel_every_term(facts, last_day)
    ended = facts.cancellation.ends_rejoins if facts.cancellation else ()
    return replace(facts, cancellation=Cancellation(last_day, ended))


def cancel_now(facts: Facts, today: date) -> Facts:
    old = facts.cancellation
    already = old and old.last_day < today and not facts.has_rejoined
    return facts if already else _cancel_every_term(facts, today - DAY)


def _cancel_every_term(facts: Facts, last_day: date) -> Facts:
    """End rejoin terms too. The cancellation that they followed is kept, for the older terms."""
    earlier = facts.cancellations if facts.has_rejoined else facts.earlier
    rejoins = tuple(sorted(term.term_id for term in facts.terms if term.rejoin))
    return replace(facts, cancellation=Cancellation(last_day, rejoins), earlier=earlier)


def withdraw_cancellation(facts: Facts) -> Facts:
    return replace(facts, cancellation=None)


def freeze(facts: Facts, new: Freeze) -> Facts:
    """Add a freeze, replacing any that starts on the same day."""
    new.checked()
    others = [old for old in facts.freezes if old.starts_on != new.starts_on]
    freezes = sorted([*others, new], key=lambda freeze: freeze.starts_on)
    return replace(facts, freezes=tuple(freezes))


def end_freeze(facts: Facts, starts_on: date, last_day: date | None) -> Facts:
    """Move a freeze's last day. A last day before its start removes the freeze."""
    found = next((old for old in facts.freezes if old.starts_on == starts_on), None)
    if last_day is not None and last_day < starts_on:
        rest = tuple(old for old in facts.freezes if old is not found)
        return replace(facts, freezes=rest)
    if found is None:
        raise NotFound(f"no freeze starts on {starts_on}")
    return freeze(facts, found._replace(ends_on=last_day))


def unfreeze(facts: Facts, day: date) -> Facts:
    """End every freeze that includes `day`, so that `day` is the first day with rights again."""
    for old in facts.freezes:
        if old.includes(day):
            facts = end_freeze(facts, old.starts_on, day - DAY)
    return facts
