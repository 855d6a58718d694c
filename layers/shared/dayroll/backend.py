"""What every feature is built on: one stack's clients, table, outbox, clock and metrics."""

from typing import Self

import boto3

from dayroll.aws.clients import WORKERS, Aws
from dayroll.aws.sessions import new_session
from dayroll.aws.stack import Stack
from dayroll.aws.table import Table
from dayroll.clock import Clock
from dayroll.metrics import Metrics
from dayroll.outbox.service import Outbox


class Backend:
    def __init__(
        self,
        stack: Stack,
        session: boto3.Session,
        clock: Clock | None = None,
        workers: int = WORKERS,
        endpoint_url: str | None = None,
    ) -> None:
        self.clock, self.metrics = clock or Clock(), Metrics()
        self.aws = Aws(stack, session, self.clock, workers, endpoint_url)
        self.table = Table(self.aws)
        self.outbox = Outbox(self.aws, self.table, self.metrics)

    @classmethod
    def from_env(cls) -> Self:
        return cls(Stack.from_env(), new_session())

    @classmethod
    def from_stack(cls, name: str, session: boto3.Session | None = None) -> Self:
        session = session or new_session()
        return cls(Stack.describe(name, session), session)
