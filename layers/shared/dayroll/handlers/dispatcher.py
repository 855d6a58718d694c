"""The minute tick."""

from datetime import timedelta
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from dayroll.app import Dayroll
from dayroll.handlers.base import Handler, time_left
from dayroll.tally import Metric

# What is left when the tick stops starting pages. The next tick takes up the rest.
_RESERVE = timedelta(seconds=15)


class Dispatcher(Handler):
    _purge_scheduled = False

    def handle(self, app: Dayroll, event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
        def out_of_time() -> bool:
            return time_left(context) < _RESERVE

        try:
            queued = app.dispatch.run(out_of_time)
        finally:
            app.outbox.publish_overdue(out_of_time)
        if not self._purge_scheduled:
            app.schedules.ensure_system(app.idempotency.purge_job)
            self._purge_scheduled = True
        app.tally.add(Metric.HEARTBEAT)
        return {"queued": queued}
