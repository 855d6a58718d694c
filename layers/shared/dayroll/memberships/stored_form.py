"""A membership as the JSON that the table holds.

Writes are billed by size, so terms and freezes are arrays, and defaults are left out.
"""

from datetime import date
from typing import NamedTuple

import msgspec
from pynamodb.attributes import Attribute
from pynamodb.constants import STRING

from dayroll.memberships.facts import Cancellation, Facts, Freeze, Term
from dayroll.memberships.import_notes import ImportNotes
from dayroll.memberships.membership import Cache, Membership


class _StoredTerm(NamedTuple):
    term_id: str
    starts_on: date
    ends_on: date | None
    grace_days: int | None
    rejoin: bool
    cut_after: date | None
    corrected: bool


class _StoredFacts(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Format 1 keeps the import's notes in the same object as the facts."""

    member_id: str
    plan: str | None = None
    terms: tuple[_StoredTerm, ...] = ()
    removed: tuple[str, ...] = ()
    freezes: tuple[Freeze, ...] = ()
    cancellation: Cancellation | None = None
    earlier: tuple[Cancellation, ...] = ()
    removed_starts: tuple[date, ...] = ()
    reopened_through: date | None = None
    denied_on: date | None = None


class _StoredMembership(msgspec.Struct, forbid_unknown_fields=True):
    membership_id: str
    facts: _StoredFacts
    cache: Cache
    sequence: int
    revision: int


_decode = msgspec.json.Decoder(_StoredMembership).decode


class MembershipAttribute(Attribute[Membership]):
    attr_type = STRING

    def serialize(self, value: Membership) -> str:
        facts, notes = value.facts, value.import_notes
        stored_facts = _StoredFacts(
            facts.member_id,
            facts.plan,
            tuple(_StoredTerm(*t, t.term_id in notes.corrected_terms) for t in facts.terms),
            facts.removed,
            facts.freezes,
            facts.cancellation,
            facts.earlier,
            notes.removed_starts,
            notes.reopened_through,
            notes.denied_on,
        )
        stored = _StoredMembership(
            value.membership_id, stored_facts, value.cache, value.sequence, value.revision
        )
        return msgspec.json.encode(stored).decode()

    def deserialize(self, value: str) -> Membership:
        stored = _decode(value)
        f = stored.facts
        terms = tuple([Term(*term[:6]) for term in f.terms])
        facts = Facts(f.member_id, f.plan, terms, f.removed, f.freezes, f.cancellation, f.earlier)
        corrected = frozenset([term.term_id for term in f.terms if term.corrected])
        notes = ImportNotes(corrected, f.removed_starts, f.reopened_through, f.denied_on)
        return Membership(
            stored.membership_id, facts, notes, stored.cache, stored.sequence, stored.revision
        )
