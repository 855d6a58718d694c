"""The names under which the sweep is scheduled, recorded and requested."""

SWEEP_JOB = "sweep"
SWEEP_STAGE = "memberships.sweep"


def sweep_options(select_all: bool) -> dict[str, bool]:
    """Return the options of a manual sweep."""
    return {"all": True} if select_all else {}
