"""A whole roster file, checked before anything is done with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from dayroll import sheets
from dayroll.errors import InvalidInput
from dayroll.memberships.coverage import day_number
from dayroll.memberships.edits import parse_period
from dayroll.memberships.facts import Cancellation, Facts, Term, removed_rejoin, sorted_terms
from dayroll.memberships.limits import MAX_TERMS
from dayroll.memberships.roster.columns import Columns
from dayroll.memberships.roster.dates import infer_date_order
from dayroll.memberships.roster.rows import (
    DATE_FIELDS,
    FileOptions,
    FileStatus,
    RosterRow,
    RowReader,
)
from dayroll.sheets import BadFile

# An id with more people, or more simultaneous rows, than these limits is probably a plan's id.
_MAX_PEOPLE = 2
_MAX_OVERLAP = 10


class FileMembership(NamedTuple):
    """One membership as the file has it."""

    line_number: int
    membership_id: str
    facts: Facts
    has_member_id: bool  # If false, `facts.member_id` is only the default.
    denying_statuses: Mapping[str, FileStatus]  # By term id, where not active.
    sequence: int


@dataclass(frozen=True)
class Roster:
    """A roster file that has been read and checked, ready for `app.rosters.load`.

    `tenants` has each tenant's memberships by id, `fields` the fields that the file has columns
    for, and `skipped` the number of rows that the options left out.
    """

    tenants: dict[str, dict[str, FileMembership]]
    timezones: dict[str, str]
    fields: frozenset[str]
    skipped: int


def read_roster(path: Path, tenant_id: str | None, options: FileOptions | None = None) -> Roster:
    """Read a roster. `tenant_id` is for rows that name none. Raises BadFile with every bad row."""
    options = options or FileOptions()
    columns = Columns(options.columns)
    sheet = sheets.read(path, columns.score, options.sheet, options.encoding)
    places = columns.locate(sheet.header)
    _require_dates(places, options)
    if tenant_id is None and "tenant_id" not in places:
        raise InvalidInput("the file has no tenant_id column; name the workspace with --tenant")

    problems: sheets.Problems = []
    rows = list(sheet.records(places, problems))
    spelt = ((n, cells[name]) for n, cells in rows for name in DATE_FIELDS if name in cells)
    reader = RowReader(options, options.date_order or infer_date_order(spelt))
    held: dict[tuple[str, str], list[RosterRow]] = {}
    timezones: dict[str, str] = {}
    skipped = 0
    for line_number, cells in rows:
        try:
            if (line := reader.read(line_number, cells)) is None:
                skipped += 1
                continue
            if (tenant := line.tenant_id or tenant_id) is None:
                raise InvalidInput("tenant_id is blank")
            if line.timezone and timezones.setdefault(tenant, line.timezone) != line.timezone:
                raise InvalidInput(f"{tenant} is in {timezones[tenant]} on an earlier line")
            held.setdefault((tenant, line.membership_id), []).append(line)
        except InvalidInput as error:
            problems.append((line_number, str(error)))

    tenants: dict[str, dict[str, FileMembership]] = {}
    for (tenant, membership_id), lines in held.items():
        try:
            tenants.setdefault(tenant, {})[membership_id] = _combine_rows(lines, options.shared_ids)
        except InvalidInput as error:
            problems.append((lines[-1].line_number, f"membership {membership_id!r}: {error}"))
    if problems:
        raise BadFile(problems)
    if not rows:
        raise InvalidInput(f"{path} has a header but no rows")
    return Roster(tenants, timezones, frozenset(places), skipped)


def _require_dates(places: Mapping[str, int], options: FileOptions) -> None:
    if "starts_on" not in places and options.starts_on is None:
        raise InvalidInput(
            "the file has no known starts_on column; name it with --column starts_on=HEADER, "
            "or give every row a date with --starts-on"
        )
    if options.period:
        parse_period(options.period)
    elif "ends_on" not in places and options.blank_end is None:
        raise InvalidInput(
            "the file has no known ends_on column; name it with --column ends_on=HEADER, "
            "or give every row a length with --period, such as P1Y"
        )


def _combine_rows(lines: list[RosterRow], shared_ids: bool) -> FileMembership:
    if len(lines) > 1 and not shared_ids:
        _require_one_holder(lines)
    terms: dict[str, Term] = {}
    denying_statuses: dict[str, FileStatus] = {}
    seen = set()
    # Terms that start on the same day get a suffix to their id. Taking the longest first gives each
    # term the same id however the file's rows are ordered.
    for line in sorted(lines, key=lambda line: -day_number(line.term and line.term.ends_on)):
        if (term := line.term) is None or (term, line.file_status) in seen:
            continue
        seen.add((term, line.file_status))
        if term.term_id in terms:
            if line.term_id:
                raise InvalidInput(f"term {term.term_id!r} is given twice, differently")
            term = term._replace(term_id=f"{term.term_id}.{len(terms)}")
        terms[term.term_id] = term
        if line.file_status is not FileStatus.ACTIVE:
            denying_statuses[term.term_id] = line.file_status

    latest_first = sorted(lines, key=lambda line: -day_number(line.term and line.term.starts_on))

    def latest(name: str) -> Any:
        return next(filter(None, (getattr(line, name) for line in latest_first)), None)

    def cancellation(last_day: date) -> Cancellation:
        ended = (line.term_id for line in lines if line.term_id and last_day in line.rejoin_ended)
        return Cancellation(last_day, tuple(sorted(ended)))

    last_day, member_id = latest("cancelled_after"), latest("member_id")
    facts = Facts(
        member_id or lines[0].membership_id,
        latest("plan"),
        sorted_terms(list(terms.values())),
        tuple(sorted({line.term_id for line in lines if line.term_id and line.term is None})),
        latest("freezes") or (),
        last_day and cancellation(last_day),
        tuple(map(cancellation, latest("earlier") or ())),
        sorted_terms(
            removed_rejoin(r.term_id, r.removed_rejoin_on)
            for r in lines
            if r.term_id and r.removed_rejoin_on
        ),
    )
    first = lines[0]
    where = (first.line_number, first.membership_id)
    return FileMembership(*where, facts, bool(member_id), denying_statuses, first.sequence)


def _require_one_holder(lines: Sequence[RosterRow]) -> None:
    """Refuse rows of several people: WordPress plug-ins call the plan's id `membership_id`."""
    members = {line.member_id for line in lines} - {None}
    people = {line.person for line in lines} - {""}
    spans = {line.term[1:3] for line in lines if line.term and not line.term_id}
    edges = sorted(
        e for first, last in spans for e in [(day_number(first), 1), (day_number(last) + 1, -1)]
    )
    depth = deepest = 0
    for _, step in edges:
        deepest = max(deepest, depth := depth + step)
    alike = sum(not line.term_id for line in lines) / max(1, len(spans))
    # One person's email address may change between terms. Two addresses at once are two people.
    held = {(line.person, *line.term[1:3]) for line in lines if line.person and line.term}
    shared = len(people) > 1 and (
        len(people) > _MAX_PEOPLE
        or any(
            a[0] != b[0] and day_number(max(a[1], b[1])) <= min(day_number(a[2]), day_number(b[2]))
            for a, b in combinations(list(held)[:MAX_TERMS], 2)
        )
    )
    if len(members) > 1 or shared or max(deepest, alike) > _MAX_OVERLAP:
        raise InvalidInput(
            f"its {len(lines)} rows, from line {lines[0].line_number}, seem to be different "
            "people's, so this column may be the plan; name the column that tells people apart "
            "with --column membership_id=HEADER, or pass --shared-ids if they are one membership"
        )
