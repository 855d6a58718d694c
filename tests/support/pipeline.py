"""A job of two stages whose behaviour a test scripts."""

from datetime import time, timedelta

from dayroll import Job, StageKey
from tests.support.scenes import day

MINUTE = timedelta(minutes=1)


class Pipeline:
    """A job whose stages note each call, and do as `script` says."""

    def __init__(self, opener, **stage_options):
        self.calls, self.script = [], {}
        self.job = Job("orders", at=time(6), days_behind=1, catch_up="each")
        upstream = None
        for name in ("extract", "load"):
            upstream = self.job.stage(name=name, upstream=upstream, **stage_options)(self.work)
        self.box = opener(jobs=[self.job])
        self.app, self.schedules = self.box.app, self.box.app.schedules
        self.app.workspaces.add("gym", timezone="UTC", grace_days=0)
        self.schedules.pause("gym", "sweep")
        self.schedules.add("gym", self.job)

    def work(self, run):
        self.calls.append((f"{run.business_date:%m-%d}", run.batch.pipeline_stage))
        return self.script.get(run.batch.pipeline_stage, lambda run: None)(run)

    def history(self, stage, when="06-01"):
        return self.app.batches.history(StageKey("gym", day(when), stage))

    def statuses(self, stage, when="06-01"):
        return [batch.status for batch in self.history(stage, when)]

    @property
    def health(self):
        return self.schedules.get("gym", "orders")

    def occurrences(self):
        return self.schedules.occurrences("gym", "orders").items


def broken(run):
    run.details["endpoint"] = "/orders"
    raise RuntimeError("no route")


def both(*days):
    return [(when, stage) for when in days for stage in ("extract", "load")]


def waits_once(run):
    return None if run.continued else run.continue_later(5 * MINUTE)
