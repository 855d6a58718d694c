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

    def days(self, through):
        """Each date from before the first term, with its status, the last covered day, and the
        status that it would have if it were not frozen.
        """
        today = min([through, *(first for first, _, _ in self.terms.values())])
        earned, covered_last, rights_last, grace = 0, None, date.min, 0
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
            elif covered_last is None:
                status = "upcoming"
            else:
                rights_last = max(rights_last, covered_last + grace * DAY)
                status = "grace" if today <= rights_last else "lapsed"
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
        self.detections = []

    def live_until(self, day):
        while self.today < day:
            self.today += DAY
            self.look()

    def look(self):
        status, since, covered_last, phase = self.model.on(self.today)
        if phase in ("grace", "lapsed") and self.phase in ("upcoming", "active"):
            self.detections.append(("expired_detected", covered_last + DAY))
        if status == "lapsed" and self.status not in ("lapsed", "cancelled"):
            self.detections.append(("lapsed_detected", since))
        self.status, self.phase = status, phase
