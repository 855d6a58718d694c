"""Numbers that the features note as they work, for the handler to report as metrics."""

import threading
from enum import StrEnum


class Metric(StrEnum):
    HEARTBEAT = "Heartbeat"
    DISPATCH_LAG = "DispatchLagSeconds"
    FAILURES = "Failures"
    PAUSED = "SchedulesPaused"
    NEWLY_PAUSED = "SchedulesNewlyPaused"
    BRAKES = "Brakes"
    TERMINATIONS = "Terminations"
    OLDEST_UNPUBLISHED = "OldestUnpublishedSeconds"
    API_ERRORS = "ApiErrors"


class Metrics:
    """The values of one invocation. Threads share it."""

    def __init__(self) -> None:
        self._values: dict[Metric, float] = {}
        self._lock = threading.Lock()

    def add(self, metric: Metric, amount: float = 1) -> None:
        with self._lock:
            self._values[metric] = self._values.get(metric, 0) + amount

    def record_max(self, metric: Metric, value: float) -> None:
        with self._lock:
            self._values[metric] = max(self._values.get(metric, 0), value)

    def flush(self) -> dict[Metric, float]:
        with self._lock:
            values, self._values = self._values, {}
        return values
