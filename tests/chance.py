"""A seeded stand-in for the operating system's randomness, so that no test fails by chance.

Each test, and each fixture that tests share, has a stream of its own, whichever ran before it.
`ANONOPT_SEED` picks other streams. A test marked `system_randomness` draws as a user's run does,
and so does any child process: their bounds must be wide.
"""

import os
import random
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from anonopt.privacy import noise


@contextmanager
def seeded(name):
    stream = random.Random(f"{os.environ.get('ANONOPT_SEED', '')} {name}").randbytes
    with pytest.MonkeyPatch.context() as patch:
        # `secrets` and `random.SystemRandom` both read through this name.
        patch.setattr(random, "_urandom", stream)
        patch.setattr(noise, "os", SimpleNamespace(urandom=stream))
        # OpenDP takes no seed.
        patch.setattr(noise, "_exact_gaussian", noise._rounded_gaussian)
        yield


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    with seeded(fixturedef.argname):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if item.get_closest_marker("system_randomness"):
        return (yield)
    # xdist adds the name of a test's group after an @.
    with seeded(item.nodeid.partition("@")[0]):
        return (yield)
