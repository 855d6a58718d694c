"""Billed units by AWS's rules, from the items themselves: the emulator's own figures are wrong."""

import json
from collections import Counter
from contextlib import contextmanager

import boto3

from tests.faults.quotas import TABLE, blocks, size, write_units
from tests.support import wire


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
            for (where, _), written in write_units(old, new, "TransactItems" in body).items():
                units["write"] += written
                units["of which on the table"] += written * (where == TABLE)
            units["stored"] += size(new) - size(old) + 100 * (bool(new) - bool(old))
        found = json.loads(response.content)
        if call.operation == "GetItem":
            units["read"] += blocks(size(found.get("Item")), 4096)
        elif call.operation == "BatchGetItem":
            items = found["Responses"].get(table, [])
            missing = len(body["RequestItems"][table]["Keys"]) - len(items)
            units["read"] += missing + sum(blocks(size(item), 4096) for item in items)
        elif call.operation == "Query":
            length = sum(map(size, found.get("Items", [])))
            units["read"] += blocks(length, 4096) / (2 if "IndexName" in body else 1)
        units["events"] += len(body["Entries"]) if call.operation == "PutEvents" else 0
        units["queue"] += call.service == "sqs"
        return response

    with wire.intercepted(app, answer):
        yield units
