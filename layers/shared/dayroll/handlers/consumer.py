"""The queue's consumer."""

import logging
from collections.abc import Iterable
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from dayroll.app import Dayroll
from dayroll.handlers.base import Emit, Handler, time_left
from dayroll.schedules import messages
from dayroll.schedules.job import Job, registry

log = logging.getLogger("dayroll")


class Consumer(Handler):
    def __init__(
        self, jobs: Iterable[Job] = (), app: Dayroll | None = None, emit: Emit = print
    ) -> None:
        super().__init__(app, emit)
        self._jobs = registry(jobs).values()

    def handle(self, app: Dayroll, event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
        """A stage's failure is recorded on its schedule. Only what could not be is reported."""
        runner, failed = app.runner(self._jobs), []
        for record in event["Records"]:
            try:
                runner.consume(messages.parse(record["body"]), lambda: time_left(context))
            except Exception:
                log.exception("message not handled", extra={"message_id": record["messageId"]})
                failed.append({"itemIdentifier": record["messageId"]})
        return {"batchItemFailures": failed}
