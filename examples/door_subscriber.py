"""Keeps a door system's list of members from events that come doubled and in any order."""

import json
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

# A key is a tenant id, a kind ("membership", "block" or "floor") and an id.
Door = dict[tuple[str, str, str], dict[str, Any]]


def start_from_export(door: Door, tenant_id: str, rows: Iterable[Mapping[str, str]]) -> None:
    """Load the rows of `dayroll export`, as `csv.DictReader` gives them.

    The file starts with a byte-order mark, so open it with `encoding="utf-8-sig", newline=""`.
    """
    for row in rows:
        member_id = row["member_id"].removeprefix("'")  # A leading ' marks text as text.
        standing = {
            "sequence": int(row["event_sequence"]),
            "people": [member_id, *json.loads(row["dependant_ids"] or "[]")],
            "entitled": row["event_entitled"] == "yes",
            "through": row["event_access_through"] or None,
        }
        _keep_latest(
            door, (tenant_id, "membership", row["membership_id"].removeprefix("'")), standing
        )
        for column in ("member_blocks", "other_blocks"):
            _start_from_blocks(door, tenant_id, json.loads(row[column] or "[]"))


def _start_from_blocks(door: Door, tenant_id: str, blocks: Iterable[Mapping[str, Any]]) -> None:
    for block in blocks:
        held = {"sequence": block["sequence"], "blocked": True, "through": block["through"]}
        _keep_latest(door, (tenant_id, "block", block["member_id"]), held)


def apply(door: Door, event: Mapping[str, Any]) -> None:
    """Each event carries the whole of what it is about, so the highest sequence is the truth."""
    tenant_id, kind = event["tenant_id"], event["type"]
    if kind.startswith("membership."):
        standing = {
            "sequence": event["sequence"],
            "people": [event["member_id"], *event.get("dependants", [])],
            "entitled": event["entitled"],
            "through": event["access_through"],
        }
        _keep_latest(door, (tenant_id, "membership", event["membership_id"]), standing)
    elif kind.startswith("member."):
        block = {"blocked": kind == "member.blocked", "through": event["blocked_through"]}
        _keep_latest(
            door, (tenant_id, "block", event["member_id"]), block | {"sequence": event["sequence"]}
        )
    elif kind == "workspace.resynced":
        _keep_latest(door, (tenant_id, "floor", ""), {"sequence": event["sequence_floor"]})


def admits(door: Door, tenant_id: str, member_id: str, today: date) -> bool:
    """`today` is the workspace's date. Rights and blocks end on their dates with no event."""
    # What is below the floor no longer exists, even if a late copy of its event arrives.
    floor = door.get((tenant_id, "floor", ""), {"sequence": 0})["sequence"]

    def is_in_force(held: Mapping[str, Any]) -> bool:
        return bool(held["sequence"] >= floor and (held["through"] or "9999") >= today.isoformat())

    block = door.get((tenant_id, "block", member_id))
    if block and block["blocked"] and is_in_force(block):
        return False
    return any(
        member_id in held["people"] and held["entitled"] and is_in_force(held)
        for (tenant, kind, _), held in door.items()
        if (tenant, kind) == (tenant_id, "membership")
    )


def _keep_latest(door: Door, key: tuple[str, str, str], held: dict[str, Any]) -> None:
    if key not in door or held["sequence"] > door[key]["sequence"]:
        door[key] = held
