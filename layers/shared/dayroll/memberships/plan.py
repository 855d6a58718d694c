"""The pure half of every membership change: plan it, and refuse it if it is not allowed.

Single writes, erasure, imports and sweeps differ only in the `Change` that they ask for.
`writer.py` commits and publishes the plan.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from dayroll.memberships.cache import Refreshed, first_cache, refresh_cache
from dayroll.memberships.facts import Facts
from dayroll.memberships.history import Cause
from dayroll.memberships.import_notes import ImportNotes
from dayroll.memberships.membership import Found, Membership, Tombstone
from dayroll.workspaces.workspace import Workspace


class Draft(NamedTuple):
    """What an edit wants a membership to hold. The last two fields apply only to a new one."""

    facts: Facts
    import_notes: ImportNotes
    announce: bool = True  # Whether enrolling it publishes an event.
    min_sequence: int = 0  # Its event sequence continues from at least this number.


# An edit is given what is stored, the workspace and the date. None leaves what is stored alone.
Edit = Callable[[Found, Workspace, date], Draft | None]


class Change(NamedTuple):
    """A request to change one membership. It is planned again if another writer gets in first."""

    membership_id: str
    edit: Edit
    cause: Cause
    business_date: date | None = None  # None means today in the workspace's zone.
    allowed_when_closed: bool = False
    erases: bool = False  # After the edit's events, only a tombstone is stored.


class Plan(NamedTuple):
    before: Found
    after: Found  # This is the same object as `before` if nothing is to be written.
    refreshed: Refreshed | None = None  # None means that no journal entry is recorded.


def plan_change(workspace: Workspace, before: Found, change: Change, day: date) -> Plan:
    """Work out the membership's new facts, cache, detections and events."""
    if not change.allowed_when_closed:
        workspace.require_open()
    if (draft := change.edit(before, workspace, day)) is None:
        return Plan(before, before)
    if not isinstance(before, Membership) or draft.facts is not before.facts:
        draft.facts.checked()
    if isinstance(before, Membership):
        return _plan_update(workspace, before, draft, day)
    return _plan_enrolment(workspace, change.membership_id, before, draft, day)


def keep_facts(found: Found, workspace: Workspace, day: date) -> Draft | None:
    """The edit that changes no fact, so that only the cache is brought up to date."""
    return Draft(found.facts, found.import_notes) if isinstance(found, Membership) else None


def _plan_update(workspace: Workspace, old: Membership, draft: Draft, day: date) -> Plan:
    if refreshed := refresh_cache(workspace, old, draft.facts, day):
        return Plan(old, _next_revision(old.membership_id, old, draft, refreshed), refreshed)
    same_notes = draft.import_notes == old.import_notes
    return Plan(old, old if same_notes else replace(old, import_notes=draft.import_notes))


def _plan_enrolment(
    workspace: Workspace, membership_id: str, erased: Tombstone | None, draft: Draft, day: date
) -> Plan:
    refreshed = first_cache(
        workspace, draft.facts, day, was_erased=erased is not None, announce=draft.announce
    )
    past = erased or Tombstone(0, 0)
    past = replace(past, sequence=max(past.sequence, draft.min_sequence))
    return Plan(erased, _next_revision(membership_id, past, draft, refreshed), refreshed)


def _next_revision(
    membership_id: str, past: Membership | Tombstone, draft: Draft, refreshed: Refreshed
) -> Membership:
    sequence, revision = past.sequence + len(refreshed.event_types), past.revision + 1
    return Membership(
        membership_id, draft.facts, draft.import_notes, refreshed.cache, sequence, revision
    )
