"""Busy days under a model of DynamoDB's quotas, with five consumers."""

from benchmarks.meter import stack
from tests.faults import busy_days
from tests.faults.timelines import RealTime


def _figures(result):
    return (
        f"{result.failed_attempts} failed, {result.share_throttled:.0%} throttled, "
        f"{result.share_of_quota_used:.0%} of the quota used, "
        f"longest staff write {result.longest_staff_write:.1f} s"
    )


def quotas():
    with stack() as box:
        result = busy_days.first_of_the_month(box, RealTime, 5, 500, quota=400)
    yield "5 sweeps of 500 holdings at 400 write units a second", _figures(result)
    with stack() as box:
        result = busy_days.large_import(box, RealTime, 10_000, per_partition=1000)
    yield "Import of 10,000 rows at 1,000 units a second for a partition", _figures(result)


def consumers():
    with stack() as box:
        swept, nights, _ = busy_days.sweeps_behind_backfills(box, 20)
    yield (
        "20 workspaces backfilling a year",
        f"last sweep {swept:.1f} minutes after midnight, last scheduled run {nights:.1f}",
    )
    for stores, backfilling in ((40, True), (100, True), (400, False)):
        with stack() as box:
            morning = busy_days.brink_morning(box, stores, backfilling, minutes=stores)
        yield (
            f"{stores} Brink stores{' during a backfill' * backfilling}",
            f"{len(morning.fetched_after)} fetched in {max(morning.fetched_after):.1f} minutes, "
            f"least rest {morning.least_rest:.0f} s, at most {morning.most_in_trouble} in trouble",
        )
