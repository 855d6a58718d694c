"""Backfills, and Brink's parsing."""

import re
from datetime import timedelta

from benchmarks.meter import consume, in_a_new_process, measured, stack
from dayroll import Job, StageKey, brink
from tests.support.scenes import ROOT, day
from tests.support.servers import source


def backfill():
    job = Job("empty")
    job.stage(name="nothing")(lambda run: None)
    for days in (30, 300):
        with stack(jobs=[job]) as box:
            box.app.schedules.add("gym", job)
            with measured(box.app) as cost:
                last = day("05-31")
                box.app.schedules.backfill("gym", "empty", last - timedelta(days - 1), last)
                box.drain()
            assert not box.app.schedules.get("gym", "empty").requests
            yield f"Backfill, each of {days} days", cost.per(days)


def orders():
    sample = (ROOT / "tests/data/brink/response-day.xml").read_bytes()
    sample = sample.replace(b"2026-07-22", b"2026-05-31")
    head, five, tail = re.fullmatch(b"(.*<Orders>)(.*)(</Orders>.*)", sample, re.DOTALL).groups()
    for megabytes in (5, 50):
        copies = megabytes * 2**20 // len(five)
        listed = b"".join(five.replace(b"<Id>", b"<Id>%d" % (n + 10**6)) for n in range(copies))
        with (
            stack() as box,
            source(lambda *_, body=head + listed + tail: (200, {}, body)) as url,
        ):
            brink.bind(box.app, "gym", url, access_token="a", location_token="b")
            box.app.schedules.run_now("gym", "brink")
            cost, peak = in_a_new_process(box, consume, *box.take_messages())
            summary = box.app.current.get(StageKey("gym", day("05-31"), "brink.summarise"))
            assert summary.details["orders"] == 5 * copies
            yield (
                f"Brink's three stages, each of {megabytes} MB",
                f"{cost.per(megabytes)}, {peak} MB",
            )
