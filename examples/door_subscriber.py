"""Keeps a door system's list of members from events that come doubled and in any order."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

Door = dict[tuple[str, str], dict[str, Any]]  # Maps (tenant_id, membership_id) to a standing.
_FLOOR = ""  # No membership has this id.


def start_from_export(door: Door, tenant_id: str, rows: Iterable[Mapping[str, str]]) -> None:
    """Load the rows of `dayroll export`, as `csv.DictReader` gives them."""
    for row in rows:
        standing = {
            "sequence": int(row["event_sequence"]),
            "member_id": row["member_id"].removeprefix("'"),  # A leading ' marks text as text.
            "entitled": row["entitled"] == "yes",
            "access_through": row["access_through"] or None,
        }
        _keep_latest(door, (tenant_id, row["membership_id"].removeprefix("'")), standing)


def apply(door: Door, event: Mapping[str, Any]) -> None:
    """Every membership event carries the whole standing, so the highest sequence is the truth."""
    if event["type"].startswith("membership."):
        fields = ("sequence", "member_id", "entitled", "access_through")
        key = (event["tenant_id"], event["membership_id"])
        _keep_latest(door, key, {name: event[name] for name in fields})
    elif event["type"] == "workspace.resynced":
        # What is still below the floor no longer exists. The floor is kept like a standing that
        # admits nobody, so that a late copy of an older event cannot bring it back.
        floor = {"sequence": event["sequence_floor"], "member_id": None, "entitled": False}
        _keep_latest(door, (event["tenant_id"], _FLOOR), floor)


def admits(door: Door, tenant_id: str, member_id: str, today: date) -> bool:
    """`today` is the workspace's date. Rights end after `access_through` even if no event comes."""
    floor = door.get((tenant_id, _FLOOR), {"sequence": 0})["sequence"]
    return any(
        standing["entitled"]
        and standing["sequence"] >= floor
        and (standing["access_through"] or "9999") >= today.isoformat()
        for (tenant, _), standing in door.items()
        if (tenant, standing["member_id"]) == (tenant_id, member_id)
    )


def _keep_latest(door: Door, key: tuple[str, str], standing: dict[str, Any]) -> None:
    if key not in door or standing["sequence"] > door[key]["sequence"]:
        door[key] = standing
