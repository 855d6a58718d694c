"""A limit on calls to an outside server, shared by every tenant and consumer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from dayroll.aws import rows
from dayroll.aws.retries import retries
from dayroll.aws.rows import Key, RecordAttribute, Row, join_key
from dayroll.backend import Backend
from dayroll.errors import InvalidInput, Unavailable
from dayroll.ids import check_id, new_id
from dayroll.schedules.machine import LEASE

MAX_CALLS = 100
_ROUNDING = timedelta(seconds=1)  # Added to waits, because the clock drops fractions of a second.


class Turn(NamedTuple):
    """One of the pace's slots. It is taken until `free_at`, by a call or by the rest after one."""

    holder: str
    free_at: datetime


@dataclass(frozen=True)
class Pace:
    turns: tuple[Turn, ...] = ()
    come_back_at: datetime | None = None  # The time given to the last caller who got no turn.

    def ask_for_turn(self, holder: str, now: datetime, calls: int, rest: timedelta) -> "Pace":
        turns = tuple(turn for turn in self.turns if turn.free_at > now)
        if any(turn.holder == holder for turn in turns):
            return self
        if len(turns) < calls:
            # If the holder dies, its turn is freed once its lease and the rest have passed.
            return replace(self, turns=(*turns, Turn(holder, now + LEASE + rest)))
        # Callers who get no turn are given times that are spread at the rate at which turns free
        # up, so that they do not all return at once.
        soonest = min(now + rest, *(turn.free_at for turn in turns))
        return Pace(turns, max(soonest, (self.come_back_at or now) + rest / calls) + _ROUNDING)

    def end_turn(self, holder: str, free_at: datetime) -> "Pace":
        others = (turn for turn in self.turns if turn.holder != holder)
        return replace(self, turns=(*others, Turn(holder, free_at + _ROUNDING)))


class PaceRow(Row):
    pace = RecordAttribute(Pace, attr_name="line")


@contextmanager
def take_turn(
    backend: Backend, name: str, calls: int, rest: timedelta
) -> Iterator[timedelta | None]:
    """Yield None if the caller has a turn, or else how long it should wait before asking again."""
    if not 1 <= calls <= MAX_CALLS or rest < timedelta(0):
        raise InvalidInput(f"a pace has 1 to {MAX_CALLS} calls, and a rest that is not negative")
    key, holder = Key(join_key("PACE", check_id("pace name", name, 300)), "PACE"), new_id()
    table, clock = backend.table, backend.clock

    def update(change: Callable[[Pace], Pace]) -> Pace:
        """If other writers keep winning, return an empty pace, so that the caller waits."""
        with suppress(Unavailable):
            for _ in retries(clock, f"keeping the pace of {name}"):
                row = table.get(PaceRow, key)
                new = change(row.pace if row else Pace())
                put = rows.put_if_version(PaceRow(*key, pace=new), row.version if row else None)
                if table.commit([put]).ok:
                    return new
        return Pace()

    pace = update(lambda old: old.ask_for_turn(holder, clock.now(), calls, rest))
    if all(turn.holder != holder for turn in pace.turns):
        yield max(pace.come_back_at - clock.now() if pace.come_back_at else rest, _ROUNDING)
        return
    try:
        yield None
    finally:
        update(lambda old: old.end_turn(holder, clock.now() + rest))
