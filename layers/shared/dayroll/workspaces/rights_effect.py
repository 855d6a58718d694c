"""Who gains and loses rights by a bulk change, and how many is too many to take by surprise."""

from dataclasses import dataclass, field

from dayroll.errors import Conflict
from dayroll.workspaces.workspace import Workspace

LEAST_TO_TRIP = 20  # Fewer never trip the brake, however small the workspace.


class ConfirmationNeeded(Conflict):
    """A change would take rights from as many as trip the brake. Nothing was written."""

    code = "confirmation_needed"


@dataclass
class RightsEffect:
    """The ids of the memberships whose holder gains or loses today's rights by a change.

    A membership that moves to another member is in both lists. `needs_confirmation` says that the
    losers are enough to trip the brake; `had_rights` is then the number that they are a share of.
    """

    gains: list[str] = field(default_factory=list)
    loses: list[str] = field(default_factory=list)
    needs_confirmation: bool = False
    had_rights: int | None = None


def enough_to_absorb(workspace: Workspace, losing: int) -> int:
    """Return how many must have had rights for this many losers not to trip the brake."""
    if workspace.brake_percent is None or losing < LEAST_TO_TRIP:
        return 0
    return -(-100 * losing // workspace.brake_percent)


def require_confirmation(effects: dict[str, RightsEffect], confirm: bool) -> None:
    """Raise ConfirmationNeeded with each workspace's numbers, if any lacks its `confirm`."""
    lines = [
        f"this would take rights from {len(effect.loses):,} of the {effect.had_rights:,} "
        f"memberships that have them in {tenant_id!r}"
        for tenant_id, effect in effects.items()
        if effect.needs_confirmation
    ]
    if lines and not confirm:
        more = [f"and likewise in {len(lines) - 10:,} more workspaces"] if lines[10:] else []
        advice = "nothing was written; a dry run lists them, and --yes or `confirm` goes ahead"
        raise ConfirmationNeeded("\n".join([*lines[:10], *more, advice]))


def counts_of(effect: RightsEffect) -> dict[str, int]:
    return {"gain": len(effect.gains), "lose": len(effect.loses)}
