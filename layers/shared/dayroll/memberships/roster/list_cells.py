"""The cells of an export that hold lists, as JSON: dependants, credits and blocks."""

from collections.abc import Sequence
from datetime import date
from typing import TypeVar

import msgspec

from dayroll.errors import InvalidInput
from dayroll.ids import check_id, check_path_id
from dayroll.memberships.block import Block
from dayroll.memberships.facts import Credit

T = TypeVar("T")

_EXAMPLES = {
    "dependant_ids": '["p-2","p-3"]',
    "day_credits": '[["closure",7,"2027-01-04"]]',
    "member_blocks": '[{"member_id":"p-2","reason":"unpaid","since":"2027-01-04"}]',
}


class _StatedBlock(msgspec.Struct):
    member_id: str
    reason: str
    since: date
    through: date | None = None
    sequence: int = 0


def list_cell(values: Sequence[object]) -> str | None:
    return msgspec.json.encode(values).decode() if values else None


def blocks_cell(blocks: Sequence[Block]) -> str | None:
    return list_cell(
        [_StatedBlock(b.member_id, b.reason, b.since, b.through, b.sequence) for b in blocks]
    )


def parse_dependants(cell: str | None) -> tuple[str, ...]:
    return tuple(
        sorted({check_id("member_id", name) for name in _parse("dependant_ids", cell, list[str])})
    )


def parse_credits(cell: str | None) -> tuple[Credit, ...]:
    by_id = {
        credit.credit_id: credit.checked() for credit in _parse("day_credits", cell, list[Credit])
    }
    return tuple(sorted(by_id.values()))


def parse_blocks(cell: str | None) -> tuple[Block, ...]:
    return tuple(
        Block(
            check_path_id("member_id", b.member_id),
            check_id("reason", b.reason, 256),
            b.since,
            b.through,
            sequence=b.sequence,
        )
        for b in _parse("member_blocks", cell, list[_StatedBlock])
    )


def _parse(field: str, cell: str | None, kind: type[list[T]]) -> list[T]:
    try:
        return msgspec.json.decode(cell, type=kind) if cell else []
    except msgspec.MsgspecError:
        raise InvalidInput(f"{field} {cell!r:.60} is not of the form {_EXAMPLES[field]}") from None
