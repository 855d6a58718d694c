"""The rows of a roster file, as typed values."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import cache
from typing import NamedTuple

from dayroll.clock import check_zone
from dayroll.errors import InvalidInput
from dayroll.files.cells import as_flag, as_id, is_blank, readable, whole_number
from dayroll.files.findings import Findings, Question
from dayroll.files.layout import Layout, column_answer
from dayroll.files.options import FileOptions
from dayroll.ids import check_id, check_name
from dayroll.memberships.block import Block
from dayroll.memberships.facts import Credit, Freeze, Term
from dayroll.memberships.roster import list_cells
from dayroll.memberships.roster.columns import EXPORT_FIELDS, LIST_FIELDS, is_export
from dayroll.memberships.roster.records import LocalRules
from dayroll.memberships.roster.status_words import (
    STATUS_FIELDS,
    FileStatus,
    StatedStatus,
    StatusReader,
)
from dayroll.memberships.roster.term_dates import TermDates

# Gives a tenant's rules. The second argument is the zone that the file states, if any.
RulesOf = Callable[[str, str | None], LocalRules]


class Exported(NamedTuple):
    """The fields that Dayroll's own export adds to a row."""

    term_id: str | None = None
    is_removed: bool = False  # The row records a removed term.
    rejoin: bool = False
    cut_after: date | None = None
    rejoin_ended: tuple[date, ...] = ()  # The last days of the cancellations that end this term.
    earlier: tuple[date, ...] = ()
    cancelled_after: date | None = None
    freezes: tuple[Freeze, ...] = ()
    sequence: int = 0
    dependants: tuple[str, ...] = ()
    credits: tuple[Credit, ...] = ()
    blocks: tuple[Block, ...] = ()


class RosterRow(NamedTuple):
    line_number: int
    tenant_id: str
    membership_id: str
    member_id: str | None
    person: str  # An email address or a name, read only to notice rows of different people.
    term: Term  # For a removed term, only the id and a rejoin's start mean anything.
    status: StatedStatus
    exported: Exported


_NOT_EXPORTED = Exported()
_SKIPPED_BY_STATUS = "--status WORD=skip"


def is_placeholder(id_cell: str) -> bool:
    """Whether an id stands for none, as WordPress gives every guest the user id 0."""
    return id_cell == "0" or is_blank(id_cell)


class RowReader:
    def __init__(
        self,
        layout: Layout,
        options: FileOptions,
        dates: TermDates,
        rules_of: RulesOf,
        findings: Findings,
    ) -> None:
        self.timezones: dict[str, str] = {}
        self.rules: dict[str, LocalRules] = {}
        self.skipped: dict[str, list[int]] = {}
        self._layout, self._dates, self._findings = layout, dates, findings
        self._rules_of, self._statuses = rules_of, StatusReader(options)
        self._is_export = is_export(layout)
        self._status_fields = [field for field in STATUS_FIELDS if field in layout.fields]
        self._has_export_fields = any(
            field in layout.fields for field in (*EXPORT_FIELDS, *LIST_FIELDS)
        )
        self._status = cache(self._read_status)

    def rows(self, default_tenant: str | None) -> Iterator[RosterRow]:
        """Yield each row that can be read. The cause of any other goes to the findings."""
        fields, numbers = self._layout.fields, self._layout.sheet.line_numbers
        lines = zip(*(column.cells for column in fields.values()), strict=True)
        for index, (number, line) in enumerate(zip(numbers, lines, strict=True)):
            try:
                row = self._read(number, dict(zip(fields, line, strict=True)), default_tenant)
            except InvalidInput as error:
                self._findings.add(error, number)
                continue
            if isinstance(row, str):
                self.skipped.setdefault(row, []).append(number)
            elif " " in row.membership_id and self._has_one_cell(index):
                cause = f"{row.membership_id!r} stands alone; if it is a heading, delete its row"
                self._findings.add(InvalidInput(cause), number)
            else:
                yield row

    def _has_one_cell(self, index: int) -> bool:
        columns = self._layout.sheet.columns
        return len(columns) > 2 and sum(bool(column.cells[index]) for column in columns) == 1

    def _read(
        self, number: int, cells: Mapping[str, str], default_tenant: str | None
    ) -> RosterRow | str:
        """Return the row, or the reason for which it is left out."""
        tenant = self._tenant(cells, default_tenant)
        rules = self.rules[tenant]
        said = tuple([cells[field] for field in self._status_fields])
        if said and self._status(said, None, rules)[0].meaning is FileStatus.SKIP:
            return _SKIPPED_BY_STATUS
        exported = self._exported(cells) if self._has_export_fields else _NOT_EXPORTED
        start, end = cells.get("starts_on"), cells.get("ends_on")
        if exported.is_removed:
            dates = self._dates.read(start, start, rules) if exported.rejoin else None
        else:
            dates = self._dates.read(start, end, rules)
        if isinstance(dates, str):
            return dates
        starts_on, ends_on, questions = dates or (rules.today, None, ())
        status, status_questions = self._status(said, starts_on, rules)
        if status.meaning is FileStatus.SKIP:  # This answer depended on the start.
            return _SKIPPED_BY_STATUS
        for question in questions + status_questions:
            self._findings.add(question, number)
        grace = self._optional("grace_days", cells)
        plan = readable("plan", cells.get("plan", ""))
        term = Term(
            exported.term_id or starts_on.isoformat(),
            starts_on,
            ends_on,
            whole_number("grace_days", grace) if grace else None,
            exported.rejoin,
            exported.cut_after,
            (plan if self._is_export else " ".join(plan.split())) or None,
        ).checked()
        return RosterRow(
            number,
            tenant,
            self._membership_id(cells["membership_id"]),
            self._optional_id("member_id", cells),
            "" if is_blank(person := cells.get("person", "")) else person.casefold(),
            term,
            status,
            exported,
        )

    def _tenant(self, cells: Mapping[str, str], default: str | None) -> str:
        tenant = readable("tenant_id", cells.get("tenant_id", "")) or default
        if tenant is None:
            raise InvalidInput("tenant_id is blank")
        if zone_name := self._optional("timezone", cells):
            zone_name = check_zone(zone_name)
            if self.timezones.setdefault(tenant, zone_name) != zone_name:
                raise InvalidInput(f"{tenant!r} is in {self.timezones[tenant]} on an earlier line")
        if tenant not in self.rules:
            self.rules[tenant] = self._rules_of(check_name("tenant_id", tenant), zone_name)
        return tenant

    def _read_status(
        self, said: tuple[str, ...], starts_on: date | None, rules: LocalRules
    ) -> tuple[StatedStatus, tuple[Question, ...]]:
        """A word that is not known counts as active, so that the rest of its row is checked."""

        def read_date(field: str, cell: str) -> date | None:
            return self._dates.optional(field, cell, rules.timezone)

        cells = dict(zip(self._status_fields, said, strict=True))
        try:
            return self._statuses.read(cells, read_date, starts_on or date.min, rules.today), ()
        except Question as question:
            return StatedStatus(), (question,)

    def _membership_id(self, cell: str) -> str:
        if cell:
            return check_id("membership_id", as_id("membership_id", cell, self._is_export))
        fields = self._layout.fields
        others = [
            fields[f] for f in ("member_id", "person") if f in fields and all(fields[f].cells)
        ]
        advice = f", or use {column_answer('membership_id', others)}" if others else ""
        raise InvalidInput(f"membership_id is blank; fill it in{advice}")

    def _optional(self, field: str, cells: Mapping[str, str]) -> str | None:
        cell = cells.get(field)
        return None if not cell or is_blank(cell) else readable(field, cell)

    def _optional_id(self, field: str, cells: Mapping[str, str]) -> str | None:
        """In an export, NA and 0 are ids. In any other file they are blanks."""
        cell = cells.get(field)
        if not cell or (not self._is_export and is_placeholder(cell)):
            return None
        return check_id(field, as_id(field, cell, self._is_export))

    def _exported(self, cells: Mapping[str, str]) -> Exported:
        def dates(field: str) -> tuple[date, ...]:
            parts = (self._optional(field, cells) or "").split("&")
            return tuple(filter(None, (self._dates.optional(field, p.strip()) for p in parts)))

        def is_yes(field: str) -> bool:
            return bool(as_flag(self._optional(field, cells) or ""))

        term_id = self._optional_id("term_id", cells)
        return Exported(
            term_id,
            bool(term_id) and is_yes("term_removed"),
            is_yes("rejoin"),
            min(dates("cut_after"), default=None),
            dates("rejoin_ended"),
            dates("earlier_cancellations"),
            min(dates("cancelled_after"), default=None),
            self._freezes(self._optional("freezes", cells)),
            whole_number("event_sequence", self._optional("event_sequence", cells) or "0"),
            list_cells.parse_dependants(self._optional("dependant_ids", cells)),
            list_cells.parse_credits(self._optional("day_credits", cells)),
            list_cells.parse_blocks(self._optional("member_blocks", cells)),
        )

    def _freezes(self, text: str | None) -> tuple[Freeze, ...]:
        """Parse a cell such as `2026-06-10..2026-06-19 & 2026-09-01.. uncredited`."""
        freezes = []
        for part in text.split("&") if text else ():
            span = part.strip().removesuffix("uncredited")
            first, dots, last = map(str.strip, span.partition(".."))
            starts_on, ends_on = (self._dates.optional("freeze", day) for day in (first, last))
            if not dots or starts_on is None:
                raise InvalidInput(f"freeze {part!r:.60} is not of the form FIRST..LAST")
            freezes.append(Freeze(starts_on, ends_on, span == part.strip()).checked())
        return tuple(freezes)
