"""Which of a job's stages an occurrence still has to run."""

from collections.abc import Callable, Mapping

from dayroll.batches.batch import Batch, BatchStatus
from dayroll.batches.staleness import StageStatus
from dayroll.errors import NotFound
from dayroll.schedules.job import Job, Stage
from dayroll.schedules.schedule import Occurrence

DayStatus = Mapping[str, StageStatus]  # The ledger's view of one date, by stage name.


def remaining_stages(
    job: Job, occurrence: Occurrence, read_day: Callable[[], DayStatus]
) -> list[Stage]:
    """`read_day` costs a request, so it is called only when the answer depends on the ledger."""
    request, stages = occurrence.request, list(job.stages.values())
    if request is None:
        # A job such as the sweep has nothing to roll back, and runs each night regardless.
        runs_regardless = len(stages) == 1 and stages[0].irreversible
        wanted = stages if runs_regardless else _for_night(stages, read_day())
    elif unknown := set(request.stages or ()) - set(job.stages):
        raise NotFound(f"job {job.name!r} no longer has a stage {min(unknown)!r}")
    elif request.only_missing:
        wanted = _for_only_missing(stages, occurrence, read_day())
    else:
        wanted = [job.stages[name] for name in request.stages or job.stages]
        if occurrence.started_over:
            wanted = _from_first_stage(stages, wanted, occurrence, read_day())
    return [stage for stage in wanted if stage.name not in occurrence.batches]


def is_fresh(stage: str, day: DayStatus) -> bool:
    return stage in day and day[stage].current is not None and not day[stage].stale


def _for_night(stages: list[Stage], day: DayStatus) -> list[Stage]:
    """A night has nothing to do if requests have completed its date while it waited."""
    if all(is_fresh(stage.name, day) for stage in stages):
        return []
    return [stage for stage in stages if not _must_be_kept(stage, day)]


def _for_only_missing(stages: list[Stage], occurrence: Occurrence, day: DayStatus) -> list[Stage]:
    needed: list[Stage] = []
    for stage in stages:
        is_needed = not is_fresh(stage.name, day) or stage.upstream in needed
        if is_needed and not (stage.irreversible and _current(stage, day)):
            needed.append(stage)
    if occurrence.started_over or any(_failed_before(s, occurrence, day) for s in needed):
        return [stage for stage in stages if stage in needed or not _must_be_kept(stage, day)]
    return needed


def _from_first_stage(
    stages: list[Stage], wanted: list[Stage], occurrence: Occurrence, day: DayStatus
) -> list[Stage]:
    """Add the stages before those that a request asked for."""

    def has_had_its_effects(stage: Stage) -> bool:
        current, since = _current(stage, day), occurrence.started_at
        return bool(stage.irreversible and current and since and current.started_at >= since)

    return [
        stage
        for stage in stages[: stages.index(wanted[-1]) + 1]
        if not (has_had_its_effects(stage) if stage in wanted else _must_be_kept(stage, day))
    ]


def _must_be_kept(stage: Stage, day: DayStatus) -> bool:
    """Only a request that asks for it repeats an irreversible success, or replaces a rollback."""
    current = _current(stage, day)
    return current is not None and (stage.irreversible or current.restored_by is not None)


def _failed_before(stage: Stage, occurrence: Occurrence, day: DayStatus) -> bool:
    """Whether an earlier occurrence gave up on this stage, with the upstream that is still current.

    That upstream's output may be what was wrong, so running the stage alone would fail again.
    """
    upstream = stage.upstream and _current(stage.upstream, day)
    if stage.name not in day or not upstream:
        return False
    last = day[stage.name].last_attempt
    is_own_try = occurrence.error and last.started_at >= (occurrence.started_at or last.started_at)
    failed = last.status in (BatchStatus.FAILED, BatchStatus.PARTIAL)
    return failed and not is_own_try and last.upstream_batch_id == upstream.batch_id


def _current(stage: Stage, day: DayStatus) -> Batch | None:
    return day[stage.name].current if stage.name in day else None
