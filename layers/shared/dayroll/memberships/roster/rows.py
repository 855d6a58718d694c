"""One row of a roster file, as typed values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from dayroll.clock import DAY, check_date, check_zone
from dayroll.errors import InvalidInput
from dayroll.headers import fold
from dayroll.ids import check_id, check_name
from dayroll.memberships.edits import parse_period
from dayroll.memberships.facts import Freeze, Term
from dayroll.memberships.roster import dates
from dayroll.memberships.roster.dates import DateOrder
from dayroll.sheets import whole_number


class FileStatus(StrEnum):
    """What a word in a file's status column can mean."""

    ACTIVE = "active"  # The row's dates alone decide its rights.
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    ON_HOLD = "on-hold"


_STATUS_WORDS = {
    FileStatus.ACTIVE: "active current new grace ingrace paid trial trialing valid renewed "
    "upcoming lifetime pendingcancel pendingcancellation wcactive wcpendingcancel",
    FileStatus.CANCELLED: "cancelled canceled terminated deceased refunded admincancelled "
    "wccancelled resigned",
    FileStatus.EXPIRED: "expired lapsed inactive ended wcexpired",
    FileStatus.ON_HOLD: "onhold hold frozen paused suspended wconhold",
}
_STATUSES = {
    word: file_status for file_status, words in _STATUS_WORDS.items() for word in words.split()
}
_LIFETIME = {"lifetime", "never", "life", "forever", "neverexpires", "noexpiry", "unlimited"}
_BLANK = re.compile(r"|[-\u2013\u2014]+|#?n/?a|null|none|nan|nil|\\n", re.IGNORECASE)
_NO_DATE = re.compile(r"0|0000-00-00.*|(1970-01-01|1899-12-30)( 00:00:00)?")
_MANGLED = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)

DATE_FIELDS = (
    *("starts_on", "ends_on", "cut_after"),
    *("cancelled_after", "earlier_cancellations", "rejoin_ended"),
)


@dataclass(frozen=True)
class FileOptions:
    """Answers for a file that is ambiguous. They are the options of `dayroll import`.

    `columns` maps a field to its header, and `statuses` a status word to its meaning. `blank_end`
    is "lifetime", "skip", a date or a period. `starts_on` and `period` fill missing dates.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    blank_end: str | None = None
    starts_on: date | None = None
    period: str | None = None
    statuses: Mapping[str, str] = field(default_factory=dict)
    shared_ids: bool = False
    sheet: str | None = None
    encoding: str | None = None


class RosterRow(NamedTuple):
    line_number: int
    tenant_id: str | None
    timezone: str | None
    membership_id: str
    member_id: str | None
    plan: str | None
    person: str  # An email address or user name, read only to notice rows of different people.
    term_id: str | None
    term: Term | None  # None means that the row records a removed term.
    removed_rejoin_on: date | None  # The start of that removed term, if it was a rejoin.
    file_status: FileStatus
    rejoin_ended: tuple[date, ...]  # The last days of the cancellations that end this term.
    earlier: tuple[date, ...]
    cancelled_after: date | None
    freezes: tuple[Freeze, ...]
    sequence: int


class RowReader:
    def __init__(self, options: FileOptions, order: DateOrder) -> None:
        self._options = options
        self._parse = cache(lambda text: dates.parse(text, order))
        try:
            said = {fold(word): FileStatus(means) for word, means in options.statuses.items()}
        except ValueError:
            raise InvalidInput(f"a status must mean one of {', '.join(FileStatus)}") from None
        self._statuses = _STATUSES | said

    def read(self, number: int, cells: Mapping[str, str]) -> RosterRow | None:
        """Parse a row, or return None if the options say to skip it."""

        def optional(name: str) -> str | None:
            text = cells.get(name)
            return None if text is None or _BLANK.fullmatch(text) else text

        def date_list(name: str) -> tuple[date, ...]:
            text = optional(name)
            return tuple(self._date(name, part.strip()) for part in text.split("&")) if text else ()

        tenant_id, timezone = cells.get("tenant_id"), optional("timezone")
        membership_id = _id("membership_id", cells["membership_id"])
        member_id, term_id = optional("member_id"), optional("term_id")
        term = None
        if not (term_id and _is_yes(cells.get("term_removed", ""))):
            starts_on = self._start(cells)
            ends_on = self._end(cells, starts_on)
            if ends_on == "skip":
                return None
            assert not isinstance(ends_on, str)
            grace, cut = optional("grace_days"), optional("cut_after")
            term = Term(
                term_id or starts_on.isoformat(),
                starts_on,
                ends_on,
                whole_number("grace_days", grace) if grace else None,
                _is_yes(cells.get("rejoin", "")),
                self._date("cut_after", cut) if cut else None,
            ).checked()
        cancelled_after = optional("cancelled_after")
        return RosterRow(
            number,
            check_name("tenant_id", tenant_id) if tenant_id else None,
            timezone and check_zone(timezone),
            membership_id,
            member_id and _id("member_id", member_id),
            " ".join(cells.get("plan", "").split()) or None,
            cells.get("person", "").casefold(),
            term_id and _id("term_id", term_id),
            term,
            self._start(cells) if term is None and _is_yes(cells.get("rejoin", "")) else None,
            self._file_status(optional("status")),
            date_list("rejoin_ended"),
            date_list("earlier_cancellations"),
            self._date("cancelled_after", cancelled_after) if cancelled_after else None,
            self._freezes(optional("freezes")),
            whole_number("event_sequence", optional("event_sequence") or "0"),
        )

    def _date(self, name: str, text: str) -> date:
        try:
            day = self._parse(text)
        except InvalidInput as error:
            raise InvalidInput(f"{name} {error}") from None
        return day if day.year == date.max.year and name == "ends_on" else check_date(name, day)

    def _start(self, cells: Mapping[str, str]) -> date:
        text = cells.get("starts_on", "")
        if not _BLANK.fullmatch(text) and not text.startswith("0000"):
            return self._date("starts_on", text)
        if self._options.starts_on is None:
            raise InvalidInput("starts_on is blank; supply a date with --starts-on")
        return self._options.starts_on

    def _end(self, cells: Mapping[str, str], starts_on: date) -> date | str | None:
        text = cells.get("ends_on")
        if text is None or _BLANK.fullmatch(text) or _NO_DATE.fullmatch(text):
            meaning = self._options.blank_end or self._options.period
            if meaning is None:
                raise InvalidInput(
                    f"ends_on is {text!r}, which means lifetime in some systems and auto-renewing "
                    "in others; say which with --blank-end lifetime, skip, a date or a period"
                )
            if meaning == "skip":
                return meaning
            if meaning[:1] in "Pp":
                return starts_on + parse_period(meaning) - DAY
            text = meaning
        if not text[:1].isdigit() and fold(text) in _LIFETIME:
            return None
        day = self._date("ends_on", text)
        return None if day.year == date.max.year else day

    def _file_status(self, text: str | None) -> FileStatus:
        file_status = FileStatus.ACTIVE if text is None else self._statuses.get(fold(text))
        if file_status is None:
            raise InvalidInput(
                f"status {text!r:.40} is not known; say what it means with "
                f"--status WORD={'|'.join(FileStatus)}"
            )
        return file_status

    def _freezes(self, text: str | None) -> tuple[Freeze, ...]:
        """Parse a cell such as `2026-06-10..2026-06-19 & 2026-09-01.. uncredited`."""
        freezes = []
        for part in text.split("&") if text else ():
            span = part.strip().removesuffix("uncredited")
            first, dots, last = map(str.strip, span.partition(".."))
            if not dots:
                raise InvalidInput(f"freeze {part!r:.60} is not of the form FIRST..LAST")
            ends_on = self._date("freeze", last) if last else None
            freezes.append(Freeze(self._date("freeze", first), ends_on, span == part.strip()))
        return tuple(freeze.checked() for freeze in freezes)


def _id(name: str, text: str) -> str:
    if _MANGLED.fullmatch(text):
        raise InvalidInput(f"{name} {text!r} was rounded by a spreadsheet; save the column as text")
    if not text:
        raise InvalidInput(f"{name} is blank")
    return check_id(name, text)


def _is_yes(text: str) -> bool:
    return text.casefold() in ("yes", "y", "true", "1")
