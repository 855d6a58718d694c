"""A limit on calls to an outside server, shared by every tenant and worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from dayroll.aws import rows
from dayroll.aws.rows import Key, RecordAttribute, Row, join
from dayroll.aws.table import Table
from dayroll.errors import InvalidInput
from dayroll.ids import check_id, new_id
from dayroll.schedules.machine import LEASE

MAX_CALLS = 100
_ROUNDING = timedelta(seconds=1)  # The clock drops fractions of a second.


class Turn(NamedTuple):
    holder: str
    free_at: datetime


@dataclass(frozen=True)
class Line:
    turns: tuple[Turn, ...] = ()  # In use or resting.
    come_back_at: datetime | None = None  # What the last one turned away was told.

    def ask(self, holder: str, now: datetime, calls: int, rest: timedelta) -> "Line":
        turns = tuple(turn for turn in self.turns if turn.free_at > now)
        if any(turn.holder == holder for turn in turns):
            return self
        if len(turns) < calls:
            # A worker that dies keeps its turn for as long as it could have lived.
            return replace(self, turns=(*turns, Turn(holder, now + LEASE + rest)))
        # Those turned away come back one by one, at the rate turns free up, not all at once.
        soonest = min(now + rest, *(turn.free_at for turn in turns))
        return Line(turns, max(soonest, (self.come_back_at or now) + rest / calls) + _ROUNDING)

    def leave(self, holder: str, free_at: datetime) -> "Line":
        others = (turn for turn in self.turns if turn.holder != holder)
        return replace(self, turns=(*others, Turn(holder, free_at + _ROUNDING)))


class LineRow(Row):
    line = RecordAttribute(Line)


@contextmanager
def take_turn(table: Table, name: str, calls: int, rest: timedelta) -> Iterator[timedelta | None]:
    """Yields None with a turn in hand, or else how long to stay away."""
    if not 1 <= calls <= MAX_CALLS or rest < timedelta(0):
        raise InvalidInput(f"a pace has 1 to {MAX_CALLS} calls, and a rest that is not negative")
    key, holder = Key(join("PACE", check_id("pace name", name, 300)), "PACE"), new_id()
    clock = table.aws.clock

    def change(rule: Callable[[Line], Line]) -> Line | None:
        """None if the row is too busy, which for a pace is a reason to wait and not a failure."""
        backoff = table.aws.backoff(f"keeping the pace of {name}")
        while not backoff.exhausted:
            row = table.get(LineRow, key)
            line = rule(row.line if row else Line())
            swap = rows.swap(LineRow(*key, line=line), row.version if row else None)
            if not table.commit([swap]):
                return line
            backoff.wait()
        return None

    line = change(lambda line: line.ask(holder, clock.now(), calls, rest)) or Line()
    if all(turn.holder != holder for turn in line.turns):
        yield max(line.come_back_at - clock.now() if line.come_back_at else rest, _ROUNDING)
        return
    try:
        yield None
    finally:
        change(lambda line: line.leave(holder, clock.now() + rest))
