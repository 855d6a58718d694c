"""A bound Brink store, and the stand-in for its server."""

import json
from datetime import timedelta

from dayroll import brink
from tests.support.scenes import ROOT, at, day

DAY, EMPTY, DENIED = (
    (ROOT / f"tests/data/brink/response-{name}.xml").read_bytes()
    for name in ("day", "empty", "denied")
)
DATE = day("07-22")


class Store:
    def __init__(self, box):
        self.box, self.app, self.requests = box, box.app, []
        self.reply = (200, {}, DAY)

    def answer(self, request, body):
        self.requests.append((self.box.now, request.path, request.headers, body))
        return self.reply

    def bind(self, url, tenant="diner", **how):
        tokens = {"access_token": "SECRET-access", "location_token": f"SECRET-{tenant}"}
        brink.bind(self.app, tenant, url, **tokens, **how)

    def morning(self):
        self.box.run_until(at("07-23", "06:00"))

    def rerun(self, **how):
        run = self.app.schedules.rerun("diner", "brink", DATE, **how)
        self.box.run_until(self.box.now + timedelta(seconds=1))
        return run

    @property
    def sales(self):
        return brink.sales(self.app, "diner", DATE, DATE)[0]

    def stage(self, name):
        return {s.pipeline_stage: s for s in self.app.batches.status("diner", DATE)}[
            f"brink.{name}"
        ]

    def rows(self, name):
        output = self.app.outputs(self.stage("normalize").current).read(f"{name}.jsonl")
        return [json.loads(line) for line in output.splitlines()]
