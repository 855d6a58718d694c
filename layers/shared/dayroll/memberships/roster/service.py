"""Importing a roster into the table, and exporting one from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TextIO

from dayroll import sheets
from dayroll.aws.parallel import chunks
from dayroll.backend import Backend
from dayroll.errors import InvalidInput, UnreadableRecord
from dayroll.memberships import store
from dayroll.memberships.history import Cause
from dayroll.memberships.membership import Found, Membership, Tombstone, even_if_pending
from dayroll.memberships.plan import Change, Draft, Moment, check_draft, draft_of
from dayroll.memberships.roster.export import EXPORT_HEADER, export_rows
from dayroll.memberships.roster.file import FileMembership, Roster
from dayroll.memberships.roster.merge import Merged, MergeRules, merge
from dayroll.memberships.roster.stamping import stamps_after_import
from dayroll.memberships.standing import Timeline
from dayroll.memberships.writer import MembershipWriter
from dayroll.paging import every

_CHUNK = 1999  # This many memberships and their workspace fill 20 batch reads of 100 items.


@dataclass
class ImportReport:
    """What an import did in one workspace.

    `held_back` counts the memberships for which something in the file was not applied.
    `rows_denied_by_status` counts the rows whose status took away rights that their dates gave.
    """

    tenant_id: str
    created: int = 0
    changed: int = 0
    unchanged: int = 0
    held_back: int = 0
    rows_denied_by_status: int = 0


class Rosters:
    """Imports and exports rosters, as `app.rosters`."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._store = backend, store.MembershipStore(backend)

    def load(
        self,
        roster: Roster,
        *,
        dry_run: bool = False,
        overwrite: bool = False,
        actor: str | None = None,
        progress: Callable[[int], object] = lambda memberships: None,
    ) -> list[ImportReport]:
        """Import what `read_roster` returned. Every membership is checked before any is written.

        Only `overwrite` lets the file's dates shorten or remove terms. `progress` is called with
        the number of memberships finished since its last call.
        """
        problems: sheets.Problems = []
        reports = []
        todo: list[tuple[str, list[Change]]] = []
        for tenant_id, memberships in roster.tenants.items():
            reports.append(report := ImportReport(tenant_id))
            importer = _Import(self._backend, tenant_id, roster.fields, overwrite, actor)
            for chunk in chunks(memberships.values(), _CHUNK):
                changes = importer.check(chunk, report, problems)
                todo += [(tenant_id, changes)] if changes and not dry_run else []
                progress(len(chunk) - (0 if dry_run else len(changes)))
        if problems:
            raise sheets.BadFile(problems)
        for tenant_id, changes in todo:
            MembershipWriter(self._backend).apply_packed(tenant_id, changes)
            progress(len(changes))
        return reports

    def export(self, tenant_id: str, out: TextIO) -> list[str]:
        """Write CSV, a term to a row, with today's standing. It imports again unchanged.

        Returns a message for each membership that is unreadable, and so is not in the file.
        """
        workspace = self._store.workspace(tenant_id)
        today = workspace.today(self._backend.clock.now())
        unreadable: list[str] = []
        memberships = every(
            lambda cursor: store.enrolled(self._store.roster(tenant_id, cursor, _CHUNK)),
            on_unreadable=unreadable.append,
        )
        rows = (row for m in memberships for row in export_rows(m, workspace, today))
        sheets.write(out, EXPORT_HEADER, rows)
        return unreadable


class _Import:
    """Compares a file's memberships of one workspace with the stored ones."""

    def __init__(
        self,
        backend: Backend,
        tenant_id: str,
        fields: frozenset[str],
        overwrite: bool,
        actor: str | None,
    ) -> None:
        self._store, self._clock = store.MembershipStore(backend), backend.clock
        self._tenant_id, self._fields, self._overwrite = tenant_id, fields, overwrite
        self._cause = Cause("import", actor)
        # Subscribers start from an export of the first import, so that one announces no one.
        self._announces = self._store.has_had_memberships(tenant_id)

    def check(
        self, chunk: list[FileMembership], report: ImportReport, problems: sheets.Problems
    ) -> list[Change]:
        """Count a chunk in `report`, and return a change for each membership that differs."""
        workspace, stored = self._store.read(self._tenant_id, [m.membership_id for m in chunk])
        workspace.require_open()
        now, changes = self._clock.now(), []
        moment = Moment(workspace, workspace.today(now), now)
        for from_file, (found, _) in zip(chunk, stored, strict=True):
            try:
                if isinstance(found, UnreadableRecord) and (
                    found.later_format or not self._overwrite
                ):
                    raise InvalidInput(str(found))
                if merged := self._merge(from_file, found, moment):
                    check_draft(from_file.membership_id, found, merged.draft)
            except InvalidInput as error:
                problems.append((from_file.line_number, str(error)))
                continue
            # With overwrite, even an unchanged membership is written, to advance its stamps.
            if _count(report, found, merged) or self._overwrite:
                edit, mends = partial(self._edit, from_file), self._overwrite
                changes.append(
                    Change(from_file.membership_id, self._cause, edit, replaces_damaged=mends)
                )
        return changes

    def _edit(self, from_file: FileMembership, found: Found, moment: Moment) -> Draft | None:
        if not (merged := self._merge(from_file, found, moment)):
            return None
        draft, grace_days = merged.draft, moment.workspace.grace_days
        announce = self._announces and Timeline(draft.facts, grace_days).has_rights_from(moment.day)
        return draft._replace(announce=announce, min_sequence=from_file.sequence)

    def _merge(self, from_file: FileMembership, found: Found, moment: Moment) -> Merged | None:
        """Returns None for an erased membership, which only `overwrite` brings back."""
        if isinstance(found, Tombstone) and not self._overwrite:
            return None
        old = draft_of(found, from_file.membership_id)
        rules = MergeRules(moment.day, moment.workspace.grace_days, self._fields, self._overwrite)
        merged = merge(old if even_if_pending(found) else None, from_file, rules)
        facts = merged.draft.facts
        stamps = stamps_after_import(
            old.stamps, old.facts, facts, moment.now, self._overwrite, self._fields
        )
        return merged._replace(draft=merged.draft._replace(stamps=stamps))


def _count(report: ImportReport, found: Found, merged: Merged | None) -> bool:
    """Count one membership. Returns whether it is to be written."""
    if merged is None:
        report.held_back += 1
        return False
    report.held_back += merged.held_back
    report.rows_denied_by_status += merged.denied_rows
    if isinstance(found, UnreadableRecord):
        report.changed += 1
    elif not isinstance(found, Membership):
        report.created += 1
    elif (found.facts, found.import_notes) != (merged.draft.facts, merged.draft.import_notes):
        report.changed += 1
    else:
        report.unchanged += 1
        return False
    return True
