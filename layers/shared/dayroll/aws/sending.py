"""Batched sends to SQS and EventBridge, both of which can fail some entries under HTTP 200."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from botocore.exceptions import BotoCoreError, ClientError

from dayroll.aws.clients import Aws, chunks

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
                    "Id": str(place),
                    "MessageBody": msgspec.json.encode(message.body).decode(),
                    "MessageGroupId": quote(message.group)[:128],
                }
                for place, message in enumerate(batch)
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
        return [place for place, entry in enumerate(reply["Entries"]) if "ErrorCode" not in entry]

    return _send_all(aws, send, events)


def _send_all(aws: Aws, send: Callable[[list[T]], Iterable[int]], items: Sequence[T]) -> list[bool]:
    """Says of each item whether it was accepted. An outage is an answer here, not an error."""
    accepted = [False] * len(items)
    down = threading.Event()  # Spares the other batches a full round of time-outs each.

    def send_chunk(places: list[int]) -> None:
        backoff = aws.backoff("sending")
        for _ in range(_TRIES):
            if down.is_set():
                return
            try:
                for taken in send([items[place] for place in places]):
                    accepted[places[taken]] = True
            except (BotoCoreError, ClientError):
                log.warning("send failed", exc_info=True)
                down.set()
            if not (places := [place for place in places if not accepted[place]]):
                return
            backoff.wait()

    aws.each(send_chunk, chunks(range(len(items)), 10))
    return accepted
