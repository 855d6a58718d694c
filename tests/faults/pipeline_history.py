"""A seeded history of a fleet's pipeline, with backfills, revisits, reruns and rollbacks."""

import json
from contextlib import suppress
from datetime import time

from dayroll import Conflict, Job, StageKey, every
from tests.faults.storm import MINUTE, Storm
from tests.support import sql
from tests.support.model import DAY
from tests.support.scenes import day

STORES = ("007", "diner")
FIRST, LAST = day("05-29"), day("05-31")

sales = Job("sales", at=time(0), days_behind=1, revisit=[1])


@sales.stage()
def fetch(run):
    if run.is_revisit and run.fresh_previous and run.business_date.day % 2:
        return run.unchanged()
    return None


@sales.stage(upstream=fetch, publish={"rows.jsonl": {"batch_id": "string", "amount": "decimal"}})
def load(run):
    """Each batch has its own amount, and every third writes no output at all."""
    if run.batch.attempt % 3 == 0:
        return {"amount": None}
    run.write(
        "rows.jsonl", json.dumps({"batch_id": run.batch.batch_id, "amount": run.batch.attempt})
    )
    return {"amount": run.batch.attempt}


class PipelineHistory(Storm):
    jobs, lasts = (sales,), DAY

    def __init__(self, box, random):
        super().__init__(box, random)
        for store in STORES:
            self.staff.workspaces.add(store, timezone="UTC", memberships=False)
        self.fleet = self.staff.fleets.all()
        self.fleet.add(sales)
        self.backfill = self.fleet.backfill("sales", FIRST, LAST)

    def between_minutes(self):
        store, date = self.random.choice(STORES), FIRST + self.random.randint(0, 2) * DAY
        if self.chance("rerun", 0.06):
            self.rerun(store, date)
        if self.chance("rollback", 0.2):
            self.roll_back(StageKey(store, date, self.random.choice(["load", "load", "fetch"])))

    def interrupt(self, call):
        """A copier stalls just before its copy, while its key is promoted and copied again."""
        if stalls := call.operation == "CopyObject" and self.chance("stalled_copier", 0.15):
            source = call.request.headers["x-amz-copy-source"].decode().split("/")
            self.rerun(source[1], day(source[2]))
            self.outlive_lease()
        return stalls

    def rerun(self, store, date):
        with suppress(Conflict):  # Twenty requests are waiting.
            self.until_acknowledged(lambda: self.staff.schedules.rerun(store, "sales", date))

    def roll_back(self, key, to=None):
        if successes := self.staff.batches.history(key, status="succeeded"):
            how = {
                "expected_current": self.staff.current.get(key).batch_id,
                "actor": "a",
                "reason": "r",
            }
            target = (to or self.random.choice(successes)).batch_id
            self.until_acknowledged(lambda: self.staff.batches.rollback(key, target, **how))

    def calm(self):
        """The last act is a rollback, whose copy no later rerun can happen to make."""
        super().calm()
        self.rerun("diner", LAST)
        self.box.run_until(self.box.now + MINUTE)
        key = StageKey("diner", LAST, "load")
        self.roll_back(key, to=self.staff.batches.history(key, status="succeeded")[0])
        self.box.run_until(self.box.now + 10 * MINUTE)

    def audit(self):
        app, in_ledger = self.staff, []
        for schedule in every(app.schedules.overview):
            assert schedule.ok and not schedule.requests, schedule
        progress = self.fleet.progress("sales", self.backfill.run_id)
        assert (progress.done + progress.skipped, progress.total) == (6, 6), "a date was dropped"
        for store in STORES:
            stages = app.batches.status(store, FIRST, day("12-31"))
            assert all(s.last_attempt.status != "running" for s in stages), "a batch is stuck"
            loaded = {s.business_date: s.current for s in stages if s.pipeline_stage == "load"}
            for date in (FIRST + n * DAY for n in range((self.box.now.date() - FIRST).days)):
                assert loaded.get(date) or app.batches.rollbacks(store, date), "a date was lost"
            in_ledger += [
                (store, date, batch.batch_id, batch.details["amount"])
                for date, batch in loaded.items()
                if batch and batch.details["amount"]
            ]
        in_sql = sql.query(
            self.box, "SELECT tenant_id, business_date, batch_id, amount FROM sales_rows"
        )
        assert sorted(in_sql) == sorted(in_ledger), "SQL and the ledger disagree"
