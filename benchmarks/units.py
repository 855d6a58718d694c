"""Billed units by AWS's rules, from the items themselves: the emulator's own figures are wrong."""

import json
from collections import Counter
from contextlib import contextmanager
from math import ceil

import boto3

from dayroll.local.template import properties
from tests.support import wire

INDEXES = [
    ([key["AttributeName"] for key in index["KeySchema"]], index["Projection"]["ProjectionType"])
    for index in properties("Table")["GlobalSecondaryIndexes"]
]


def size(item):
    """Names and values in UTF-8. A number's text is a byte or so more than its real size."""
    return sum(
        len(name) + len(str(*value.values()).encode()) for name, value in (item or {}).items()
    )


def _blocks(length, block):
    return max(1, ceil(length / block))


def write_units(old, new, transactional):
    units = _blocks(max(size(old), size(new)), 1024) * (2 if transactional else 1)
    for keys, projection in INDEXES:
        held = ["pk", "sk", *keys]
        before, after = (
            {n: v for n, v in item.items() if projection == "ALL" or n in held}
            if item and keys[0] in item
            else None
            for item in (old, new)
        )
        if before and after and all(before[key] == after[key] for key in keys):
            units += (before != after) * _blocks(max(size(before), size(after)), 1024)
        else:
            units += sum(_blocks(size(entry), 1024) for entry in (before, after) if entry)
    return units


@contextmanager
def billed(app):
    """Counts write and read units, events, queue requests and bytes newly stored."""
    units, table = Counter(), app._backend.aws.stack.table_name
    peek = boto3.Session().client("dynamodb")

    def read(target):
        key = {name: (target.get("Item") or target["Key"])[name] for name in ("pk", "sk")}
        return peek.get_item(TableName=table, Key=key).get("Item")

    def answer(call):
        body, targets = call.body, []
        if call.operation == "PutItem":
            targets = [body]
        elif call.operation == "TransactWriteItems":
            targets = [target for action in body["TransactItems"] for target in action.values()]
        before = [read(target) for target in targets]
        response = call.send()
        for old, new in zip(before, map(read, targets), strict=True):
            units["write"] += write_units(old, new, "TransactItems" in body)
            units["stored"] += size(new) - size(old) + 100 * (bool(new) - bool(old))
        found = json.loads(response.content)
        if call.operation == "GetItem":
            units["read"] += _blocks(size(found.get("Item")), 4096)
        elif call.operation == "BatchGetItem":
            items = found["Responses"].get(table, [])
            missing = len(body["RequestItems"][table]["Keys"]) - len(items)
            units["read"] += missing + sum(_blocks(size(item), 4096) for item in items)
        elif call.operation == "Query":
            length = sum(map(size, found.get("Items", [])))
            units["read"] += _blocks(length, 4096) / (2 if "IndexName" in body else 1)
        units["events"] += len(body["Entries"]) if call.operation == "PutEvents" else 0
        units["queue"] += call.service == "sqs"
        return response

    with wire.intercepted(app, answer):
        yield units
