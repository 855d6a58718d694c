"""Applying cancellations and withdrawals in the order in which they were issued.

The latest write does not settle the matter alone. If a member cancels, rejoins and cancels again,
the first cancellation still ends the older terms, and the rejoin may be the last to arrive. So
recent writes are kept, and replayed whenever a write or a rejoin is added among them.
"""

from dataclasses import replace
from datetime import date, datetime

from dayroll.memberships import edits
from dayroll.memberships.facts import Facts, Term
from dayroll.memberships.stamps import CancellationLog, CancellationWrite, Stamps

# A membership keeps this many writes. One that is issued before all of them is ignored.
_WRITES_KEPT = 20


def add_write(facts: Facts, stamps: Stamps, write: CancellationWrite) -> tuple[Facts, Stamps]:
    log = stamps.cancellations
    if _order(write) <= _order(CancellationWrite(log.since, None)):
        return facts, stamps
    if not log.writes:
        log = CancellationLog(log.since, (), facts.cancellation, len(facts.earlier))
    log = replace(log, writes=tuple(sorted({*log.writes, write}, key=_order)))
    facts = replay(facts, replace(stamps, cancellations=log))
    if len(log.writes) > _WRITES_KEPT:
        oldest, *kept = log.writes
        then = replay(facts, replace(stamps, cancellations=replace(log, writes=(oldest,))))
        log = CancellationLog(oldest.issued_at, tuple(kept), then.cancellation, len(then.earlier))
    return facts, replace(stamps, cancellations=log)


def replay(facts: Facts, stamps: Stamps) -> Facts:
    """Work out `facts.cancellation` and `facts.earlier` again from the logged writes."""
    if not (log := stamps.cancellations).writes:
        return facts
    earlier = facts.earlier[: log.earlier_before]
    state = Facts(facts.member_id, cancellation=log.cancellation_before, earlier=earlier)
    for write in log.writes:
        state = replace(state, terms=_rejoins_at(write.issued_at, facts, stamps))
        if write.last_day is None:
            state = edits.withdraw_cancellation(state)
        else:
            cancel = edits.cancel_every_term if write.every_term else edits.cancel
            state = cancel(state, write.last_day)
    return replace(facts, cancellation=state.cancellation, earlier=state.earlier)


def _order(write: CancellationWrite) -> tuple[datetime, int, bool]:
    """Among writes issued at one instant, the one that gives the fewest rights is applied last."""
    return write.issued_at, -(write.last_day or date.max).toordinal(), write.every_term


def _rejoins_at(instant: datetime, facts: Facts, stamps: Stamps) -> tuple[Term, ...]:
    """List the rejoin terms that had been issued by an instant, and not yet removed."""
    present = {term.term_id for term in facts.terms if term.rejoin}
    rejoins = []
    for term_id in present.union(stamps.terms):
        issued_at, rejoined_at, rejoined_on = stamps.of_term(facts, term_id)
        was_in_force = term_id in present or issued_at > instant
        if rejoined_at and rejoined_on and rejoined_at <= instant and was_in_force:
            rejoins.append(Term(term_id, rejoined_on, None, rejoin=True))
    return tuple(rejoins)
