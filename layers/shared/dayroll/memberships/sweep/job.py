"""The sweep's one stage. A night of it has five steps, each in a file of that name:

1. claim    schedules/claim.py              The dispatcher queues the occurrence that is due.
2. invoke   schedules/invoke.py             A consumer leases it and calls `_sweep`, below.
3. select   memberships/sweep/select.py     Find the holdings to examine.
4. refresh  memberships/sweep/refresh.py    Update each one, and publish its events.
5. record   schedules/record.py             Store the totals as the date's current batch.
"""

from dataclasses import asdict, replace
from functools import partial

import msgspec

from dayroll.backend import Backend
from dayroll.memberships.standing import STANDING_VERSION
from dayroll.memberships.store import MembershipStore
from dayroll.memberships.sweep.refresh import Refresher
from dayroll.memberships.sweep.select import choose_selection, select_holdings
from dayroll.memberships.sweep.totals import SweepProgress, SweepTotals
from dayroll.memberships.sweep_names import SWEEP_JOB, SWEEP_STAGE, selects_all
from dayroll.schedules.job import Job
from dayroll.schedules.outcomes import Outcome
from dayroll.schedules.run import Run


def sweep_job(backend: Backend) -> Job:
    job = Job(SWEEP_JOB, catch_up="latest")
    job.stage(name=SWEEP_STAGE, irreversible=True, version=STANDING_VERSION)(
        partial(_sweep, backend)
    )
    return job


def _sweep(backend: Backend, run: Run) -> Outcome:
    store, tenant_id, day = MembershipStore(backend), run.tenant_id, run.business_date
    workspace = store.workspace(tenant_id)
    if run.continued:
        progress = msgspec.convert(run.restore("progress"), SweepProgress)
    else:
        selection = choose_selection(backend, workspace, day, selects_all(run.options))
        progress = SweepProgress(SweepTotals(selection))
    refresher, totals = Refresher(backend, day, progress), progress.totals
    try:
        for page in select_holdings(backend, tenant_id, totals.selection, day, progress.cursor):
            refresher.refresh_holdings(workspace, page.items)
            if page.cursor is None:
                break
            # A cancellation, a closing and new rules all take effect from the next page.
            run.raise_if_cancelled()
            workspace = store.workspace(tenant_id)
            if workspace.closed or run.out_of_time:
                run.checkpoint("progress", replace(progress, cursor=page.cursor))
                return run.continue_later()
        progress.unreadable.raise_if_any()
        return None
    finally:
        run.details.update(asdict(totals))
        refresher.publish()
