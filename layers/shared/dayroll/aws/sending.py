"""Batched sends to SQS and EventBridge, both of which can fail some entries under HTTP 200."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from botocore.exceptions import BotoCoreError, ClientError

from dayroll.aws.clients import Aws
from dayroll.aws.parallel import chunks, parallel_map
from dayroll.aws.retries import retries
from dayroll.errors import Unavailable

T = TypeVar("T")
log = logging.getLogger("dayroll")

EVENT_SOURCE = "dayroll"
_TRIES = 3  # What is still unsent has a row in the wake index, so a later tick sends it.


class Message(NamedTuple):
    group: str
    body: object


def send_messages(aws: Aws, messages: Sequence[Message]) -> list[bool]:
    def send(batch: list[Message]) -> Iterable[int]:
        reply = aws.sqs.send_message_batch(
            QueueUrl=aws.stack.queue_url,
            Entries=[
                {
                    "Id": str(index),
                    "MessageBody": msgspec.json.encode(message.body).decode(),
                    "MessageGroupId": quote(message.group)[:128],
                }
                for index, message in enumerate(batch)
            ],
        )
        return [int(entry["Id"]) for entry in reply.get("Successful", [])]

    return _send_all(aws, send, messages)


def send_events(aws: Aws, events: Sequence[Mapping[str, Any]]) -> list[bool]:
    def send(batch: list[Mapping[str, Any]]) -> Iterable[int]:
        reply = aws.events.put_events(
            Entries=[
                {
                    "EventBusName": aws.stack.bus_name,
                    "Source": EVENT_SOURCE,
                    "DetailType": event["type"],
                    "Detail": msgspec.json.encode(event).decode(),
                }
                for event in batch
            ]
        )
        return [index for index, entry in enumerate(reply["Entries"]) if "ErrorCode" not in entry]

    return _send_all(aws, send, events)


def _send_all(aws: Aws, send: Callable[[list[T]], Iterable[int]], items: Sequence[T]) -> list[bool]:
    """Send in batches of ten. Returns whether each item was accepted; an outage raises nothing."""
    accepted = [False] * len(items)
    outage = threading.Event()  # Once set, other batches do not wait for their own time-outs.

    def send_batch(indexes: list[int]) -> None:
        with suppress(Unavailable):
            for _ in retries(aws.clock, "sending", _TRIES):
                if outage.is_set():
                    return
                try:
                    for taken in send([items[index] for index in indexes]):
                        accepted[indexes[taken]] = True
                except (BotoCoreError, ClientError):
                    log.warning("send failed", exc_info=True)
                    outage.set()
                if not (indexes := [index for index in indexes if not accepted[index]]):
                    return

    parallel_map(send_batch, chunks(range(len(items)), 10), aws.workers)
    return accepted
