import pytest

from agriseg.studies import latency, stored


@pytest.fixture(autouse=True)
def quick_costs(monkeypatch):
    monkeypatch.setattr(stored, "COST_PX", 64)
    monkeypatch.setattr(latency, "ENOUGH_S", 0.02)
