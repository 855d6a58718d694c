"""A sample job: at 00:30 in each workspace, count its memberships and keep the counts for SQL."""

import json
from datetime import time

from dayroll import Dayroll, Job, Outcome, Run

headcount = Job("headcount", at=time(0, 30), catch_up="latest")


@headcount.stage(
    name="headcount.count", publish={"counts.json": {"active": "bigint", "grace": "bigint"}}
)
def count(run: Run) -> Outcome:
    counts = Dayroll.from_env().memberships.counts(run.tenant_id)
    run.write("counts.json", json.dumps(counts))
    return counts
