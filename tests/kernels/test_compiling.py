import gc
from typing import NamedTuple

import numpy as np
import pytest

from anonopt.kernels.compiling import helper, inner


class Shelf(NamedTuple):
    counts: np.ndarray
    step: int


class Store(NamedTuple):
    price: float
    shelf: Shelf


@helper
def restock(shelf, place):
    shelf.counts[place] += shelf.step


@inner
def worth(store):
    restock(store.shelf, 0)
    restock(store.shelf, 1)
    return store.price * (store.shelf.counts[0] + store.shelf.counts[1])


@inner
def twice(store):
    return worth(store) + worth(store)


def test_nested_tuples_reach_helpers_and_other_kernels():
    store = Store(0.5, Shelf(np.array([1, 2]), 10))
    assert twice(store) == 0.5 * 23 + 0.5 * 43
    assert store.shelf.counts.tolist() == [21, 22]
    assert gc.isenabled()


def test_python_cannot_call_a_helper():
    with pytest.raises(TypeError, match="only kernels"):
        restock(Shelf(np.zeros(1), 1), 0)
