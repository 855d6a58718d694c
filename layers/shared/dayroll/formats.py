"""Format versions of stored records.

A record is written in the oldest format that can hold it. An older release then still reads the
records that it understands, and refuses the others instead of dropping their new fields.
"""

from dataclasses import Field, fields, is_dataclass
from functools import cache
from typing import Any

LATEST_FORMAT = 2

# Pass this as the `metadata` of a dataclass field that format 1 lacks. The field needs a default.
SINCE_FORMAT_2 = {"format": 2}


def format_needed(value: object) -> int:
    """Return the latest format of any field, at any depth, that does not have its default."""
    if type(value) is tuple:
        return max(map(format_needed, value), default=1)
    needed = 1
    for field in _dataclass_fields(type(value)):  # type: ignore[arg-type]
        if (inner := getattr(value, field.name)) != field.default:
            if field.metadata.get("format") == LATEST_FORMAT:
                return LATEST_FORMAT
            needed = max(needed, field.metadata.get("format", 1), format_needed(inner))
    return needed


def without_unused_fields(record: object) -> Any:
    """Leave out later fields that have their default, at any depth: writes are billed by size."""
    if type(record) is tuple:
        return tuple(map(without_unused_fields, record))
    if not (declared := _dataclass_fields(type(record))):  # type: ignore[arg-type]
        return record
    values = ((field, getattr(record, field.name)) for field in reversed(declared))
    return {
        field.name: without_unused_fields(value)
        for field, value in values
        if "format" not in field.metadata or value != field.default
    }


@cache
def _dataclass_fields(kind: type) -> tuple[Field[Any], ...]:
    """The newest fields come first, as one of those often settles the matter."""
    return fields(kind)[::-1] if is_dataclass(kind) else ()
