"""Moving a roster in and out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import TextIO

from dayroll import sheets
from dayroll.aws.clients import chunks
from dayroll.aws.queries import every
from dayroll.aws.table import Table
from dayroll.errors import InvalidInput
from dayroll.memberships import history, store
from dayroll.memberships.facts import Freeze
from dayroll.memberships.membership import Membership, Tombstone
from dayroll.memberships.refresh import Refreshed, enrol, refresh
from dayroll.memberships.roster.file import Incoming, Roster
from dayroll.memberships.roster.merge import Rules, merge
from dayroll.memberships.standing import Timeline
from dayroll.outbox.service import Outbox
from dayroll.sheets import BadFile
from dayroll.workspaces.workspace import Workspace

_CHUNK = 1999  # With the workspace, twenty full reads.

EXPORT_HEADER = (
    *("membership_id", "member_id", "plan", "term_id", "starts_on", "ends_on", "grace_days"),
    *("cut_after", "rejoin", "rejoin_ended", "term_removed"),
    *("cancelled_after", "earlier_cancellations", "freezes"),
    *("standing", "entitled", "access_through", "event_sequence"),
)


@dataclass
class Imported:
    """Counts of memberships, but for the rows whose status denied what their dates gave."""

    tenant_id: str
    created: int = 0
    changed: int = 0
    unchanged: int = 0
    held_back: int = 0
    rows_denied_by_status: int = 0


class Rosters:
    def __init__(self, table: Table, outbox: Outbox) -> None:
        self._table, self._aws, self._outbox = table, table.aws, outbox
        self._store = store.MembershipStore(table)

    def load(
        self,
        roster: Roster,
        *,
        dry_run: bool = False,
        overwrite: bool = False,
        actor: str | None = None,
        progress: Callable[[int], object] = lambda memberships: None,
    ) -> list[Imported]:
        """Check every membership against the store, and only then write those that differ."""
        reports, problems = [], sheets.Problems()
        todo: list[tuple[str, list[Incoming]]] = []
        for tenant_id, held in roster.tenants.items():
            reports.append(report := Imported(tenant_id))
            for part in chunks(held.values(), _CHUNK):
                differing = self._check(part, roster, overwrite, report, problems)
                todo.append((tenant_id, differing))
                progress(len(part) - (0 if dry_run else len(differing)))
        if problems:
            raise BadFile(problems)
        for tenant_id, part in [] if dry_run else todo:
            self._write(tenant_id, part, roster, overwrite, history.Cause("import", actor))
            progress(len(part))
        return reports

    def _read(
        self, tenant_id: str, part: list[Incoming], roster: Roster, overwrite: bool
    ) -> tuple[Workspace, Rules, list[store.Stored]]:
        workspace, found = self._store.read(tenant_id, [new.membership_id for new in part])
        workspace.require_open()
        today = workspace.today(self._aws.clock.now())
        return workspace, Rules(today, workspace.grace_days, roster.fields, overwrite), found

    def _check(
        self,
        part: list[Incoming],
        roster: Roster,
        overwrite: bool,
        report: Imported,
        problems: sheets.Problems,
    ) -> list[Incoming]:
        _, rules, found = self._read(report.tenant_id, part, roster, overwrite)
        differing = []
        for incoming, (old, _) in zip(part, found, strict=True):
            if isinstance(old, Tombstone) and not overwrite:  # An old file brings no one back.
                report.held_back += 1
                continue
            was = old.facts if isinstance(old, Membership) else None
            try:
                facts, held_back, denied = merge(was, incoming, rules)
                facts.checked()
            except InvalidInput as error:
                problems.append((incoming.line, str(error)))
                continue
            report.held_back += held_back
            report.rows_denied_by_status += denied
            report.created += was is None
            report.changed += was not in (None, facts)
            report.unchanged += was == facts
            differing += [incoming] * (was != facts)
        return differing

    def _write(
        self,
        tenant_id: str,
        part: list[Incoming],
        roster: Roster,
        overwrite: bool,
        cause: history.Cause,
    ) -> None:
        """Each membership is conditional on its version, so a racing renewal is not lost."""
        backoff = self._aws.backoff("importing memberships")
        while part:
            workspace, rules, found = self._read(tenant_id, part, roster, overwrite)
            now = self._aws.clock.now()
            planned = [
                (incoming, *history.record(tenant_id, stored, refreshed, cause, now))
                for incoming, stored in zip(part, found, strict=True)
                if (refreshed := _refreshed(workspace, stored, incoming, rules))
            ]
            made = self._table.commit_each([writes for _, writes, _ in planned])
            self._outbox.publish([plan[2] for plan, ok in zip(planned, made, strict=True) if ok])
            if part := [plan[0] for plan, ok in zip(planned, made, strict=True) if not ok]:
                backoff.wait()

    def export(self, tenant_id: str, out: TextIO) -> None:
        """Write CSV, a term to a row, with today's standing. It imports again unchanged."""
        workspace = self._store.workspace(tenant_id)
        today = workspace.today(self._aws.clock.now())
        items = every(lambda cursor: self._store.roster(tenant_id, cursor, _CHUNK))
        memberships = (m for item in items for m in store.living([item]))
        rows = (row for m in memberships for row in _export_rows(m, workspace, today))
        sheets.write(out, EXPORT_HEADER, rows)


def _refreshed(
    workspace: Workspace, stored: store.Stored, incoming: Incoming, rules: Rules
) -> Refreshed | None:
    old = stored.value
    if isinstance(old, Membership):
        return refresh(
            workspace, old, rules.today, merge(old.facts, incoming, rules).facts.checked()
        )
    if old and not rules.overwrite:
        return None
    facts = merge(None, incoming, rules).facts
    new = enrol(workspace, incoming.membership_id, facts, rules.today, old, silently=True)
    sequence = max(new.membership.sequence, incoming.sequence)
    return new._replace(membership=replace(new.membership, sequence=sequence))


def _export_rows(m: Membership, workspace: Workspace, today: date) -> Iterator[tuple[object, ...]]:
    facts, now = m.facts, Timeline(m.facts, workspace.grace_days).standing(today)
    who = (m.membership_id, facts.member_id, facts.plan)
    rest = (
        facts.cancellation and facts.cancellation.last_day,
        " & ".join(str(cancellation.last_day) for cancellation in facts.earlier),
        " & ".join(map(_freeze_text, facts.freezes)),
        *(now.status, now.entitled, now.access_through, m.sequence),
    )
    for term in facts.terms:
        ended = (str(c.last_day) for c in facts.cancellations if term.term_id in c.ends_rejoins)
        dates = (term.starts_on, term.ends_on or "lifetime", term.grace_days, term.cut_after)
        yield (*who, term.term_id, *dates, term.rejoin or None, " & ".join(ended), None, *rest)
    for term_id in facts.removed:
        yield (*who, term_id, *[None] * 6, True, *rest)


def _freeze_text(freeze: Freeze) -> str:
    return f"{freeze.starts_on}..{freeze.ends_on or ''}{'' if freeze.credit else ' uncredited'}"
