"""Taking away the rights that a file's status column denies, and giving them back."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from dayroll.clock import DAY
from dayroll.memberships import edits
from dayroll.memberships.coverage import day_number
from dayroll.memberships.facts import Facts, Freeze, Term, sorted_terms
from dayroll.memberships.plan import Draft
from dayroll.memberships.roster.rows import FileStatus

DenyingStatuses = Mapping[str, FileStatus]  # Maps a term's id to its status, if that is not active.


def terms_to_deny(
    facts: Facts, statuses: DenyingStatuses, today: date, grace_days: int
) -> list[Term]:
    """List the terms that give rights today or later although their status says otherwise."""

    def gives_rights(term: Term) -> bool:
        status = statuses[term.term_id]
        if status is FileStatus.ON_HOLD and any(freeze.includes(today) for freeze in facts.freezes):
            return False
        grace = grace_days if term.grace_days is None else term.grace_days
        # Other systems call a member in grace "expired", so that status does not deny grace.
        grace = 0 if status is FileStatus.EXPIRED else grace
        last_day = min(day_number(term.ends_on) + grace, day_number(facts.cutoff(term)))
        return last_day >= day_number(today)

    return [term for term in facts.terms if term.term_id in statuses and gives_rights(term)]


def deny(draft: Draft, statuses: DenyingStatuses, today: date, grace_days: int) -> Draft:
    """End rights from today: cancel, freeze, or set `cut_after` on the denied terms alone.

    The last is done if the status is expired, or if another term still gives rights.
    """
    facts = draft.facts
    if not (denied := terms_to_deny(facts, statuses, today, grace_days)):
        return draft
    stated = {statuses[term.term_id] for term in denied}
    others = [term for term in facts.terms if term not in denied]
    if all(day_number(term.ends_on) < day_number(today) for term in others):
        notes = replace(draft.import_notes, denied_on=today)
        if stated == {FileStatus.CANCELLED}:
            return draft._replace(facts=edits.cancel_now(facts, today), import_notes=notes)
        if stated == {FileStatus.ON_HOLD} and facts.last_end >= today:
            return draft._replace(facts=edits.freeze(facts, _hold(today)), import_notes=notes)
    cut = [term._replace(cut_after=today - DAY) for term in denied]
    return draft._replace(facts=replace(facts, terms=sorted_terms(others + cut)))


def lift_denial(draft: Draft, active: list[Term], today: date) -> Draft:
    """Undo what `deny` did, if a term that is now `active` has time left. Other changes stay."""
    facts, notes = draft.facts, draft.import_notes
    live = {term.term_id for term in active if day_number(term.ends_on) >= day_number(today)}
    terms = tuple(t._replace(cut_after=None) if t.term_id in live else t for t in facts.terms)
    facts = replace(facts, terms=terms)
    if live and (since := notes.denied_on):
        notes = replace(notes, denied_on=None)
        if facts.cancellation and facts.cancellation.last_day == since - DAY:
            facts = edits.withdraw_cancellation(facts)
        if _hold(since) in facts.freezes:
            facts = edits.end_freeze(facts, since, today - DAY)
            notes = replace(notes, reopened_through=facts.last_end)
    return draft._replace(facts=facts, import_notes=notes)


def _hold(since: date) -> Freeze:
    """Return the freeze that an on-hold status makes."""
    return Freeze(since, None, credit=False)
