"""The sweep's one stage. A night of it has five steps, each in a file of that name:

1. claim    schedules/claim.py              The dispatcher queues the occurrence that is due.
2. invoke   schedules/invoke.py             A consumer leases it and calls `_sweep`, below.
3. select   memberships/sweep/select.py     Find the holdings to examine.
4. refresh  memberships/sweep/refresh.py    Update each one, and publish its events.
5. record   schedules/record.py             Store the totals as the date's current batch.
"""

from dataclasses import asdict
from functools import partial

import msgspec

from dayroll.backend import Backend
from dayroll.memberships.store import MembershipStore
from dayroll.memberships.sweep.names import SWEEP_JOB, SWEEP_STAGE
from dayroll.memberships.sweep.refresh import Refresher
from dayroll.memberships.sweep.select import choose_selection, select_holdings
from dayroll.memberships.sweep.totals import SweepTotals
from dayroll.schedules.job import Job
from dayroll.schedules.outcomes import Outcome
from dayroll.schedules.run import Run


def sweep_job(backend: Backend) -> Job:
    job = Job(SWEEP_JOB, catch_up="latest")
    job.stage(name=SWEEP_STAGE, irreversible=True)(partial(_sweep, backend))
    return job


def _sweep(backend: Backend, run: Run) -> Outcome:
    workspace, day = MembershipStore(backend).workspace(run.tenant_id), run.business_date
    if run.continued:
        saved = run.restore("progress")
        totals, cursor = msgspec.convert(saved["totals"], SweepTotals), saved["cursor"]
    else:
        selection = choose_selection(backend, workspace, day, bool(run.options.get("all")))
        totals, cursor = SweepTotals(selection), None
    refresher = Refresher(backend, day, totals)
    try:
        for page in select_holdings(backend, run.tenant_id, totals.selection, day, cursor):
            refresher.refresh_holdings(workspace, page.items)
            if page.cursor and run.out_of_time:
                run.checkpoint("progress", {"totals": totals, "cursor": page.cursor})
                return run.continue_later()
        return None
    finally:
        run.details.update(asdict(totals))
        refresher.publish()
