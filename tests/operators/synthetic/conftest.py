import pytest

from anonopt.operators.synthetic import rehearsal, rounds


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(rounds, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(rehearsal, "_FITTED_ROWS", 500)
