"""Encodes DynamoDB's bulk requests and replies as plain JSON, bypassing botocore's serializer.

botocore visits every attribute in order to convert timestamps and binary values. Dayroll's items
have neither, so their wire form is exactly their JSON. Signing, retries and errors stay botocore's.

The hooks rely on the arguments of botocore's events, which are not a stable interface.
pyproject.toml therefore bounds botocore's version, and tests/aws/test_plumbing.py compares the
requests and replies with a stock client's. docs/performance.md gives the gain.
"""

from typing import Any

import msgspec


def install(client: Any) -> None:
    events = client.meta.events
    for operation in ("TransactWriteItems", "BatchGetItem"):
        events.register(f"provide-client-params.dynamodb.{operation}", _hide_items_from_serializer)
        events.register(f"before-call.dynamodb.{operation}", _add_items_to_body)
    for operation in ("Query", "BatchGetItem"):
        events.register(f"before-parse.dynamodb.{operation}", _decode_reply)


def _hide_items_from_serializer(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    emptied: dict[str, Any] = (
        {"TransactItems": []} if "TransactItems" in params else {"RequestItems": {}}
    )
    context["items"] = {name: params[name] for name in emptied}
    params.update(emptied)


def _add_items_to_body(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    """Keep what botocore has serialized, such as the request token that it adds."""
    params["body"] = msgspec.json.encode(msgspec.json.decode(params["body"]) | context["items"])


def _decode_reply(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    if response_dict["status_code"] == 200:
        customized_response_dict.update(msgspec.json.decode(response_dict["body"]))
        response_dict["body"] = b"{}"
