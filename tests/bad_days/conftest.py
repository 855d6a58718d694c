import pytest


@pytest.fixture
def box(on_ministack):
    """As elsewhere, but on the emulator that is quick with dozens of memberships."""
    box = on_ministack()
    box.app.workspaces.add("gym", timezone="UTC", grace_days=0)
    return box
