"""What a file changes in a membership. A file may be old, so by default it only adds."""

from dataclasses import replace
from datetime import date
from typing import NamedTuple

from dayroll.memberships import edits
from dayroll.memberships.coverage import number
from dayroll.memberships.facts import Cancellation, Facts, Term, in_order
from dayroll.memberships.roster import statuses
from dayroll.memberships.roster.file import Incoming


class Rules(NamedTuple):
    today: date
    grace_days: int
    fields: frozenset[str]  # The columns that the file has.
    overwrite: bool


class Merged(NamedTuple):
    facts: Facts
    held_back: bool  # Something in the file was not applied.
    denied: int  # Rows whose status took away what their dates gave.


def merge(old: Facts | None, incoming: Incoming, rules: Rules) -> Merged:
    when = (rules.today, rules.grace_days)
    denied = len(statuses.contradicted(incoming.facts, incoming.stops, *when))
    if old is None:
        return Merged(statuses.deny(incoming.facts, incoming.stops, *when), False, denied)

    rows = len(incoming.facts.terms)
    incoming = _matched(old, incoming, named="term_id" in rules.fields)
    new, stops = incoming.facts, incoming.stops
    active = [term for term in new.terms if term.term_id not in stops]
    is_newer = new.last_end > old.last_end
    is_older = new.last_end < old.last_end or new.last_end <= (old.reopened_through or date.min)

    def settled(facts: Facts, may_restore: bool) -> Facts:
        # An export states its freezes and cancellations itself.
        if may_restore and "cancelled_after" not in rules.fields:
            facts = statuses.restore(facts, active, rules.today)
        return statuses.deny(facts, stops, *when)

    wanted = settled(_overwritten(old, new, rules.fields), is_newer or "status" in rules.fields)
    if rules.overwrite:
        return Merged(wanted, len(new.terms) < rows, denied)
    facts = _added(old, new, incoming.membership_id, is_older)
    if not is_older:
        facts = settled(facts, is_newer)
    applied = (
        len(new.terms) == rows
        and {term[:6] for term in wanted.terms} <= {term[:6] for term in facts.terms}
        and (facts.member_id, facts.freezes, facts.cancellations)
        == (wanted.member_id, wanted.freezes, wanted.cancellations)
    )
    return Merged(facts, not applied, 0 if statuses.contradicted(facts, stops, *when) else denied)


def _matched(old: Facts, incoming: Incoming, named: bool) -> Incoming:
    """The file's terms under the ids that they are stored with, less those that were removed."""
    new, ids = incoming.facts, {term.term_id for term in old.terms}
    in_file = {term.term_id for term in new.terms}
    unclaimed = {t.starts_on: t.term_id for t in old.terms if t.term_id not in in_file}
    terms: dict[str, Term] = {}
    for term in new.terms:
        if term.term_id in old.removed:
            continue
        if named or term.term_id in ids:
            terms[term.term_id] = term
        elif term.starts_on in unclaimed:
            terms[term.term_id] = term._replace(term_id=unclaimed.pop(term.starts_on))
        elif term.starts_on not in old.removed_starts:
            terms[term.term_id] = term
    stops = {
        terms[name].term_id: stated for name, stated in incoming.stops.items() if name in terms
    }
    member_id = new.member_id if incoming.names_member else old.member_id
    facts = replace(new, member_id=member_id, terms=tuple(terms.values()))
    return incoming._replace(facts=facts, stops=stops)


def _added(old: Facts, new: Facts, membership_id: str, is_older: bool) -> Facts:
    """The old facts, with new terms added and those that no one has corrected extended."""
    terms = {term.term_id: term for term in old.terms}
    for term in new.terms:
        was = terms.setdefault(term.term_id, term)
        if not was.corrected and number(term.ends_on) > number(was.ends_on):
            terms[term.term_id] = was._replace(ends_on=term.ends_on)
    facts = replace(
        old,
        terms=in_order(list(terms.values())),
        removed=tuple(sorted({*old.removed, *(t for t in new.removed if t not in terms)})),
        member_id=new.member_id if old.member_id == membership_id else old.member_id,
        plan=(old.plan or new.plan) if is_older else (new.plan or old.plan),
    )
    if is_older:
        return facts
    starts = {freeze.starts_on for freeze in old.freezes}
    for freeze in (freeze for freeze in new.freezes if freeze.starts_on not in starts):
        facts = edits.freeze(facts, freeze)
    return facts if old.cancellations else _with_cancellations(facts, new)


def _overwritten(old: Facts, new: Facts, fields: frozenset[str]) -> Facts:
    """The file's word for everything that it has a column for."""
    unsaid = {"grace_days", "rejoin", "cut_after"} - fields
    stored = {term.term_id: term for term in old.terms}

    def carried(term: Term) -> Term:
        was = stored.get(term.term_id, term)
        term = term._replace(**{name: getattr(was, name) for name in unsaid})
        return was if was[:6] == term[:6] else term

    facts = replace(
        old,
        member_id=new.member_id,
        plan=new.plan or old.plan,
        terms=in_order([carried(term) for term in new.terms]),
        removed=tuple(sorted({*old.removed, *new.removed})),
        freezes=new.freezes if "freezes" in fields else old.freezes,
    )
    return _with_cancellations(facts, new) if "cancelled_after" in fields else facts


def _with_cancellations(facts: Facts, new: Facts) -> Facts:
    """The file's, unless they differ only by naming terms that have since been removed."""

    def of_living(cancellation: Cancellation) -> Cancellation:
        ended = tuple(name for name in cancellation.ends_rejoins if name not in facts.removed)
        return replace(cancellation, ends_rejoins=ended)

    same = tuple(map(of_living, facts.cancellations)) == new.cancellations
    same = same and len(facts.earlier) == len(new.earlier)
    return facts if same else replace(facts, cancellation=new.cancellation, earlier=new.earlier)
