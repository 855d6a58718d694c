"""What a file changes in a membership. A file may be old, so by default it only adds."""

from dataclasses import replace
from datetime import date
from typing import NamedTuple

from dayroll.clock import DAY
from dayroll.memberships import edits
from dayroll.memberships.coverage import number
from dayroll.memberships.facts import Facts, Freeze, Term, in_order
from dayroll.memberships.roster.file import Incoming
from dayroll.memberships.roster.lines import Stated


class Rules(NamedTuple):
    today: date
    grace_days: int
    fields: frozenset[str]  # The columns that the file has.
    overwrite: bool


class Merged(NamedTuple):
    facts: Facts
    held_back: bool  # Something in the file was not applied.


def merge(old: Facts | None, incoming: Incoming, rules: Rules) -> Merged:
    new = incoming.facts
    if old is None:
        return Merged(_stopped(new, incoming, rules), False)
    member_id = new.member_id if incoming.names_member else old.member_id
    kept = [term for term in new.terms if term.term_id not in old.removed]
    wanted = _stopped(_overwritten(old, new, kept, member_id, rules), incoming, rules)
    if rules.overwrite:
        return Merged(wanted, len(kept) < len(new.terms))

    newer = old.reopened or _last_end(old) > _last_end(new)
    facts = replace(
        old,
        terms=in_order(_lengthened(old, kept, named="term_id" in rules.fields)),
        removed=tuple(sorted({*old.removed, *(t for t in new.removed if not old.term(t))})),
        member_id=member_id if old.member_id == incoming.membership_id else old.member_id,
        plan=new.plan if new.plan and (old.plan is None or not newer) else old.plan,
    )
    if not newer:
        starts = {freeze.starts_on for freeze in old.freezes}
        for freeze in (freeze for freeze in new.freezes if freeze.starts_on not in starts):
            facts = edits.freeze(facts, freeze)
        facts = replace(facts, cancellation=old.cancellation or new.cancellation)
        facts = _stopped(facts, incoming, rules)
    spans = {term[1:3] for term in facts.terms}
    applied = all(term[1:3] in spans for term in new.terms) and (
        (facts.member_id, facts.freezes, facts.cancellation)
        == (wanted.member_id, wanted.freezes, wanted.cancellation)
    )
    return Merged(facts, not applied)


def denied(incoming: Incoming, rules: Rules) -> list[Term]:
    """Terms whose dates give rights today or later, and whose status says otherwise."""
    return _denied(incoming.facts, incoming, rules)


def _last_end(facts: Facts) -> int:
    return max((number(term.ends_on) for term in facts.terms), default=0)


def _lengthened(old: Facts, terms: list[Term], named: bool) -> list[Term]:
    """The old terms, with new ones added and those that no one has corrected extended."""
    by_id = {term.term_id: term for term in old.terms}
    spans = {term[1:3] for term in old.terms}
    for term in terms:
        if (was := by_id.get(term.term_id)) is None:
            if named or term[1:3] not in spans:  # Else it is there under its invoice's id.
                by_id[term.term_id] = term
        elif not was.corrected and number(term.ends_on) > number(was.ends_on):
            by_id[term.term_id] = was._replace(ends_on=term.ends_on)
    return list(by_id.values())


def _overwritten(old: Facts, new: Facts, terms: list[Term], member_id: str, rules: Rules) -> Facts:
    """The file's word for everything that it has a column for."""

    def carried(term: Term) -> Term:
        if (was := old.term(term.term_id)) is None:
            return term
        unsaid = {"grace_days", "rejoin", "cut_after"} - rules.fields
        term = term._replace(**{name: getattr(was, name) for name in unsaid})
        return was if was[:6] == term[:6] else term

    return replace(
        old,
        member_id=member_id,
        plan=new.plan or old.plan,
        terms=in_order([carried(term) for term in terms]),
        removed=tuple(sorted({*old.removed, *new.removed})),
        freezes=new.freezes if "freezes" in rules.fields else old.freezes,
        cancellation=new.cancellation if "cancelled_after" in rules.fields else old.cancellation,
    )


def _denied(facts: Facts, incoming: Incoming, rules: Rules) -> list[Term]:
    def gives_rights(term: Term) -> bool:
        grace = rules.grace_days if term.grace_days is None else term.grace_days
        # An expired status is just what other systems call a member in grace.
        grace = 0 if incoming.stops[term.term_id] is Stated.EXPIRED else grace
        last = min(number(term.ends_on) + grace, number(facts.limit(term)))
        return last >= number(rules.today)

    return [term for term in facts.terms if term.term_id in incoming.stops and gives_rights(term)]


def _stopped(facts: Facts, incoming: Incoming, rules: Rules) -> Facts:
    """Take away, from today, the rights that the status column denies."""
    if not incoming.stops or not (stopped := _denied(facts, incoming, rules)):
        return facts
    today = rules.today
    stated = {incoming.stops[term.term_id] for term in stopped}
    others = [term for term in facts.terms if term not in stopped]
    if all(number(term.ends_on) < number(today) for term in others):
        if stated == {Stated.CANCELLED}:
            return edits.cancel(facts, today - DAY)
        if stated == {Stated.ON_HOLD} and _last_end(facts) >= number(today):
            is_frozen = any(freeze.holds(today) for freeze in facts.freezes)
            return facts if is_frozen else edits.freeze(facts, Freeze(today, None, credit=False))
    cut = [term._replace(cut_after=today - DAY) for term in stopped]
    return replace(facts, terms=in_order(others + cut))
