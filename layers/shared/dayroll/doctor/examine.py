"""Making every check of a stack."""

from dayroll.aws.stack import describe_stack
from dayroll.backend import Backend
from dayroll.doctor.canary import Canary
from dayroll.doctor.checks import StackChecks
from dayroll.doctor.findings import Finding, finding


def examine(backend: Backend, *, canary: bool = False) -> list[Finding]:
    """A check that cannot be made is reported as that, and does not stop the others."""
    aws = backend.aws
    checks = StackChecks(aws, describe_stack(aws.client("cloudformation"), aws.stack.stack_name))
    release = finding("release", checks.release)
    of_canary, saw_a_tick = _send_canary(backend, release) if canary else ([], False)
    ticks = finding("ticks", checks.ticks)
    if saw_a_tick:  # That is newer evidence than the metrics.
        ticks = Finding("ticks", "passed", "a tick queued the canary's sweep")
    return [
        release,
        ticks,
        finding("consumer", checks.consumer),
        finding("concurrency", checks.concurrency),
        finding("alarms", checks.alarms),
        finding("recovery", checks.recovery),
        finding("deletion protection", checks.deletion_protection),
        *of_canary,
    ]


def _send_canary(backend: Backend, release: Finding) -> tuple[list[Finding], bool]:
    if release.outcome != "passed":
        why = "a stack of another release may be unable to read or delete the canary"
        return [Finding("canary", "not checked", why, "Match the releases first.")], False
    canary = Canary(backend)
    try:
        swept = finding("canary", canary.sweep)
    finally:  # Ctrl-C must not leave the workspace open.
        deleted = finding("canary's deletion", canary.delete)
    return [swept, deleted], canary.saw_a_tick
