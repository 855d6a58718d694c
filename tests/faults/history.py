"""A seeded history of two clubs: stormy nights, then calm, then an audit."""

from collections import Counter
from datetime import time
from itertools import count

from dayroll import Job
from tests.faults.audit import audit
from tests.faults.operator import Operator
from tests.faults.storm import Storm
from tests.support.model import DAY, Model, Watched
from tests.support.scenes import load

ZONES = {"east": "Asia/Tokyo", "west": "America/Denver"}

pipeline = Job("pipeline", at=time(0), days_behind=1, catch_up="each")


@pipeline.stage()
def first(run):
    if not run.continued:
        run.checkpoint("half", run.batch.batch_id)
        return run.continue_later()
    return run.write("out", run.restore("half"))


@pipeline.stage(upstream=first)
def second(run):
    return {"read": run.upstream.read("out").decode()}


class History(Storm):
    jobs, lasts = (pipeline,), 2 * DAY

    def __init__(self, box, random):
        super().__init__(box, random)
        self.members, self.manual_sweeps = {}, Counter()
        for tenant, zone in ZONES.items():
            grace, reminders = random.randint(0, 1), random.choice([(), (1,)])
            brake = random.choice([20, "off"])
            self.staff.workspaces.add(
                tenant,
                timezone=zone,
                grace_days=grace,
                reminder_days=reminders,
                brake_percent=brake,
            )
            today, rows = self.today(tenant), []
            for name in "abc":
                starts_on = today + random.choice([-9, -9, -9, 1]) * DAY
                ends_on = max(starts_on, today + random.randint(-1, 2) * DAY)
                model = Model(grace, {str(starts_on): (starts_on, ends_on, None)})
                self.members[tenant, name] = Watched(model, today)
                rows.append(f"{name},{starts_on},{ends_on}")
            load(self.staff, *rows, tenant=tenant)
        self.staff.schedules.add("east", pipeline)
        self.operators = {tenant: Operator(self, tenant) for tenant in ZONES}
        self.term_numbers = count()

    def today(self, tenant):
        return self.staff.workspaces.get(tenant).today(self.box.now)

    def between_minutes(self):
        if self.random.random() < 0.12:
            self.operators[self.random.choice(list(ZONES))].act()
        if self.chance("manual_sweep", 0.03):
            self.manual_sweeps[tenant := self.random.choice(list(ZONES))] += 1
            with self.process():
                self.box.app.schedules.run_now(tenant, "sweep")

    def interrupt(self, call):
        if is_raced := call.mentions('"MEMBERSHIP#') and self.chance("racing_write", 0.3):
            key = call.body["TransactItems"][0]["Put"]["Item"]
            self.write_term(key["pk"]["S"].partition("#")[2], key["sk"]["S"])
        return is_raced

    def write_term(self, tenant, name):
        """As a billing system would: through the same faults, again until it is acknowledged."""
        today, watched = self.today(tenant), self.members[tenant, name]
        first_day = today + self.random.randint(-1, 2) * DAY
        term, last_day = f"t{next(self.term_numbers)}", first_day + self.random.randint(0, 1) * DAY
        plan = watched.model.plans[term] = self.random.choice([None, "gold", "basic"])
        dates = {"starts_on": first_day, "ends_on": last_day, "plan": plan}
        self.until_acknowledged(
            lambda: self.staff.memberships.put_term(tenant, name, term, **dates)
        )
        watched.set_terms(today, watched.model.terms | {term: (first_day, last_day, None)})

    def audit(self):
        audit(self.box, self.members, self.operators, self.manual_sweeps, self.resumed)


play = History.play
