"""A DynamoDB query of one partition, and the cursor from which it carries on."""

import base64
from dataclasses import dataclass
from enum import Enum
from typing import Any

import msgspec
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.operand import Path

from dayroll.aws.rows import Item, expressions
from dayroll.errors import InvalidInput


class Index(Enum):
    """The table and its secondary indexes, by their key attributes."""

    TABLE = ("pk", "sk")
    WAKE = ("wake_pk", "wake_at")
    DUE = ("due_pk", "due_at")
    LIST = ("list_pk", "list_sk")


@dataclass(frozen=True)
class Query:
    """Reads sort keys from `first` to `last`, inclusive; strongly consistent unless on an index."""

    partition: str
    index: Index = Index.TABLE
    first: str | None = None
    last: str | None = None
    where: Condition | None = None
    descending: bool = False

    def request(self, cursor: str | None) -> dict[str, Any]:
        partition, sort = (Path(name) for name in self.index.value)
        keys: Condition = partition == self.partition
        if self.first is not None and self.last is not None:
            keys &= sort.between(self.first, self.last)
        elif self.first is not None:
            keys &= sort >= self.first
        elif self.last is not None:
            keys &= sort <= self.last
        request = expressions(KeyConditionExpression=keys, FilterExpression=self.where)
        request["ScanIndexForward"] = not self.descending
        if self.index is Index.TABLE:
            request["ConsistentRead"] = True
        else:
            request["IndexName"] = self.index.name.lower()
        if cursor is not None:
            request["ExclusiveStartKey"] = self._start_key(cursor)
        return request

    @staticmethod
    def cursor(last_key: Item | None) -> str | None:
        if not last_key:
            return None
        strings = {name: value["S"] for name, value in last_key.items()}
        return base64.urlsafe_b64encode(msgspec.json.encode(strings)).decode().rstrip("=")

    def _start_key(self, cursor: str) -> Item:
        """A cursor only places a query within its own partition, so it cannot cross tenants."""
        partition, sort = self.index.value
        try:
            key = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=dict[str, str])
        except (ValueError, msgspec.MsgspecError):
            key = {}
        if (
            key.keys() != {"pk", "sk", partition, sort}
            or not all(0 < len(value.encode()) <= 1024 for value in key.values())
            or key[partition] != self.partition
            or not (self.first or key[sort]) <= key[sort] <= (self.last or key[sort])
        ):
            raise InvalidInput("the cursor does not belong to this list")
        return {name: {"S": value} for name, value in key.items()}
