import pytest

from dayroll import brink
from tests.support.brink_store import Store
from tests.support.scenes import at
from tests.support.servers import source


@pytest.fixture
def store(on_ministack):
    store = Store(on_ministack(at("07-22", "12:00"), jobs=[brink.orders]))
    store.app.workspaces.add("diner", timezone="UTC", grace_days=0)
    with source(store.answer) as url:
        store.bind(url)
        yield store
