"""One set of clients, shared by every thread, and the means to use them side by side."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar, cast

import boto3
from botocore.config import Config

from dayroll.aws import plain_json
from dayroll.aws.stack import Stack
from dayroll.clock import Clock
from dayroll.errors import Unavailable

if TYPE_CHECKING:
    from types_boto3_events import EventBridgeClient
    from types_boto3_s3 import S3Client
    from types_boto3_secretsmanager import SecretsManagerClient
    from types_boto3_sqs import SQSClient

T = TypeVar("T")
R = TypeVar("R")

# Requests in flight. Fewer leaves Lambda idle between replies. More costs CPU in switching, and
# only meets DynamoDB's 1,000 write units a second for one partition sooner.
WORKERS = 16

_CONFIG = Config(
    connect_timeout=2,
    read_timeout=10,
    retries={"mode": "standard", "total_max_attempts": 6},
    max_pool_connections=4 * WORKERS,
    parameter_validation=False,
    tcp_keepalive=True,
    user_agent="dayroll",  # botocore builds its own anew, twice, for every request.
)
# A later tick repeats a failed send, so a caller is not kept waiting through an outage.
_SENDERS = ("sqs", "events")
_IMPATIENT = Config(read_timeout=5, retries={"mode": "standard", "total_max_attempts": 3})


class Backoff:
    """Jittered waits between tries of one thing: about five seconds in all, then Unavailable."""

    TRIES = 16

    def __init__(self, clock: Clock, doing: str) -> None:
        self._clock, self._doing, self._tries = clock, doing, 1

    @property
    def exhausted(self) -> bool:
        return self._tries >= self.TRIES

    def wait(self) -> None:
        if self.exhausted:
            raise Unavailable(f"gave up {self._doing} after {self.TRIES} tries")
        self._clock.sleep(random.uniform(0, min(1.0, 0.01 * 2**self._tries)))
        self._tries += 1


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


class Aws:
    def __init__(
        self,
        stack: Stack,
        session: boto3.Session,
        clock: Clock,
        workers: int = WORKERS,
        endpoint_url: str | None = None,
    ) -> None:
        self.stack, self.session, self.clock, self.workers = stack, session, clock, workers
        self._endpoint_url = endpoint_url
        self._clients: dict[str, Any] = {}
        self._lock = threading.Lock()

    def client(self, service: str) -> Any:
        """Built on first use, under a lock: clients are thread-safe, but building one is not."""
        with self._lock:
            if service not in self._clients:
                config = _CONFIG.merge(_IMPATIENT) if service in _SENDERS else _CONFIG
                self._clients[service] = self.session.client(
                    cast(Any, service), config=config, endpoint_url=self._endpoint_url
                )
                if service == "dynamodb":
                    plain_json.install(self._clients[service])
            return self._clients[service]

    @property
    def sqs(self) -> SQSClient:
        return cast("SQSClient", self.client("sqs"))

    @property
    def events(self) -> EventBridgeClient:
        return cast("EventBridgeClient", self.client("events"))

    @property
    def s3(self) -> S3Client:
        return cast("S3Client", self.client("s3"))

    @property
    def secrets(self) -> SecretsManagerClient:
        return cast("SecretsManagerClient", self.client("secretsmanager"))

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def backoff(self, doing: str) -> Backoff:
        return Backoff(self.clock, doing)

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Map side by side. After an error nothing new starts, and those in flight finish."""
        todo: Sequence[T] = list(items)
        threads = min(self.workers, len(todo))
        if threads <= 1:
            return [work(item) for item in todo]
        results: dict[int, R] = {}
        places, stop = iter(range(len(todo))), threading.Event()

        def drain() -> None:
            try:
                while not stop.is_set() and (place := next(places, None)) is not None:
                    results[place] = work(todo[place])
            except BaseException:
                stop.set()
                raise

        # Leaving the pool joins its threads, which Lambda would otherwise freeze.
        with ThreadPoolExecutor(threads) as pool:
            try:
                for future in [pool.submit(drain) for _ in range(threads)]:
                    future.result()
            finally:
                stop.set()
        return [results[place] for place in range(len(todo))]
