"""`make bench`: prints each figure as a row of a Markdown table."""

import sys

from benchmarks import bill, features, files, interfaces, limits, nights, pipelines, rosters

ALL = {
    run.__name__: run
    for run in (
        *(
            nights.sweep,
            nights.units,
            nights.quiet,
            nights.dispatch,
            nights.fairness,
            rosters.rosters,
            rosters.bulk,
        ),
        *(limits.quotas, limits.consumers, files.files),
        *(
            interfaces.door,
            interfaces.cold,
            pipelines.backfill,
            pipelines.orders,
            pipelines.fleet,
            pipelines.fleet_redo,
            pipelines.fleet_commands,
            features.features,
            bill.bill,
        ),
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - ALL.keys():
        sys.exit(f"There is no benchmark {min(unknown)}; there are {', '.join(ALL)}.")
    for name in sys.argv[1:] or ALL:
        for work, figures in ALL[name]():
            print(f"| {work} | {figures} |", flush=True)
