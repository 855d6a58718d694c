"""Which of a job's stages an occurrence still has to run."""

from collections.abc import Callable, Mapping

from dayroll.batches.batch import BatchStatus
from dayroll.batches.staleness import StageStatus
from dayroll.errors import NotFound
from dayroll.schedules.job import Job, Stage
from dayroll.schedules.schedule import Occurrence, RequestDetails

DayStatus = Mapping[str, StageStatus]  # The ledger's view of one date, by stage name.


def remaining_stages(
    job: Job, occurrence: Occurrence, read_day: Callable[[], DayStatus]
) -> list[Stage]:
    """`read_day` costs a request, so it is called only when the answer depends on the ledger."""
    request = occurrence.request or RequestDetails()
    if unknown := set(request.stages or ()) - set(job.stages):
        raise NotFound(f"job {job.name!r} no longer has a stage {min(unknown)!r}")
    wanted = [job.stages[name] for name in request.stages or job.stages]
    if occurrence.started_over:
        wanted = _from_first_stage(job, wanted, read_day())
    elif request.only_missing:
        day = read_day()
        needed = _missing_or_stale(wanted, day)
        if any(_failed_on_present_input(stage, occurrence, day) for stage in needed):
            needed = _from_first_stage(job, wanted, day)
        wanted = needed
    return [stage for stage in wanted if stage.name not in occurrence.batches]


def is_fresh(stage: str, day: DayStatus) -> bool:
    return stage in day and day[stage].current is not None and not day[stage].stale


def _missing_or_stale(stages: list[Stage], day: DayStatus) -> list[Stage]:
    needed: list[Stage] = []
    for stage in stages:
        if not is_fresh(stage.name, day) or stage.upstream in needed:
            needed.append(stage)
    return needed


def _failed_on_present_input(stage: Stage, occurrence: Occurrence, day: DayStatus) -> bool:
    """Whether an earlier occurrence gave up on this stage, with the upstream that is still current.

    That upstream's output may be what was wrong, so running the stage alone would fail again.
    """
    if stage.name not in day or stage.upstream is None or stage.upstream.name not in day:
        return False
    last, upstream = day[stage.name].last_attempt, day[stage.upstream.name].current
    is_own_try = occurrence.error and last.started_at >= (occurrence.started_at or last.started_at)
    return (
        last.status in (BatchStatus.FAILED, BatchStatus.PARTIAL)
        and not is_own_try
        and upstream is not None
        and last.upstream_batch_id == upstream.batch_id
    )


def _from_first_stage(job: Job, wanted: list[Stage], day: DayStatus) -> list[Stage]:
    """List the job's stages up to the last wanted one, but repeat no irreversible success."""
    stages = list(job.stages.values())
    stages = stages[: stages.index(wanted[-1]) + 1]
    done = [
        i for i, stage in enumerate(stages[:-1]) if stage.irreversible and is_fresh(stage.name, day)
    ]
    return stages[done[-1] + 1 :] if done else stages
