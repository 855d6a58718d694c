"""What must hold once the faults have stopped: nothing lost, doubled or stuck."""

from collections import Counter
from itertools import pairwise

from dayroll import every
from tests.support.scenes import NOON, SWEEP, day, detections, history


def audit(box, members, manual_sweeps, resumed):
    app, received = box.app, {}
    for event in box.events():
        assert received.setdefault(event["id"], event) == event, "one id for two events"
    for (tenant, name), watched in members.items():
        _audit_membership(box, tenant, name, watched)
    for schedule in every(app.schedules.overview):
        assert schedule.ok and schedule.state == "idle" and not schedule.requests, schedule
        was_resumed = (schedule.tenant_id, schedule.job) in resumed
        _audit_ledger(app, schedule, manual_sweeps[schedule.tenant_id], was_resumed)
    tenants = {tenant for tenant, _ in members}
    recorded = {e["id"]: e for tenant in tenants for e in app.events.page(tenant, limit=1000).items}
    delivered = {key: event for key, event in received.items() if event["tenant_id"] in tenants}
    assert delivered == recorded, "events were lost, or sent and not recorded"


def _audit_membership(box, tenant, name, watched):
    watched.live_until(box.app.workspaces.get(tenant).today(box.now))
    record = box.app.memberships.get(tenant, name)
    assert {term.term_id for term in record.terms} == watched.model.terms.keys(), "a term was lost"
    assert record.status == watched.status, "the cache is wrong"
    assert detections(box.app, name, tenant) == watched.detections, "the detections are wrong"
    events = [event for change in history(box.app, name, tenant) for event in change.events]
    assert [event["sequence"] for event in events] == list(range(1, record.sequence + 1))
    assert not events or events[-1]["status"] == record.status, "subscribers were left behind"
    turns = [e["type"] for e in events if e["type"].endswith(("terminated", "reinstated"))]
    assert all(one != other for one, other in pairwise(turns)), "they do not alternate"


def _audit_ledger(app, schedule, manual_sweeps, was_resumed):
    dates = (NOON.date().replace(month=5), day("12-31"))
    batches = app.batches.between(schedule.tenant_id, *dates).items
    batches = [batch for batch in batches if batch.pipeline_stage in schedule.stages]
    assert not [batch for batch in batches if batch.status == "running"], "a batch is stuck"
    successes = Counter(batch.key for batch in batches if batch.status == "succeeded")
    assert Counter(batch.key for batch in batches if batch.is_current) == Counter(set(successes))
    occurrences = app.schedules.occurrences(schedule.tenant_id, schedule.job).items
    requested = manual_sweeps + sum(run.run_id.startswith("follow-up-") for run in occurrences)
    repeats = successes.total() - len(successes)
    started_over = was_resumed * (len(schedule.stages) - 1)  # The stages before the failing one.
    assert repeats <= (requested if SWEEP in schedule.stages else started_over), (
        "a stage completed twice"
    )

    done = [run for run in occurrences if run.kind == "scheduled" and run.status == "succeeded"]
    assert all(run.batches.keys() == set(schedule.stages) for run in done)
    if schedule.timing.catch_up == "each":
        nights = [night.business_date for night in schedule.nights]
        assert sorted(run.business_date for run in done) == nights, "a date was lost"
        for stage in app.batches.status(schedule.tenant_id, *dates):
            if stage.current and stage.current.upstream_batch_id:
                assert not stage.stale
                assert stage.current.details["read"] == stage.current.upstream_batch_id
