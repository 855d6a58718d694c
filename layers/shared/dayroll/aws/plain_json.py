"""Lets DynamoDB's bodies pass botocore's walk over every attribute, a sweep's largest own cost.

The walk exists to convert timestamps and binary values. Dayroll's items have neither, so its
requests and replies are already exactly their JSON. Signing, retries and errors stay botocore's.
"""

from typing import Any

import msgspec

_BULK = ("TransactWriteItems", "BatchGetItem")


def install(client: Any) -> None:
    events = client.meta.events
    for operation in _BULK:
        events.register(f"provide-client-params.dynamodb.{operation}", _set_aside)
        events.register(f"before-call.dynamodb.{operation}", _put_back)
    for operation in ("Query", "BatchGetItem"):
        events.register(f"before-parse.dynamodb.{operation}", _decode)


def _set_aside(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    emptied: dict[str, Any] = (
        {"TransactItems": []} if "TransactItems" in params else {"RequestItems": {}}
    )
    context["items"] = {name: params[name] for name in emptied}
    params.update(emptied)


def _put_back(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    """Beside what botocore has serialized, such as the request token that it adds."""
    params["body"] = msgspec.json.encode(msgspec.json.decode(params["body"]) | context["items"])


def _decode(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    if response_dict["status_code"] == 200:
        customized_response_dict.update(msgspec.json.decode(response_dict["body"]))
        response_dict["body"] = b"{}"
