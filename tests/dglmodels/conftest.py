import pytest


@pytest.fixture
def as_on_a_large_graph(monkeypatch):
    """A module's calls to torch are otherwise left alone on a graph as small as the tests'."""
    monkeypatch.setattr("dglmodels.adapters.runner._FEW_NODES", 0)
