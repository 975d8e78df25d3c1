"""A wide class holds the one record that the narrower classes inside it leave over."""

from itertools import product

import numpy as np
import pandas as pd

from anonopt.attacks.battery import Battery
from anonopt.attacks.nested import last_records

QI = ["x", "y", "z"]
EVERYONE = pd.DataFrame(product("abc", repeat=3), columns=QI)


def label(values):
    return values[0] if len(values) == 1 else "{" + "|".join(values) + "}"


def test_last_records_agree_with_sets():
    rng, count = np.random.default_rng(0), 0
    sides = ["a", "b", "c", "ab", "ac", "bc", "abc"]
    for _ in range(6):
        boxes = list(dict.fromkeys(map(tuple, rng.choice(sides, (90, 3)).tolist())))
        covered = [set(product(*box)) for box in boxes]
        left = [own.difference(*(other for other in covered if other < own)) for own in covered]
        plain = {n: own.pop() for n, own in enumerate(left) if len(covered[n]) > len(own) == 1}
        release = pd.DataFrame([map(label, box) for box in boxes], columns=QI)
        # Most records are nobody's, and are found all the same.
        classes, records = last_records(Battery(release, *[EVERYONE[::2]] * 2, QI).scene)
        assert dict(zip(classes, map(tuple, np.array([*"abc"])[records.T]), strict=True)) == plain
        count += len(plain)
    assert count > 20


def test_the_record_under_a_class_that_is_wide_in_all_columns_is_deduced_if_a_member_holds_it():
    def deduced(members):
        inner = [("{b|c}", "*", "*"), ("a", "{b|c}", "*"), ("a", "a", "b"), ("a", "a", "c")]
        release = pd.DataFrame([*inner, ("*", "*", "*")], columns=QI)
        return Battery(release, members, EVERYONE, QI).run().records_deduced

    assert (deduced(EVERYONE), deduced(EVERYONE[1:])) == (1, 0)
