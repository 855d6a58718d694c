"""One seeded history: stormy nights through the real handlers, then calm, then an audit."""

import json
from collections import Counter
from contextlib import closing, contextmanager, suppress
from datetime import time, timedelta
from itertools import count
from random import Random
from random import seed as seed_jitter
from types import SimpleNamespace
from unittest.mock import patch

from botocore.exceptions import BotoCoreError, ClientError

from dayroll import Job, Unavailable
from dayroll.local import sandbox
from tests.faults.audit import audit
from tests.faults.operator import Operator
from tests.faults.quotas import Squeezes
from tests.faults.weather import Weather
from tests.support.model import DAY, Model, Watched
from tests.support.scenes import NOON, load, someone_else
from tests.support.wire import Crash, intercepted

MINUTE = timedelta(minutes=1)
STORM_ENDS = NOON + 2 * DAY
ZONES = {"east": "Asia/Tokyo", "west": "America/Denver"}
FAULTS = (Crash, BotoCoreError, ClientError, Unavailable)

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


def play(seed, endpoint_url):
    """Raises AssertionError if anything is lost, doubled or stuck. Returns the faults injected."""
    seed_jitter(seed)
    no_real_time = patch("dayroll.local.invocation.time", SimpleNamespace(monotonic=lambda: 0))
    few_trip_the_brake = patch("dayroll.workspaces.rights_effect.LEAST_TO_TRIP", 2)
    with (
        no_real_time,
        few_trip_the_brake,
        sandbox(NOON, [pipeline], endpoint_url, workers=1) as box,
    ):
        history = History(box, Random(seed))
        with closing(history.staff._backend.aws):
            history.storm()
            history.calm()
            audit(box, history.members, history.operators, history.manual_sweeps, history.resumed)
        return history.weather.injected + history.happened


class History:
    def __init__(self, box, random):
        self.box, self.random, self.staff = box, random, someone_else(box)
        self.weather = Weather(random, rate=0.1, crash_rate=0.015, index_lag=0.15)
        self.squeezes = Squeezes(box, random)
        self.members, self.late = {}, []
        self.happened, self.manual_sweeps = Counter(), Counter()
        self.resumed = set()
        self.interrupted = False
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

    def chance(self, name, odds):
        happens = self.random.random() < odds
        self.happened[name] += happens
        return happens

    @contextmanager
    def process(self):
        """One invocation, which may die without taking the others with it."""
        with suppress(*FAULTS):
            yield
        self.weather.dead = False

    def storm(self):
        with intercepted(self.box.app, self.answer):
            while (tick := self.box.next_tick()) and tick < STORM_ENDS:
                if self.chance("no_ticks", 0.02):
                    tick += self.random.choice([7, 200, 1500]) * MINUTE
                self.box.jump_to(tick)
                self.minute()
                if self.random.random() < 0.12:
                    self.operators[self.random.choice(list(ZONES))].act()
                if self.chance("manual_sweep", 0.03):
                    self.manual_sweeps[tenant := self.random.choice(list(ZONES))] += 1
                    with self.process():
                        self.box.app.schedules.run_now(tenant, "sweep")

    def minute(self):
        with self.process():
            self.box.tick()
        messages, self.late = self.late + self.box.take_messages(), []
        self.random.shuffle(messages)
        for message in messages:
            if self.chance("lost_message", 0.08):
                continue
            if self.chance("doubled_message", 0.1):
                self.late.append(message)
            if self.chance("late_message", 0.1):
                self.late.append(message)
                continue
            with self.process():
                self.box.deliver(message)

    def answer(self, call):
        """Let others act between a worker's decision and its write."""
        writes = call.operation in ("TransactWriteItems", "PutItem")
        if writes and not self.weather.dead:
            odds = 0.1 if call.mentions('"MEMBERSHIP#') else 0.005
            if not self.squeezes.is_on and self.chance("sustained_throttling", odds):
                self.squeezes.begin()
            if refusal := self.squeezes(call):
                return refusal
        if writes and not self.weather.dead and not self.interrupted:
            self.interrupted = True
            if call.mentions('"MEMBERSHIP#') and self.chance("racing_write", 0.3):
                key = call.body["TransactItems"][0]["Put"]["Item"]
                self.write_term(key["pk"]["S"].partition("#")[2], key["sk"]["S"])
            elif self.chance("overlapping_tick", 0.04):
                self.minute()
            elif self.chance("outlived_lease", 0.15 if call.mentions('"BATCH#') else 0.03):
                for minutes in (7, 1, 1):
                    self.box.jump_to(self.box.now + minutes * MINUTE)
                    self.minute()
            self.interrupted = False
        return self.weather(call)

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

    def until_acknowledged(self, write):
        with intercepted(self.staff, self.weather, ["dynamodb", "events"]):
            while True:
                with self.process():
                    return write()

    def calm(self):
        """A clean day, in which an operator answers the paused alarm if it rings."""
        for message in self.late:
            self.box.deliver(message)
        self.box.run_until(self.box.now + 10 * MINUTE)
        self.box.tick()
        if json.loads(self.box.metrics[-1])["SchedulesPaused"] != [0]:
            self.resumed = {(s.tenant_id, s.job) for s in self.staff.schedules.resume_all()}
            self.happened["paused"] += len(self.resumed)
        self.box.run_until((self.box.now + 1.5 * DAY).replace(hour=12, minute=0))
