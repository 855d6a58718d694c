"""The owner's monthly figures, computed from timelines in one pass over the roster."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import accumulate

from dateutil.relativedelta import relativedelta

from dayroll.backend import Backend
from dayroll.clock import DAY, check_date, check_range
from dayroll.errors import InvalidInput
from dayroll.memberships.standing import ENDED, ENTITLED, Status, Timeline
from dayroll.memberships.store import MembershipStore
from dayroll.paging import Page

MAX_MONTHS = 120
MAX_PLANS = 100  # Any further ones are counted together, which bounds memory and the reply.
OTHER_PLANS = "(other plans)"

_NOT_A_MEMBER = (Status.UPCOMING, *ENDED)
_ENTITLED, _FROZEN, _JOINED, _LEFT = range(4)


@dataclass(frozen=True)
class PlanFigures:
    """One plan's part of a month's figures. `plan` is None for memberships that have none."""

    plan: str | None
    entitled: int
    frozen: int
    joined: int
    left: int


@dataclass(frozen=True)
class MonthFigures:
    """Counts of memberships in a month, such as 2027-01.

    `entitled` had rights on its last day, and `frozen` were frozen then. `joined` were neither at
    the end of the month before, and began in this one. `left` are neither any more. A month that
    has not ended is `projected`, as if nobody renewed.
    """

    month: str
    entitled: int
    frozen: int
    joined: int
    left: int
    plans: list[PlanFigures]
    projected: bool


def parse_month(text: str) -> date:
    """Accept a month such as 2027-01, or any date in it."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d(-\d\d)?", text):
            return date.fromisoformat(f"{text}-01"[:10])
    raise InvalidInput(f"{text!r:.40} is not a month such as 2027-01")


class Reports:
    """Monthly figures, as `app.reports`."""

    def __init__(self, backend: Backend) -> None:
        self._clock, self._store = backend.clock, MembershipStore(backend)

    def monthly(self, tenant_id: str, first: date, last: date) -> Page[MonthFigures]:
        """Count each month from that of `first` to that of `last`, all on one page."""
        check_range(check_date("first", first).replace(day=1), last)
        months = (last.year - first.year) * 12 + last.month - first.month + 1
        if months > MAX_MONTHS:
            raise InvalidInput(f"a report covers at most {MAX_MONTHS} months")
        workspace, unreadable = self._store.workspace(tenant_id), list[str]()
        # The first of these is the last day of the month before.
        ends = [first + relativedelta(months=n - 1, day=31) for n in range(months + 1)]
        tally = defaultdict[str | None, list[list[int]]](
            lambda: [[0] * len(ends) for _ in range(4)]
        )
        for m in self._store.every_membership(tenant_id, unreadable.append):
            for plan, figure, index, amount in _steps(Timeline.under(workspace, m.facts), ends):
                listed = plan if plan in tally or len(tally) < MAX_PLANS else OTHER_PLANS
                tally[listed][figure][index] += amount
        for figures in tally.values():
            for level in (_ENTITLED, _FROZEN):
                figures[level] = list(accumulate(figures[level]))
        today, items = workspace.today(self._clock.now()), []
        for index, end in list(enumerate(ends))[1:]:
            counts = {
                plan: [figure[index] for figure in tally[plan]] for plan in sorted(tally, key=str)
            }
            totals = [sum(of_plan[figure] for of_plan in counts.values()) for figure in range(4)]
            plans = [
                PlanFigures(plan, *of_plan) for plan, of_plan in counts.items() if any(of_plan)
            ]
            entitled, frozen, joined, left = totals
            items.append(
                MonthFigures(f"{end:%Y-%m}", entitled, frozen, joined, left, plans, end >= today)
            )
        return Page(items, None, unreadable[:1000])


def _steps(timeline: Timeline, ends: list[date]) -> Iterator[tuple[str | None, int, int, int]]:
    """Yield (plan, figure, month's index, amount). The two levels get only their rises and falls.

    Only months in which something changes are looked at, so the number of months costs nothing.
    """
    began = {
        bisect_left(ends, s.first)
        for s in timeline.stretches
        if s.first and s.status not in _NOT_A_MEMBER
    }
    changes = [*(s.first for s in timeline.stretches), *timeline.plans.possible_changes()]
    months = {0, *(bisect_left(ends, day) for day in changes if day)} - {len(ends)}
    level: tuple[str | None, int] | None = None
    for index in sorted(months):
        was, stretch = level, timeline.at(ends[index])
        plan = timeline.plans.on(ends[index])
        is_member = stretch.status not in _NOT_A_MEMBER
        level = (plan, _ENTITLED if stretch.status in ENTITLED else _FROZEN) if is_member else None
        if was != level:
            yield from [(*was, index, -1)] if was else []
            yield from [(*level, index, 1)] if level else []
        if not was and index in began:
            yield plan, _JOINED, index, 1
        if not level and (was or index in began):
            yield timeline.plans.on((stretch.first or ends[index]) - DAY), _LEFT, index, 1
