"""Backfills, Brink's parsing, and a fleet of stores."""

import os
import re
from datetime import timedelta

from benchmarks.meter import consume, in_a_new_process, measured, stack
from dayroll import Job, StageKey, brink
from tests.fleets import stories
from tests.support.scenes import ROOT, day
from tests.support.servers import source

STORES = int(os.environ.get("STORES", 400))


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


def fleet():
    with stack(jobs=[brink.orders]) as box, measured(box.app) as cost:
        result = stories.backfill_through_an_outage(box, STORES, 30, timedelta(hours=28))
    yield (
        f"{STORES} stores of one shared server backfill 30 days, through a six-hour outage",
        f"no date lost in {result.hours:.0f} simulated hours; {result.most_stopped} stopped; "
        f"the longest of {result.nights} nights took {result.longest_night_hours:.1f} hours",
    )
    yield f"Each of their {result.calls:,} calls to the server", cost.per(result.calls)


def fleet_redo():
    with stack(jobs=[brink.orders]) as box:
        _, redo = stories.redo_after_a_fix(box, STORES, 90)
        with measured(box.app) as cost:
            redo()
        assert not any(map(box.app.batches.stale, box.app.workspaces.ids("acme")))
    yield f"Redoing 90 days of {STORES} stores, each store-day", cost.per(90 * STORES)
