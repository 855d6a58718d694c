"""A job of two stages: copy a day's door log, then count its visits."""

import json
from collections import Counter
from datetime import time
from urllib.request import urlopen

from dayroll import Job, Outcome, Run

visits = Job("visits", at=time(4), days_behind=1, catch_up="each")


@visits.stage(name="visits.copy")
def copy(run: Run) -> Outcome:
    with urlopen(f"{run.settings['logs']}/{run.business_date}.txt", timeout=30) as log:
        run.write("door.txt", log.read())
    return None


@visits.stage(name="visits.count", upstream=copy)
def count(run: Run) -> Outcome:
    by_member = Counter(run.upstream.read("door.txt").decode().split())
    run.write("visits.json", json.dumps(by_member))
    return {"visits": by_member.total(), "visitors": len(by_member)}
