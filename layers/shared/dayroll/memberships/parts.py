"""A membership as separate parts, so that an edit can record what it replaced, and be undone.

The parts are `member_id`, `plan`, `cancellations`, `import_notes`, each `term ID` and each
`freeze DATE`. They are plain JSON, as journal entries hold them.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import Any, NamedTuple

import msgspec

from dayroll.memberships.facts import (
    Cancellation,
    Facts,
    Freeze,
    Term,
    removed_rejoin,
    sorted_terms,
)
from dayroll.memberships.import_notes import ImportNotes
from dayroll.memberships.stamps import UNSTAMPED, CancellationLog, Stamps, TermStamp

IMPORT_NOTES = "import_notes"
_TERM, _FREEZE = "term ", "freeze "


class Part(NamedTuple):
    """`value` is None where the membership has no such part. `stamp` is None if it has none."""

    value: Any = None
    stamp: Any = None


Parts = dict[str, Part]
Difference = dict[str, tuple[Part, Part]]  # Each part that an edit altered, before and after.


class _Struct(msgspec.Struct, omit_defaults=True):
    pass


class _TermValue(_Struct):
    """A removed term has no dates, other than the start of one that was a rejoin."""

    starts_on: date | None = None
    ends_on: date | None = None
    grace_days: int | None = None
    rejoin: bool = False
    cut_after: date | None = None
    removed: bool = False


class _FreezeValue(_Struct):
    ends_on: date | None
    credit: bool


class _CancellationsValue(_Struct):
    latest: Cancellation | None = None
    earlier: tuple[Cancellation, ...] = ()


def parts_of(facts: Facts, notes: ImportNotes, stamps: Stamps) -> Parts:
    rejoined_on = {term.term_id: term.starts_on for term in facts.removed_rejoins}
    terms = {term.term_id: _TermValue(*term[1:]) for term in facts.terms}
    terms |= {name: _TermValue(rejoined_on.get(name), removed=True) for name in facts.removed}
    cancellations = _CancellationsValue(facts.cancellation, facts.earlier)
    parts = {
        "member_id": (facts.member_id, stamps.member_id),
        "plan": (facts.plan, stamps.plan),
        "cancellations": (cancellations if facts.cancellations else None, stamps.cancellations),
        IMPORT_NOTES: (vars(notes) | {"corrected_terms": sorted(notes.corrected_terms)}, None),
        **{
            _TERM + name: (terms.get(name), stamps.terms.get(name))
            for name in (*terms, *stamps.terms)
        },
        **{f"{_FREEZE}{f.starts_on}": (_FreezeValue(*f[1:]), None) for f in facts.freezes},
    }
    stated = {
        name: (value, None if stamp in _NO_STAMP else stamp)
        for name, (value, stamp) in parts.items()
    }
    return {name: Part(*part) for name, part in _as_json(stated).items()}


def difference(before: Parts, after: Parts) -> Difference:
    pairs = {name: (before.get(name, Part()), after.get(name, Part())) for name in before | after}
    return {name: (old, new) for name, (old, new) in pairs.items() if old != new}


def from_parts(parts: Mapping[str, Part], stamps: Stamps) -> tuple[Facts, ImportNotes, Stamps]:
    """Put a membership together again. `stamps` supplies those that belong to no part."""
    convert = msgspec.convert
    terms = {
        name.removeprefix(_TERM): part for name, part in parts.items() if name.startswith(_TERM)
    }
    values = {
        name: convert(p.value, _TermValue) for name, p in terms.items() if p.value is not None
    }
    freezes = [
        Freeze(
            date.fromisoformat(name.removeprefix(_FREEZE)),
            *msgspec.structs.astuple(convert(part.value, _FreezeValue)),
        )
        for name, part in sorted(parts.items())
        if name.startswith(_FREEZE) and part.value
    ]
    member, plan, cancellations = parts["member_id"], parts["plan"], parts["cancellations"]
    cancelled = convert(cancellations.value or {}, _CancellationsValue)
    facts = Facts(
        member.value,
        plan.value,
        sorted_terms(
            Term(name, v.starts_on, v.ends_on, v.grace_days, v.rejoin, v.cut_after)
            for name, v in values.items()
            if v.starts_on and not v.removed
        ),
        tuple(sorted(name for name, v in values.items() if v.removed)),
        tuple(freezes),
        cancelled.latest,
        cancelled.earlier,
        sorted_terms(
            removed_rejoin(n, v.starts_on) for n, v in values.items() if v.removed and v.starts_on
        ),
    )
    stamps = replace(
        stamps,
        terms={name: convert(part.stamp, TermStamp) for name, part in terms.items() if part.stamp},
        member_id=issued_at("member_id", member),
        plan=issued_at("plan", plan),
        cancellations=convert(cancellations.stamp or {}, CancellationLog),
    )
    return facts, convert(parts[IMPORT_NOTES].value, ImportNotes), stamps


def issued_at(name: str, part: Part) -> datetime:
    """Return the stamp of the latest write to a part."""
    if part.stamp is None:
        return UNSTAMPED
    if name == "cancellations":
        return msgspec.convert(part.stamp, CancellationLog).latest
    return msgspec.convert(part.stamp[0] if name.startswith(_TERM) else part.stamp, datetime)


def term_part(term_id: str) -> str:
    return _TERM + term_id


def _as_json(value: object) -> Any:
    """Go through JSON's text, so that a part equals its copy in a journal entry."""
    return msgspec.json.decode(msgspec.json.encode(value))


_NO_STAMP = (UNSTAMPED, CancellationLog())
