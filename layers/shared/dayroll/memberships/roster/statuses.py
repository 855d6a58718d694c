"""Taking away the rights that a file's status column denies, and giving them back."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from dayroll.clock import DAY
from dayroll.memberships import edits
from dayroll.memberships.coverage import number
from dayroll.memberships.facts import Facts, Freeze, Term, in_order
from dayroll.memberships.roster.lines import Stated

Stops = Mapping[str, Stated]


def contradicted(facts: Facts, stops: Stops, today: date, grace_days: int) -> list[Term]:
    """Terms that give rights today or later, though their status says otherwise."""

    def gives_rights(term: Term) -> bool:
        stated = stops[term.term_id]
        if stated is Stated.ON_HOLD and any(freeze.holds(today) for freeze in facts.freezes):
            return False
        grace = grace_days if term.grace_days is None else term.grace_days
        # Expired is just what other systems call a member in grace.
        grace = 0 if stated is Stated.EXPIRED else grace
        return min(number(term.ends_on) + grace, number(facts.limit(term))) >= number(today)

    return [term for term in facts.terms if term.term_id in stops and gives_rights(term)]


def deny(facts: Facts, stops: Stops, today: date, grace_days: int) -> Facts:
    """From today. Where the member has another live term, only the denied ones are cut short."""
    if not (denied := contradicted(facts, stops, today, grace_days)):
        return facts
    stated = {stops[term.term_id] for term in denied}
    others = [term for term in facts.terms if term not in denied]
    if all(number(term.ends_on) < number(today) for term in others):
        if stated == {Stated.CANCELLED}:
            return replace(edits.cancel_now(facts, today), denied_on=today)
        if stated == {Stated.ON_HOLD} and facts.last_end >= today:
            return replace(edits.freeze(facts, _hold(today)), denied_on=today)
    cut = [term._replace(cut_after=today - DAY) for term in denied]
    return replace(facts, terms=in_order(others + cut))


def restore(facts: Facts, active: list[Term], today: date) -> Facts:
    """Undo what `deny` did, given the rows that are now active. Others' changes stay."""
    live = {term.term_id for term in active if number(term.ends_on) >= number(today)}
    terms = tuple(t._replace(cut_after=None) if t.term_id in live else t for t in facts.terms)
    facts = replace(facts, terms=terms)
    if not live or (since := facts.denied_on) is None:
        return facts
    if facts.cancellation and facts.cancellation.last_day == since - DAY:
        facts = replace(facts, cancellation=None)
    if _hold(since) in facts.freezes:
        facts = edits.end_freeze(facts, since, today - DAY)
    return replace(facts, denied_on=None)


def _hold(since: date) -> Freeze:
    return Freeze(since, None, credit=False)
