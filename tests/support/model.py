"""A naive model of a membership, one day at a time. It shares no code with the product."""

from dataclasses import dataclass, field
from datetime import date, timedelta

DAY = timedelta(days=1)


@dataclass
class Model:
    grace: int
    terms: dict = field(default_factory=dict)  # id: (first, last or None, grace or None)
    freezes: dict = field(default_factory=dict)  # first: (last or None, credit)
    last_day: date | None = None
    removed: set = field(default_factory=set)
    amnesties: list = field(default_factory=list)  # (first, last, by the brake), oldest first

    def days(self, through):
        """Each date from before the first term, with its status, the last covered day, and the
        status that it would have if it were not frozen.
        """
        today = min([through, *(first for first, _, _ in self.terms.values())])
        earned, covered_last, rights_last, grace = 0, None, date.min, 0
        held_through = None
        while today <= through:
            paid = [t for t in self.terms.values() if t[0] <= today <= (t[1] or date.max)]
            credits = [c for a, (b, c) in self.freezes.items() if a <= today <= (b or date.max)]
            if not self.terms or (self.last_day and today > self.last_day):
                status = "cancelled"
            elif paid or earned:
                earned += any(credits) - (not paid)
                if paid:
                    grace = max(self.grace if t[2] is None else t[2] for t in paid)
                status, covered_last = "frozen" if credits else "active", today
                held_through = None
            elif covered_last is None:
                status = "upcoming"
            else:
                rights_last = max(rights_last, covered_last + grace * DAY)
                for first, last, by_brake in (
                    self.amnesties
                    if today == max(rights_last, held_through or date.min) + DAY
                    else ()
                ):
                    if first <= today <= last and not (by_brake and held_through):
                        held_through = last
                        break
                status = (
                    "grace" if today <= max(rights_last, held_through or date.min) else "lapsed"
                )
            phase = "active" if status == "frozen" else status
            yield today, "frozen" if credits and status == "grace" else status, covered_last, phase
            today += DAY

    def on(self, day):
        """The status, its first day, the last covered day, and the status if not frozen."""
        since = found = None
        for today, status, covered, phase in self.days(day):
            since = since if found and status == found[0] else today
            found = (status, since, covered, phase)
        return found

    def status(self, day):
        return self.on(day)[0]


class Watched:
    """A model with the detections that looking at it every day, and after each write, records."""

    def __init__(self, model, today):
        self.model, self.today, self.status = model, today, model.status(today)
        self.phase = model.on(today)[3]
        self.detections, self.lapsed_coverage = [], None
        self.lapse_days = {model.on(today)[1]} if self.status == "lapsed" else set()

    def live_until(self, day):
        while self.today < day:
            self.today += DAY
            self.look()

    def set_terms(self, today, terms):
        self.live_until(today)
        self.model.terms = terms
        self.look()

    def set_amnesties(self, amnesties):
        """A lapse that new amnesties take back is not recorded a second time."""
        self.model.amnesties = amnesties
        _, _, covered_last, phase = self.model.on(self.today)
        if self.status == "lapsed" and phase == "grace":
            self.lapsed_coverage = covered_last
        self.look()

    def look(self):
        status, since, covered_last, phase = self.model.on(self.today)
        if phase in ("grace", "lapsed") and self.phase in ("upcoming", "active"):
            self.detections.append(("expired_detected", covered_last + DAY))
        if status == "lapsed" and self.status not in ("lapsed", "cancelled"):
            self.detections += [("lapsed_detected", since)] * (covered_last != self.lapsed_coverage)
        if covered_last != self.lapsed_coverage or status in ("lapsed", "cancelled"):
            self.lapsed_coverage = None
        self.lapse_days |= {since} if status == "lapsed" else set()
        self.status, self.phase = status, phase
