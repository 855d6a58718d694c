"""What to read from a partition, and how to carry on from where a page ended."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.operand import Path

from dayroll.aws.rows import Item, expressions
from dayroll.errors import InvalidInput

T = TypeVar("T")
U = TypeVar("U")

MAX_PAGE = 1000


class Index(Enum):
    """The table and its secondary indexes, by their key attributes."""

    TABLE = ("pk", "sk")
    WAKE = ("wake_pk", "wake_at")
    DUE = ("due_pk", "due_at")
    LIST = ("list_pk", "list_sk")


@dataclass(frozen=True)
class Page(Generic[T]):
    """Some results. There may be more while `cursor` is set, even if `items` is empty."""

    items: list[T]
    cursor: str | None

    def map(self, convert: Callable[[T], U]) -> "Page[U]":
        return Page([convert(item) for item in self.items], self.cursor)


class Pager(Protocol[T]):
    def __call__(self, *, cursor: str | None) -> Page[T]: ...


def pages(read: Pager[T], cursor: str | None = None) -> Iterator[Page[T]]:
    """Follow cursors to the end, reading each page when it is asked for."""
    yield (page := read(cursor=cursor))
    while page.cursor is not None:
        yield (page := read(cursor=page.cursor))


def every(read: Pager[T], cursor: str | None = None) -> Iterator[T]:
    return (item for page in pages(read, cursor) for item in page.items)


def check_limit(limit: int) -> int:
    if not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"limit must be from 1 to {MAX_PAGE}")
    return limit


@dataclass(frozen=True)
class Query:
    """Sort keys from `first` to `last`, inclusive. On the table itself, strongly consistent."""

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
        plain = {name: value["S"] for name, value in last_key.items()}
        return base64.urlsafe_b64encode(msgspec.json.encode(plain)).decode().rstrip("=")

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
