"""The busy days that a stack must hold. Tests play them small, and benchmarks at full size."""

from datetime import timedelta
from itertools import count
from typing import NamedTuple

from dayroll import Job, Unavailable, WorkspaceSettings, brink, every
from tests.faults.fleet import Fleet
from tests.faults.quotas import TABLE, Quotas
from tests.faults.timelines import SimulatedTime
from tests.support.brink_store import EMPTY
from tests.support.scenes import at, day, enrol, load, many, sweeps, swept
from tests.support.servers import source

DAY = timedelta(days=1)


class UnderQuota(NamedTuple):
    failed_attempts: int
    share_throttled: float
    share_of_quota_used: float
    longest_staff_write: float  # In seconds.


def add_workspaces(box, number, grace_days=0):
    tenants = [f"t{n}" for n in range(number)]
    box.app.workspaces.apply([WorkspaceSettings(tenant, "UTC", grace_days) for tenant in tenants])
    return tenants


def first_of_the_month(box, timeline, workspaces, holdings, quota):
    """Every holding of several workspaces enters grace at one midnight."""
    tenants = add_workspaces(box, workspaces, grace_days=3)
    for tenant in tenants:
        load(box.app, *many(holdings, "2026-06-02"), tenant=tenant)
    box.run_until(at("06-02", "12:00"))

    def all_are_swept():
        return all(swept(box.app, "06-03", tenant) for tenant in tenants)

    def wait_for_the_sweeps(fleet):
        assert fleet.wait_until(all_are_swept, 60, every_seconds=0.5)

    result = _under_quota(box, timeline(at("06-03")), wait_for_the_sweeps, quota, 1000)
    failed = [b for t in tenants for b in sweeps(box.app, t) if b.status != "succeeded"]
    return result._replace(failed_attempts=len(failed))


def large_import(box, timeline, rows, per_partition):
    """One workspace's first import, which the quota of its one partition bounds."""
    add_workspaces(box, 1)
    failures = []

    def import_until_done(fleet):
        while len(failures) < 20:
            try:
                return load(fleet.app, *many(rows, "2026-12-31"), tenant="t0")
            except Unavailable as error:
                failures.append(error)
        return None

    # A new row puts a third of its table units on that partition, so both quotas are met at once.
    result = _under_quota(
        box, timeline(box.now), import_until_done, 3 * per_partition, per_partition
    )
    assert box.app.memberships.counts("t0")["active"] >= rows
    return result._replace(failed_attempts=len(failures))


def _under_quota(box, clock, main, per_table, per_partition):
    """Play `main(fleet)` while staff enrol a member in workspace t0 each second."""
    quotas = Quotas(box, clock.seconds, per_table, per_partition)
    waits, numbers, span = [0.0], count(), []

    def answer(call):
        if call.operation == "TransactWriteItems" and call.mentions('"m0'):
            span.append(clock.seconds())
        return quotas(call)

    with Fleet(box, clock, answer=answer) as fleet:

        def staff_write():
            clock.sleep(1)
            began = clock.seconds()
            enrol(fleet.app, f"walk-in-{next(numbers)}", "06-01", "12-31", tenant="t0")
            waits.append(clock.seconds() - began)

        fleet.run(lambda: main(fleet), staff_write)
    used = quotas.used[TABLE] / (per_table * (span[-1] - span[0] + 1))  # A bucket starts full.
    return UnderQuota(0, quotas.throttled / quotas.writes, used, max(waits))


def sweeps_behind_backfills(box, workspaces, stage_seconds=30):
    """Every workspace backfills a year from 23:00. Returns minutes from midnight to the last sweep,
    minutes to the last scheduled night of the backfilled job, and the fleet.
    """
    clock, job, nights = SimulatedTime(at("06-02", "23:00")), Job("slow", days_behind=1), []

    @job.stage()
    def work(run):
        clock.sleep(stage_seconds)
        nights.extend([clock.now()] * (run.business_date == day("06-02")))

    tenants = add_workspaces(box, workspaces)
    box.run_until(clock.now())
    for tenant in tenants:
        box.app.schedules.add(tenant, job)
        box.app.schedules.backfill(tenant, "slow", day("06-01") - 364 * DAY, day("06-01"))

    def last_sweep():
        ended = [sweeps(box.app, tenant)[-1].ended_at for tenant in tenants]
        return all(ended) and min(ended) >= at("06-03") and max(ended)

    with Fleet(box, clock, [job]) as fleet:
        fleet.run(
            lambda: fleet.wait_until(lambda: len(nights) == workspaces and last_sweep(), 300, 60)
        )
    return *(_minutes(at("06-03"), end) for end in (last_sweep(), max(nights))), fleet


class BrinkMorning(NamedTuple):
    fetched_after: list[float]  # The minutes from 06:00 to each store's nightly call.
    least_rest: (
        float  # The fewest seconds between the end of a call and the start of the fifth next.
    )
    most_in_trouble: int
    longest_lag: float  # The DispatchLagSeconds metric.


def brink_morning(box, stores, backfilling, minutes, call_seconds=3):
    """Stores of one shared server fall due at 06:00, perhaps during a backfill begun at 05:50."""
    clock, calls, trouble = SimulatedTime(at("06-02", "05:50")), [], [0]

    def vendor(request, body):
        began = clock.seconds()
        clock.sleep(call_seconds)
        calls.append((began, clock.seconds(), b"2026-06-01" in body))
        return 200, {}, EMPTY

    def nightly():
        return [began / 60 - 10 for began, _, is_nightly in calls if is_nightly]

    tenants = add_workspaces(box, stores)
    box.run_until(clock.now())
    with source(vendor) as url, Fleet(box, clock, [brink.orders]) as fleet:
        brink.bind_all(box.app, [brink.Store(tenant, url, "access", tenant) for tenant in tenants])
        if backfilling:
            box.app.fleets.all().backfill("brink", day("05-01"), day("05-30"))

        def look_at_status():
            clock.sleep(300)
            trouble.append(sum(not s.ok for s in every(fleet.app.schedules.overview)))

        fleet.run(
            lambda: fleet.wait_until(lambda: len(nightly()) == stores, 10 + minutes), look_at_status
        )
    starts, ends = (sorted(call[n] for call in calls) for n in (0, 1))
    least_rest = min(start - end for end, start in zip(ends, starts[5:], strict=False))
    return BrinkMorning(
        nightly(), least_rest, max(trouble), max(fleet.metric("DispatchLagSeconds"))
    )


def _minutes(since, until):
    return (until - since).total_seconds() / 60 if until else float("inf")
