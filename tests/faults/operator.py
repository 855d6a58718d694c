"""An operator's acts in a storm: amnesties, wrong files, undos, households, blocks and credits."""

from functools import partial

from dayroll import every
from tests.support.doors import export
from tests.support.model import DAY
from tests.support.scenes import day, load


class Operator:
    """Acts on one workspace of a `History`, through its faults, until each act is acknowledged."""

    def __init__(self, history, tenant):
        self._history, self._app, self.tenant = history, history.staff, tenant
        self.amnesty_days = set()  # By the operator's acts and the brake's events.
        self.days_after_amnesties = set()  # Each day on which some amnesty was ever due to be over.
        self.brakes, self.dependants, self.blocked_through = {}, {}, {}
        self.first_export = export(self._app, tenant)
        self._wrong_file = None
        self._earlier_changes = {c.change_id for c in self._app.changes.page(tenant).items}

    def act(self):
        self.hear_of_brakes()
        acts = [
            self.start_amnesty,
            self.end_amnesty,
            self.set_dependants,
            self.block_or_unblock,
            self.credit,
            *[self.undo if self._wrong_file else self.import_wrong_file] * 2,
        ]
        act = self._history.random.choice(acts)
        self._history.happened[act.__name__] += 1
        act(self._history.today(self.tenant))

    def hear_of_brakes(self):
        for event in every(partial(self._app.events.page, self.tenant)):
            if event["type"] == "workspace.braked" and event["id"] not in self.brakes:
                self.brakes[event["id"]] = event
                self._history.happened["brake"] += 1
                self._add_days(day(event["amnesty_from"]), day(event["amnesty_through"]))

    def start_amnesty(self, today):
        first, last = (today + self._history.random.randint(*n) * DAY for n in ((-2, 0), (0, 2)))
        start = partial(
            self._app.amnesties.start, self.tenant, first=first, through=last, reason="r"
        )
        self._history.until_acknowledged(start)
        self._add_days(first, last)

    def end_amnesty(self, today):
        self._history.until_acknowledged(partial(self._app.amnesties.end, self.tenant))
        self.amnesty_days = {one for one in self.amnesty_days if one < today}
        self.days_after_amnesties.add(today)

    def set_dependants(self, today):
        random = self._history.random
        name, people = random.choice("abc"), random.sample("pq", random.randint(0, 2))
        self._history.until_acknowledged(
            partial(self._app.memberships.set_dependants, self.tenant, name, people)
        )
        self.dependants[name] = people

    def block_or_unblock(self, today):
        person, members = self._history.random.choice("apq"), self._app.members
        if self.blocked_through.pop(person, None):
            self._history.until_acknowledged(partial(members.unblock, self.tenant, person))
            return
        through = self.blocked_through[person] = today + self._history.random.choice([0, 9]) * DAY
        self._history.until_acknowledged(
            partial(members.block, self.tenant, person, reason="r", through=through)
        )

    def credit(self, today):
        name, credit_id = self._history.random.choice("abc"), f"c{next(self._history.term_numbers)}"
        self._history.until_acknowledged(
            partial(self._app.memberships.put_credit, self.tenant, name, credit_id, 2)
        )
        watched = self._members()[name]
        watched.live_until(today)
        watched.model.credits[credit_id] = (today, 2)
        watched.look()

    def import_wrong_file(self, today):
        first, last = today - 30 * DAY, today + self._history.random.choice([-5, 0, 9]) * DAY
        rows = [f"{name},{first},{last}" for name in self._members()]
        how = {"tenant": self.tenant, "overwrite": True, "confirm": True}
        self._history.until_acknowledged(lambda: load(self._app, *rows, **how))
        self._wrong_file = (
            today,
            str(first),
            {n: w.model.terms for n, w in self._members().items()},
        )
        for watched in self._members().values():
            watched.set_terms(today, {str(first): (first, last, None)})

    def undo(self, today):
        """A finished import whose reply was lost has been made twice, so each is undone."""
        for change in self._app.changes.page(self.tenant).items:
            if change.kind == "import" and change.change_id not in self._earlier_changes:
                undo = partial(self._app.changes.undo, self.tenant, change.change_id, confirm=True)
                assert not self._history.until_acknowledged(undo).conflicts
                self._earlier_changes.add(change.change_id)
        (imported_on, wrong_term, replaced), self._wrong_file = self._wrong_file, None
        for name, watched in self._members().items():
            since = {n: term for n, term in watched.model.terms.items() if n != wrong_term}
            watched.live_until(today)
            known = len(watched.detections)
            watched.set_terms(today, replaced[name] | since)
            watched.detections[known:] = [
                d for d in watched.detections[known:] if d[1] > imported_on
            ]

    def _add_days(self, first, last):
        self.amnesty_days |= {first + n * DAY for n in range((last - first).days + 1)}
        self.days_after_amnesties.add(last + DAY)

    def _members(self):
        return {n: w for (tenant, n), w in self._history.members.items() if tenant == self.tenant}
