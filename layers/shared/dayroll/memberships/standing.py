"""Status and rights on any date, computed from the facts alone."""

from bisect import bisect_right
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from dayroll.clock import DAY
from dayroll.memberships.coverage import NEVER, Span, covered, day_of, frozen, number
from dayroll.memberships.facts import Facts


class Status(StrEnum):
    UPCOMING = "upcoming"
    ACTIVE = "active"
    FROZEN = "frozen"
    GRACE = "grace"
    LAPSED = "lapsed"
    CANCELLED = "cancelled"


ENTITLED = (Status.ACTIVE, Status.GRACE)
ENDED = (Status.LAPSED, Status.CANCELLED)


class Stretch(NamedTuple):
    """Days of one status. An open end is None."""

    status: Status
    first: date | None
    last: date | None
    covered_through: date | None  # The end of the present or latest covered run.
    access_through: date | None  # The end of the present or latest stretch of rights.


@dataclass(frozen=True)
class Standing:
    on: date
    status: Status
    entitled: bool
    access_through: date | None
    covered_through: date | None
    effective_on: date | None
    changes_on: date | None
    reason: str


class Timeline:
    """A membership's whole life, as stretches that follow one another without a gap."""

    def __init__(self, facts: Facts, grace_days: int) -> None:
        self.facts = facts
        runs = covered(facts, grace_days)
        changes = _changes(facts, runs)
        self._starts = [day for day, _, _ in changes]
        self.stretches: list[Stretch] = []
        ends = [day - 1 for day in self._starts[1:]] + [NEVER]
        access = 0
        for place, (first, status, covered_last) in enumerate(changes):
            if status in ENTITLED and first > access:
                closing = (c[0] - 1 for c in changes[place:] if c[1] not in ENTITLED)
                access = next(closing, NEVER)
            days = (first, ends[place], covered_last, access)
            self.stretches.append(Stretch(status, *map(day_of, days)))

    def at(self, day: date) -> Stretch:
        return self.stretches[self._place(day)]

    def entered(self, after: date, through: date) -> list[Stretch]:
        """Stretches that begin after one day and by another, or else the one that holds."""
        first, last = self._place(after), self._place(through)
        return self.stretches[min(first + 1, last) : last + 1]

    def is_ending(self, stretch: Stretch) -> bool:
        """Whether a cancellation, and not a missing renewal, is what closes this covered run."""
        cancellation, end = self.facts.cancellation, stretch.covered_through or date.max
        rejoined = cancellation and end > cancellation.last_day
        return cancellation is not None and not rejoined

    def standing(self, day: date) -> Standing:
        s = self.at(day)
        entitled, changes_on = s.status in ENTITLED, s.last and s.last + DAY
        dates = (s.access_through, s.covered_through, s.first, changes_on)
        return Standing(day, s.status, entitled, *dates, self._reason(s))

    def _place(self, day: date) -> int:
        return bisect_right(self._starts, day.toordinal()) - 1

    def _reason(self, s: Stretch) -> str:
        match s.status:
            case Status.UPCOMING:
                return f"no term has begun by {s.last}" if s.last else "no term gives any day"
            case Status.ACTIVE:
                if s.covered_through is None and s.last:
                    return f"covered, and frozen from {s.last + DAY}"
                return f"covered through {s.covered_through}" if s.last else "covered for life"
            case Status.FROZEN:
                return f"frozen from {s.first} " + (f"through {s.last}" if s.last else "onwards")
            case Status.GRACE:
                return f"coverage ended on {s.covered_through}; grace lasts through {s.last}"
            case Status.LAPSED:
                return f"coverage ended on {s.covered_through}, and no grace remains"
        if s.first:
            return f"cancelled from {s.first}"
        return "every term was removed"


def _changes(facts: Facts, runs: list[Span]) -> list[tuple[int, Status, int]]:
    """Each day on which the status changes, with the end of the latest run that has begun."""
    if not facts.terms:
        return [(0, Status.CANCELLED, 0)]
    last_days = [number(cancellation.last_day) for cancellation in facts.cancellations]
    freezes = frozen(facts.freezes) if facts.freezes else []
    edges = {last_day + 1 for last_day in last_days}
    for first, last, grace in (*runs, *freezes):
        edges |= {first, last + 1, last + grace + 1}

    changes = [(0, Status.UPCOMING, 0)]
    begun = covered_last = grace_last = 0
    for day in sorted(edges):
        if day >= NEVER:
            break
        if begun < len(runs) and runs[begun].first == day:
            covered_last = runs[begun].last
            grace_last = max(grace_last, covered_last + runs[begun].grace)
            begun += 1
        if day <= covered_last:
            is_frozen = freezes and any(span.first <= day <= span.last for span in freezes)
            status = Status.FROZEN if is_frozen else Status.ACTIVE
        elif day <= grace_last:
            status = Status.GRACE
        elif any(day > last_day >= covered_last for last_day in last_days):
            status = Status.CANCELLED  # Unless a rejoin has given coverage since.
        else:
            status = Status.LAPSED if begun else Status.UPCOMING
        if status is not changes[-1][1]:
            changes.append((day, status, covered_last))
    return changes
