"""The queue message. It only wakes a consumer: the schedule's row says what to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from dayroll.aws.clients import Aws
from dayroll.aws.sending import Message, send_messages
from dayroll.schedules.schedule import Schedule


@dataclass(frozen=True)
class Wakeup:
    format: Literal[1]
    tenant_id: str
    job: str
    run_id: str | None


def parse(body: str) -> Wakeup:
    return msgspec.json.decode(body, type=Wakeup)


def send_wakeups(aws: Aws, queued: Sequence[Schedule]) -> None:
    """A message that SQS does not accept is ignored here, because a later tick re-sends it."""
    wakeups = [Wakeup(1, schedule.tenant_id, schedule.job, schedule.active) for schedule in queued]
    send_messages(aws, [Message(wakeup.tenant_id, wakeup) for wakeup in wakeups])
