"""What every stored item has in common, and the writes that can be made of one.

PynamoDB describes items and builds expressions. Its connections are not used: they belong to a
model class, which would tie a process to one stack and give each model a pool of its own.
"""

import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, Generic, NamedTuple, Self, TypeVar

import msgspec
from pynamodb.attributes import Attribute, NumberAttribute, UnicodeAttribute
from pynamodb.constants import STRING
from pynamodb.expressions.condition import Condition
from pynamodb.expressions.update import Action, Update
from pynamodb.models import Model

from dayroll.errors import UnreadableRecord, error_text
from dayroll.formats import LATEST_FORMAT, format_needed, without_unused_fields

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Item = dict[str, dict[str, Any]]


# Each kind of work has this many partitions in the wake index. A partition takes 1,000 write units
# a second and costs every tick a query. Lowering SHARDS strands the dropped partitions' rows.
SHARDS = 4


class Key(NamedTuple):
    pk: str
    sk: str

    @classmethod
    def of(cls, item: Item) -> Self:
        return cls(item["pk"]["S"], item["sk"]["S"])

    def serialize(self) -> Item:
        return {"pk": {"S": self.pk}, "sk": {"S": self.sk}}


def join_key(*parts: object) -> str:
    """Join parts with "#", escaping it within them so that no part can pass for two."""
    return "#".join([str(part).replace("%", "%25").replace("#", "%23") for part in parts])


def prefix_upper_bound(*parts: object) -> str:
    """Return an upper bound for every key that begins with these parts."""
    return join_key(*parts) + "$"


def sortable_time(instant: datetime) -> str:
    return instant.astimezone(UTC).isoformat(timespec="seconds")


def shard(kind: str, name: str) -> str:
    return join_key(kind, zlib.crc32(name.encode()) % SHARDS)


def shards(kind: str) -> list[str]:
    return [join_key(kind, number) for number in range(SHARDS)]


class RecordAttribute(Attribute[T]):
    """A typed record as one JSON string: botocore's cost is by the attribute, not the byte."""

    attr_type = STRING

    def __init__(self, kind: type[T], null: bool = False, attr_name: str | None = None) -> None:
        super().__init__(null=null, attr_name=attr_name)
        self._decoder = msgspec.json.Decoder(kind)

    def serialize(self, value: T) -> str:
        return msgspec.json.encode(without_unused_fields(value)).decode()

    def deserialize(self, value: str) -> T:
        return self._decoder.decode(value)


class Row(Model):
    """An item. Its methods bypass `Model`'s, which would double the time to read a roster."""

    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    format = NumberAttribute()
    version = UnicodeAttribute(null=True)

    def __init__(self, pk: str, sk: str, **values: Any) -> None:
        self.attribute_values = {
            "pk": pk,
            "sk": sk,
            "format": 1,
            **_shape(type(self)).defaults,
            **values,
        }

    @classmethod
    def load(cls, item: Item) -> Self:
        """Raises UnreadableRecord if the item is damaged or is in a later format."""
        name, number = "/".join(Key.of(item)), item.get("format", {}).get("N", "")
        if number.isdecimal() and int(number) > LATEST_FORMAT:
            raise UnreadableRecord(
                f"{name} is in format {number}; upgrade Dayroll", later_format=True
            )
        try:
            shape = _shape(cls)
            row = cls(
                **{
                    python_name: attribute.deserialize(
                        item[attribute.attr_name][attribute.attr_type]
                    )
                    for python_name, attribute in shape.attributes
                    if attribute.attr_name in item
                }
            )
            if not number or not row.attribute_values.keys() >= shape.required:
                raise ValueError("an attribute is missing")
        except Exception as error:
            raise UnreadableRecord(f"{name} is damaged ({error_text(error, 200)})") from error
        return row

    def item(self) -> Item:
        attributes = self.get_attributes()
        self.format = max(self.format, *map(format_needed, self.attribute_values.values()))
        return {
            attributes[name].attr_name: {
                attributes[name].attr_type: attributes[name].serialize(value)
            }
            for name, value in self.attribute_values.items()
            if value is not None
        }


class _Shape(NamedTuple):
    attributes: list[tuple[str, Attribute[Any]]]
    required: set[str]
    defaults: dict[str, Any]


@cache
def _shape(model: type[Row]) -> _Shape:
    attributes = list(model.get_attributes().items())
    required = {name for name, attribute in attributes if not attribute.null}
    return _Shape(
        attributes, required, {n: a.default for n, a in attributes if a.default is not None}
    )


def item_size(item: Item) -> int:
    """Count the characters of an item's strings, which are nearly all of its size."""
    return sum([len(value.get("S", "")) for value in item.values()])


def version_of(item: Item) -> str | None:
    """Read the version alone, which works even if the item is unreadable."""
    return item.get("version", {}).get("S")


class Versioned(NamedTuple, Generic[T_co]):
    """A stored value and its version, which is the random token of the write that stored it."""

    value: T_co
    version: str | None


@dataclass(frozen=True, eq=False)
class Write:
    """One action of a transaction. `Table` adds the table's name when it sends it."""

    action: str
    request: dict[str, Any]

    @property
    def version(self) -> str:
        """The token that this write leaves on its row."""
        return str(self.request["Item"]["version"]["S"])


def expressions(**parts: Condition | Update | None) -> dict[str, Any]:
    """Turn PynamoDB expressions into request parameters, with their placeholders."""
    names: dict[str, str] = {}
    values: dict[str, Any] = {}
    request = {name: p.serialize(names, values) for name, p in parts.items() if p is not None}
    placeholders = {
        "ExpressionAttributeNames": {holder: name for name, holder in names.items()},
        "ExpressionAttributeValues": values,
    }
    return request | {name: given for name, given in placeholders.items() if given}


def new_version() -> str:
    return secrets.token_urlsafe(9)


def put(row: Row, condition: Condition | None = None) -> Write:
    return Write("Put", {"Item": row.item(), **expressions(ConditionExpression=condition)})


def put_if_version(row: Row, expected: str | None) -> Write:
    """Replace the version that was read, or create the row if there was none.

    Closes the race with any other writer. It also accepts its own token, so a resend of a write
    whose reply was lost succeeds.
    """
    row.version = new_version()
    # The condition is a literal because PynamoDB would rebuild it for every holding of a sweep.
    unchanged = "version = :read" if expected else "attribute_not_exists(version)"
    tokens = {":mine": {"S": row.version}} | ({":read": {"S": expected}} if expected else {})
    condition = {"ConditionExpression": f"{unchanged} OR version = :mine"}
    return Write("Put", {"Item": row.item(), **condition, "ExpressionAttributeValues": tokens})


def update(key: Key, actions: Sequence[Action], condition: Condition) -> Write:
    """The condition is required: without one, DynamoDB would create a missing item."""
    request = expressions(UpdateExpression=Update(*actions), ConditionExpression=condition)
    return Write("Update", {"Key": key.serialize(), **request})


def upsert(key: Key, actions: Sequence[Action]) -> Write:
    """Update an item, or create it from the actions alone."""
    request = expressions(UpdateExpression=Update(*actions))
    return Write("Update", {"Key": key.serialize(), **request})


def check(key: Key, condition: Condition) -> Write:
    request = expressions(ConditionExpression=condition)
    return Write("ConditionCheck", {"Key": key.serialize(), **request})


def delete(key: Key, condition: Condition | None = None) -> Write:
    return Write("Delete", {"Key": key.serialize(), **expressions(ConditionExpression=condition)})
