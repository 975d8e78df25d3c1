import random
from types import SimpleNamespace

import pytest

from anonopt.operators.synthetic import rehearsal, rounds
from anonopt.privacy import noise


@pytest.fixture(autouse=True)
def repeatable_and_small(monkeypatch):
    """The exact samplers read a seeded generator, so that no test fails by chance."""
    generator = random.Random(0)
    monkeypatch.setattr(noise, "random", SimpleNamespace(SystemRandom=lambda: generator))
    monkeypatch.setattr(noise, "os", SimpleNamespace(urandom=generator.randbytes))
    monkeypatch.setattr(rounds, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(rehearsal, "_FITTED_ROWS", 500)
