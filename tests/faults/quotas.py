"""A model of DynamoDB's write quotas: a token bucket for the table, each index and each partition.

No emulator throttles. Here a write is refused, at no cost, if any bucket that it draws on is short,
so a full index pushes back on its table. A bucket holds one second of its rate.
"""

import threading
from collections import Counter
from math import ceil, inf

from dayroll.local.template import properties
from tests.support import wire

TABLE = "table"
INDEXES = properties("Table")["GlobalSecondaryIndexes"]


def size(item):
    """Names and values in UTF-8. A number's text is a byte or so more than its real size."""
    return sum(
        len(name) + len(str(*value.values()).encode()) for name, value in (item or {}).items()
    )


def blocks(length, block):
    return max(1, ceil(length / block))


def write_units(old, new, transactional):
    """The units of replacing an item by AWS's rules, by (table or index, partition key)."""
    on_table = blocks(max(size(old), size(new)), 1024) * (2 if transactional else 1)
    units = Counter({(TABLE, (old or new or {"pk": {"S": ""}})["pk"]["S"]): on_table})
    for index in INDEXES:
        keys = [key["AttributeName"] for key in index["KeySchema"]]
        projects_all = index["Projection"]["ProjectionType"] == "ALL"
        before, after = (
            {n: v for n, v in item.items() if projects_all or n in ("pk", "sk", *keys)}
            if item and keys[0] in item
            else None
            for item in (old, new)
        )
        if before and after and all(before[key] == after[key] for key in keys):
            written = [max(before, after, key=size)] * (before != after)
        else:
            written = filter(None, (before, after))
        for entry in written:
            units[index["IndexName"], entry[keys[0]]["S"]] += blocks(size(entry), 1024)
    return units


class Quotas:
    """An answer for `intercepted`. `seconds()` gives the time, and rates are units a second.

    `per_table` is the rate of the table and of each index. Every write to the table must pass
    through this object from its creation on, because it keeps a copy of the items.
    """

    def __init__(self, box, seconds, per_table=inf, per_partition=inf):
        self.per_table, self.per_partition = per_table, per_partition
        self.writes, self.throttled, self.used = 0, 0, Counter()
        self._seconds, self._buckets, self._lock = seconds, {}, threading.Lock()
        self._table_name = box.backend.aws.stack.table_name
        self._peek = box._harness.client("dynamodb")
        scan = self._peek.get_paginator("scan").paginate(TableName=self._table_name)
        self._items = {_key(item): item for item in scan.search("Items")}

    def __call__(self, call):
        if call.operation not in ("PutItem", "TransactWriteItems"):
            return None
        response = self.refusal(call) or call.send()
        for kind, target in _actions(call) if response.status_code == 200 else ():
            if kind == "Update":
                found = self._peek.get_item(TableName=self._table_name, Key=target["Key"])
                self._items[_key(target["Key"])] = found.get("Item")
            elif kind != "ConditionCheck":
                self._items[_key(target.get("Item") or target["Key"])] = target.get("Item")
        return response

    def refusal(self, call):
        """Return DynamoDB's reply to a write that is throttled; or take its units, and None."""
        is_transaction = call.operation != "PutItem"
        with self._lock:
            short = self._draw([self._units(*action, is_transaction) for action in _actions(call)])
            self.writes, self.throttled = self.writes + 1, self.throttled + any(short)
        if not any(short):
            return None
        if not is_transaction:
            return wire.error("ThrottlingException")
        reasons = [{"Code": "ThrottlingError" if s else "None"} for s in short]
        return wire.error("TransactionCanceledException", CancellationReasons=reasons)

    def _units(self, kind, target, transactional):
        """An update is taken to leave its item's size and index keys as they were."""
        old = self._items.get(_key(target.get("Item") or target["Key"]))
        new = None if kind == "Delete" else target.get("Item", old)
        by_partition = write_units(old, new, transactional)
        return sum((Counter({key[:1]: n}) for key, n in by_partition.items()), by_partition)

    def _draw(self, needs):
        """Take every action's units, or none. Returns whether each action met a short bucket."""
        now, total, tokens, short = self._seconds(), sum(needs, Counter()), {}, set()
        for bucket, units in total.items():
            rate = self.per_table if len(bucket) == 1 else self.per_partition
            if rate == inf:
                continue
            left, at = self._buckets.get(bucket, (rate, now))
            tokens[bucket] = min(rate, left + rate * (now - at))
            if not rate or tokens[bucket] < min(units, rate):  # A larger write leaves a debt.
                short.add(bucket)
        if not short:
            self._buckets |= {b: (left - total[b], now) for b, left in tokens.items()}
            self.used += Counter({b[0]: units for b, units in total.items() if len(b) == 1})
        return [not short.isdisjoint(need) for need in needs]


def _actions(call):
    actions = call.body.get("TransactItems") or [{"Put": call.body}]
    return [next(iter(action.items())) for action in actions]


def _key(item):
    return item["pk"]["S"], item["sk"]["S"]


class Squeezes:
    """Refuses writes under a tiny quota, or all of them, for some minutes after each `begin`.

    The sandbox's clock stands still while a process backs off, so that time is added here.
    """

    def __init__(self, box, random):
        self._box, self._random, self._slept = box, random, 0.0
        self._quotas, self._ends_at, self._only = None, 0, ""
        box.backend.clock.sleep = self._sleep

    def begin(self):
        self._quotas = Quotas(self._box, self._seconds, self._random.choice([0, 0, 0.1, 1]))
        self._ends_at = self._seconds() + 60 * self._random.choice([1, 3, 10])
        self._only = self._random.choice(["", '"MEMBERSHIP#'])

    def __call__(self, call):
        return self._quotas.refusal(call) if self.is_on and call.mentions(self._only) else None

    @property
    def is_on(self):
        return self._seconds() < self._ends_at

    def _sleep(self, seconds):
        self._slept += seconds

    def _seconds(self):
        return self._box.now.timestamp() + self._slept
