"""What every Lambda handler does around its work: connect once, log as JSON, report metrics."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from aws_lambda_powertools.utilities.typing import LambdaContext

from dayroll.app import Dayroll

NAMESPACE = "Dayroll"

Emit = Callable[[str], object]


def time_left(context: LambdaContext) -> timedelta:
    return timedelta(milliseconds=context.get_remaining_time_in_millis())


class Handler(ABC):
    def __init__(self, app: Dayroll | None = None, emit: Emit = print) -> None:
        """In Lambda, give neither: the first call connects, and metrics go to the log."""
        self._app, self._emit = app, emit
        self._logger: Logger | None = None

    def __call__(self, event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
        if self._app is None:
            if local_stack := os.environ.get("DAYROLL_ENDPOINT_URL"):
                os.environ["AWS_ENDPOINT_URL"] = local_stack  # For jobs' own clients too.
            self._app = Dayroll.from_env()
            self._logger = Logger(service="dayroll")  # Formats the logger that the features use.
        if self._logger:
            self._logger.append_keys(request_id=context.aws_request_id)
        try:
            return self.handle(self._app, event, context)
        finally:
            self._report(self._app)

    @abstractmethod
    def handle(self, app: Dayroll, event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
        pass

    def _report(self, app: Dayroll) -> None:
        if not (values := app.tally.take()):
            return
        # The stack is the only dimension: each value of one is billed as a metric of its own.
        metrics = EphemeralMetrics(namespace=NAMESPACE, service=app.aws.stack.stack_name)
        for name, value in values.items():
            unit = MetricUnit.Seconds if name.endswith("Seconds") else MetricUnit.Count
            metrics.add_metric(name.value, unit, value)
        self._emit(json.dumps(metrics.serialize_metric_set()))
