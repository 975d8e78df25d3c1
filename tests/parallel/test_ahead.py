import threading

import pytest

from anonopt.parallel.ahead import map_ahead, one_ahead


@pytest.mark.parametrize("jobs", [1, 2])
def test_items_and_then_the_error_come_in_order(jobs):
    def made():
        yield from ((number, threading.current_thread()) for number in range(3))
        raise OSError("the disk")

    seen = []
    with pytest.raises(OSError, match="the disk"):
        seen.extend(one_ahead(made(), jobs))
    assert [number for number, _ in seen] == [0, 1, 2]
    assert {thread is threading.current_thread() for _, thread in seen} == {jobs == 1}


@pytest.mark.parametrize("jobs", [1, 2, 64])
def test_a_map_keeps_the_order_and_takes_few_items_early(jobs):
    numbers, seen = iter(range(50, -50, -1)), []
    with pytest.raises(ZeroDivisionError):
        seen.extend(map_ahead(lambda number: 1 / number, numbers, jobs))
    assert seen == [1 / number for number in range(50, 0, -1)]
    assert next(numbers) >= -5
