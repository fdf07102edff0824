import pytest

from tests.support.simulation import Time
from webhook.admission import creates, owned
from webhook.kube import informer, leader_election


@pytest.fixture
def clock(monkeypatch):
    clock = Time()
    for module in (informer, leader_election):
        monkeypatch.setattr(module, "time", clock)
    # No other thread would deliver the events that these wait for.
    monkeypatch.setattr(creates, "_CACHE_LAG_SECONDS", -1)
    monkeypatch.setattr(owned, "_pause", lambda: False)
    return clock
