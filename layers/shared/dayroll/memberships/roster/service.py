"""Importing a roster into the table, and exporting one from it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TextIO

from dayroll import sheets
from dayroll.aws.parallel import chunks
from dayroll.backend import Backend
from dayroll.errors import InvalidInput
from dayroll.memberships import store
from dayroll.memberships.history import Cause
from dayroll.memberships.membership import Found, Membership, Tombstone
from dayroll.memberships.plan import Change, Draft
from dayroll.memberships.roster.export import EXPORT_HEADER, export_rows
from dayroll.memberships.roster.file import FileMembership, Roster
from dayroll.memberships.roster.merge import Merged, MergeRules, merge
from dayroll.memberships.writer import MembershipWriter
from dayroll.paging import every
from dayroll.workspaces.workspace import Workspace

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

        Only `overwrite` lets the file shorten or remove what is stored. `progress` is called with
        the number of memberships finished since its last call.
        """
        importer = _Import(self._backend, roster.fields, overwrite, Cause("import", actor))
        reports = []
        todo: list[tuple[str, list[Change]]] = []
        for tenant_id, memberships in roster.tenants.items():
            reports.append(report := ImportReport(tenant_id))
            for chunk in chunks(memberships.values(), _CHUNK):
                changes = importer.check(chunk, report)
                todo += [(tenant_id, changes)] if changes and not dry_run else []
                progress(len(chunk) - (0 if dry_run else len(changes)))
        if importer.problems:
            raise sheets.BadFile(importer.problems)
        for tenant_id, changes in todo:
            MembershipWriter(self._backend).apply_packed(tenant_id, changes)
            progress(len(changes))
        return reports

    def export(self, tenant_id: str, out: TextIO) -> None:
        """Write CSV, a term to a row, with today's standing. It imports again unchanged."""
        workspace = self._store.workspace(tenant_id)
        today = workspace.today(self._backend.clock.now())
        items = every(lambda cursor: self._store.roster(tenant_id, cursor, _CHUNK))
        memberships = (m for item in items for m in store.not_erased([item]))
        rows = (row for m in memberships for row in export_rows(m, workspace, today))
        sheets.write(out, EXPORT_HEADER, rows)


class _Import:
    """Compares one file's memberships with the stored ones, collecting `problems`."""

    def __init__(
        self, backend: Backend, fields: frozenset[str], overwrite: bool, cause: Cause
    ) -> None:
        self._backend, self._fields, self._overwrite = backend, fields, overwrite
        self._cause = cause
        self.problems: sheets.Problems = []

    def check(self, chunk: list[FileMembership], report: ImportReport) -> list[Change]:
        """Count a chunk in `report`, and return a change for each membership that differs."""
        ids = [from_file.membership_id for from_file in chunk]
        workspace, stored = store.MembershipStore(self._backend).read(report.tenant_id, ids)
        workspace.require_open()
        today, changes = workspace.today(self._backend.clock.now()), []
        for from_file, (found, _) in zip(chunk, stored, strict=True):
            try:
                merged = self._merge(from_file, found, workspace, today)
            except InvalidInput as error:
                self.problems.append((from_file.line_number, str(error)))
                continue
            if _count(report, found, merged):
                edit = partial(self._edit, from_file)
                changes.append(Change(from_file.membership_id, edit, self._cause))
        return changes

    def _edit(
        self, from_file: FileMembership, found: Found, workspace: Workspace, today: date
    ) -> Draft | None:
        merged = self._merge(from_file, found, workspace, today)
        return merged.draft if merged else None

    def _merge(
        self, from_file: FileMembership, found: Found, workspace: Workspace, today: date
    ) -> Merged | None:
        """Returns None for an erased membership, which only `overwrite` brings back."""
        if isinstance(found, Tombstone) and not self._overwrite:
            return None
        rules = MergeRules(today, workspace.grace_days, self._fields, self._overwrite)
        merged = merge(found if isinstance(found, Membership) else None, from_file, rules)
        merged.draft.facts.checked()
        return merged


def _count(report: ImportReport, found: Found, merged: Merged | None) -> bool:
    """Count one membership. Returns whether it is to be written."""
    if merged is None:
        report.held_back += 1
        return False
    report.held_back += merged.held_back
    report.rows_denied_by_status += merged.denied_rows
    if not isinstance(found, Membership):
        report.created += 1
    elif (found.facts, found.import_notes) != (merged.draft.facts, merged.draft.import_notes):
        report.changed += 1
    else:
        report.unchanged += 1
        return False
    return True
