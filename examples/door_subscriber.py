"""Keeps a door system's list of members from events that come doubled and in any order."""

from typing import Any

Door = dict[tuple[str, str], dict[str, Any]]


def apply(door: Door, event: dict[str, Any]) -> None:
    """Every membership event carries the whole standing, so the highest sequence is the truth."""
    if not event["type"].startswith("membership."):
        return
    key = (event["tenant_id"], event["membership_id"])
    if key not in door or event["sequence"] > door[key]["sequence"]:
        door[key] = {name: event[name] for name in ("sequence", "member_id", "entitled")}
