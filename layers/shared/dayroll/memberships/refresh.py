"""The one function that brings a cache up to date, for the sweep and for every write."""

from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from dayroll.aws.rows import join
from dayroll.clock import DAY
from dayroll.memberships.facts import Facts
from dayroll.memberships.membership import Cache, Membership, Reminder, Tombstone
from dayroll.memberships.standing import ENDED, ENTITLED, Status, Stretch, Timeline
from dayroll.outbox.entries import Event, EventType, event
from dayroll.workspaces.workspace import Workspace

_UNEXPIRED = (Status.UPCOMING, Status.ACTIVE, Status.FROZEN)


class DetectionKind(StrEnum):
    EXPIRED = "expired_detected"
    LAPSED = "lapsed_detected"


@dataclass(frozen=True)
class Detection:
    kind: DetectionKind
    effective_on: date


class Refreshed(NamedTuple):
    membership: Membership
    previous_status: Status | None
    detections: tuple[Detection, ...] = ()
    events: tuple[Event, ...] = ()

    @property
    def changed(self) -> bool:
        return self.membership.cache.status is not self.previous_status


def subject(membership_id: str) -> str:
    return join("membership", membership_id)


def refresh(
    workspace: Workspace, old: Membership, day: date, facts: Facts | None = None
) -> Refreshed | None:
    """Walk to the day under the old facts, then weigh the new ones. None if nothing differs."""
    cached, day = old.cache, max(day, old.cache.as_of)
    timeline = Timeline(old.facts, workspace.grace_days)
    path = timeline.entered(cached.as_of, day)
    if facts is not None and facts != old.facts:
        timeline = Timeline(facts, workspace.grace_days)
        path.append(timeline.at(day))
    detections = _detections(cached.status, path)
    cache, reminder = _cache(workspace, timeline, day, cached.terminated, cached.reminded)
    if timeline.facts is old.facts and not detections and not reminder and _same(cache, cached):
        return None

    kind: EventType | None = None
    if cache.terminated != cached.terminated:
        kind = EventType.TERMINATED if cache.terminated else EventType.REINSTATED
    elif (cache.status, cache.access_through) != (cached.status, cached.access_through):
        kind = EventType.CHANGED
    new = Membership(old.membership_id, timeline.facts, cache, old.sequence, old.revision + 1)
    return _announced(
        workspace, Refreshed(new, cached.status, detections), path[-1], kind, reminder
    )


def enrol(
    workspace: Workspace,
    membership_id: str,
    facts: Facts,
    day: date,
    erased: Tombstone | None,
    *,
    silently: bool = False,
) -> Refreshed:
    """A new membership starts from its standing that day: nothing before is detected."""
    timeline = Timeline(facts, workspace.grace_days)
    cache, reminder = _cache(workspace, timeline, day, erased is not None, ())
    past = erased or Tombstone(0, 0)
    if silently and reminder:  # Left for the next sweep to send.
        cache, reminder = replace(cache, reminded=(), next_change=day), None
    new = Membership(membership_id, facts, cache, past.sequence, past.revision + 1)
    # Subscribers last heard of an erased id that it was terminated, and must hear otherwise.
    back = erased and not cache.terminated
    kind = EventType.REINSTATED if back else None if silently else EventType.CHANGED
    return _announced(workspace, Refreshed(new, None), timeline.at(day), kind, reminder)


def _detections(status: Status, path: list[Stretch]) -> tuple[Detection, ...]:
    found = []
    for stretch in path:
        if stretch.status in (Status.GRACE, Status.LAPSED) and stretch.covered_through:
            expiry = stretch.covered_through + DAY
            if status in _UNEXPIRED:
                found.append(Detection(DetectionKind.EXPIRED, expiry))
            if stretch.status is Status.LAPSED and status not in ENDED:
                found.append(Detection(DetectionKind.LAPSED, stretch.first or expiry))
        status = stretch.status
    return tuple(found)


def _cache(
    workspace: Workspace,
    timeline: Timeline,
    day: date,
    terminated: bool,
    sent: tuple[Reminder, ...],
) -> tuple[Cache, Reminder | None]:
    """The cache for a day, and the reminder that falls due with it."""
    now = timeline.at(day)
    next_change = now.last and now.last + DAY
    reminder, end = None, now.covered_through
    if workspace.reminder_days and now.status is Status.ACTIVE and end:
        left = (end - day).days
        last_sent = min((r.days_before for r in sent if r.ends_on == end), default=None)
        unsent = [n for n in workspace.reminder_days if last_sent is None or n < last_sent]
        unsent = [] if timeline.is_ending(now) else unsent
        if due := [n for n in unsent if n >= left]:
            reminder = Reminder(end, min(due))
            sent = (*(r for r in sent if r.ends_on >= day and r.ends_on != end), reminder)
        if ahead := [n for n in unsent if n < left]:
            next_change = min(next_change or date.max, end - max(ahead) * DAY)
    if now.status is not Status.UPCOMING:
        terminated = now.status in ENDED
    return Cache(now.status, day, now.access_through, end, next_change, terminated, sent), reminder


def _same(new: Cache, old: Cache) -> bool:
    """But for their dates, which a night of no change would otherwise have to write."""
    return vars(new) | {"as_of": old.as_of} == vars(old)


def _announced(
    workspace: Workspace,
    refreshed: Refreshed,
    now: Stretch,
    kind: EventType | None,
    reminder: Reminder | None,
) -> Refreshed:
    new, day = refreshed.membership, refreshed.membership.cache.as_of
    news: list[tuple[EventType, dict[str, object]]] = []
    if kind is EventType.TERMINATED:
        news.append((kind, {"reason": now.status, "terminated_on": now.covered_through}))
    elif kind:
        news.append((kind, {}))
    if reminder:
        news.append((EventType.EXPIRING, reminder._asdict()))
    events = tuple(
        event(
            kind,
            workspace.tenant_id,
            subject(new.membership_id),
            sequence,
            membership_id=new.membership_id,
            member_id=new.facts.member_id,
            sequence=sequence,
            status=now.status,
            previous_status=refreshed.previous_status,
            entitled=now.status in ENTITLED,
            access_through=now.access_through,
            effective_on=now.first or day,
            detected_on=day,
            **extra,
        )
        for sequence, (kind, extra) in enumerate(news, new.sequence + 1)
    )
    new = replace(new, sequence=new.sequence + len(events))
    return refreshed._replace(membership=new, events=events)
