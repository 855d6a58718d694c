"""Users' values that are stored as JSON: details, checkpoints, settings and options."""

import json
from typing import Any

import msgspec

from dayroll.errors import InvalidInput

MAX_JSON_BYTES = 32 * 1024


def to_json(what: str, value: object, max_bytes: int = MAX_JSON_BYTES) -> str:
    try:
        encoded = msgspec.json.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} cannot be stored as JSON: {error}") from None
    if len(encoded) > max_bytes:
        raise InvalidInput(f"{what} takes {len(encoded)} bytes; the limit is {max_bytes}")
    return encoded.decode()


def as_json_value(what: str, value: object, max_bytes: int = MAX_JSON_BYTES) -> Any:
    """Return the value as it will read back from storage: a date becomes text, a tuple a list."""
    return json.loads(to_json(what, value, max_bytes))
