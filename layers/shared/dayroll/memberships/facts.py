"""What is known of a membership: its terms, freezes and cancellation."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from dayroll.clock import check_date
from dayroll.errors import InvalidInput
from dayroll.ids import check_id, check_path_id
from dayroll.workspaces.workspace import check_days

MAX_TERMS = 1000  # Removed ones included. With the longest ids, this still fits one item.
MAX_FREEZES = 100
MAX_CANCELLATIONS = 50


# Terms and freezes are tuples because tuples are stored as arrays, and writes are billed by size.
class Term(NamedTuple):
    term_id: str
    starts_on: date
    ends_on: date | None  # None is for life.
    grace_days: int | None = None  # None follows the workspace.
    rejoin: bool = False
    cut_after: date | None = None  # Set by an import's status column.
    corrected: bool = False  # Changed by hand, so that an import leaves it alone.

    def checked(self) -> "Term":
        check_path_id("term_id", self.term_id)
        _check_span(self.starts_on, self.ends_on)
        if self.grace_days is not None:
            check_days("grace_days", self.grace_days)
        return self


class Freeze(NamedTuple):
    starts_on: date
    ends_on: date | None  # None is open-ended.
    credit: bool = True

    def checked(self) -> "Freeze":
        _check_span(self.starts_on, self.ends_on)
        return self

    def holds(self, day: date) -> bool:
        return self.starts_on <= day <= (self.ends_on or date.max)


@dataclass(frozen=True)
class Cancellation:
    last_day: date
    ends_rejoins: tuple[str, ...] = ()  # The rejoin terms that it was made to end.

    def binds(self, term: Term) -> bool:
        return not term.rejoin or term.term_id in self.ends_rejoins


@dataclass(frozen=True)
class Facts:
    member_id: str
    plan: str | None = None
    terms: tuple[Term, ...] = ()
    removed: tuple[str, ...] = ()  # Tombstones of terms.
    freezes: tuple[Freeze, ...] = ()
    cancellation: Cancellation | None = None
    earlier: tuple[Cancellation, ...] = ()  # Those that the member came back from. They stand.
    # What lets an import tell an old file from a new one, and its own doing from anyone else's:
    removed_starts: tuple[date, ...] = ()
    reopened_through: date | None = None  # The last end when a freeze or cancellation was lifted.
    denied_on: date | None = None  # When a file's status froze or cancelled it.

    @property
    def cancellations(self) -> tuple[Cancellation, ...]:
        return (*self.earlier, self.cancellation) if self.cancellation else self.earlier

    @property
    def last_end(self) -> date:
        return max((term.ends_on or date.max for term in self.terms), default=date.min)

    @property
    def has_rejoined(self) -> bool:
        """Whether some term escapes the latest cancellation."""
        return any(not latest.binds(t) for latest in self.cancellations[-1:] for t in self.terms)

    def term(self, term_id: str) -> Term | None:
        return next((term for term in self.terms if term.term_id == term_id), None)

    def limit(self, term: Term) -> date | None:
        """The last day on which a term can give anything, grace and earned days included."""
        if self.cancellation is None and not self.earlier:
            return term.cut_after
        ends = [c.last_day for c in self.cancellations if c.binds(term)]
        return min(filter(None, [term.cut_after, *ends]), default=None)

    def checked(self) -> "Facts":
        check_path_id("member_id", self.member_id)
        if self.plan is not None:
            check_id("plan", self.plan, 256)
        if len(self.terms) + len(self.removed) > MAX_TERMS:
            raise InvalidInput(f"a membership has at most {MAX_TERMS} terms, removed ones included")
        if len(self.freezes) > MAX_FREEZES:
            raise InvalidInput(f"a membership has at most {MAX_FREEZES} freezes")
        if len(self.cancellations) > MAX_CANCELLATIONS:
            raise InvalidInput(f"a membership is cancelled at most {MAX_CANCELLATIONS} times")
        return self


def in_order(terms: list[Term]) -> tuple[Term, ...]:
    """One order for the same terms, however they arrived."""
    return tuple(sorted(terms, key=lambda term: (term.starts_on, term.term_id)))


def _check_span(starts_on: date, ends_on: date | None) -> None:
    check_date("starts_on", starts_on)
    if ends_on is not None and check_date("ends_on", ends_on) < starts_on:
        raise InvalidInput(f"ends_on {ends_on} is before starts_on {starts_on}")
