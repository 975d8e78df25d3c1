"""With few quasi-identifiers, many classes are wide in one column only."""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.operators.generalization.local.left_over import left_over

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QUICK = {"evaluations": 60, "jobs": 1}


def people(rows, seed, qi):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.integers(18, 60, rows),
        "sex": rng.choice(list("FM"), rows),
        "town": rng.choice(list("abc"), rows, p=[0.6, 0.3, 0.1]),
    }
    return pd.DataFrame(columns)[qi].astype(str)


def read_off(result, table):
    """The members' records that a reader finds who knows the trees, and that a class takes the
    lowest node that it can: a single child of two, or the one value that no narrower class has."""
    classes, found = set(result.table.astype(str).itertuples(index=False, name=None)), set()
    for labels in classes:
        wide = [n for n, name in enumerate(table) if labels[n] not in set(table[name])]
        if len(wide) != 1:
            continue
        place, name = wide[0], table.columns[wide[0]]
        chains = result.plan.get("hierarchies", {}).get(name) or [(v, "*") for v in {*table[name]}]
        below = [own[: list(own).index(labels[place])] for own in chains if labels[place] in own]
        beside = [[(*labels[:place], node, *labels[place + 1 :]) for node in own] for own in below]
        children = Counter(own[-1] for own in beside)
        found |= {own[0] for own in beside if len(children) == 2 and children[own[-1]] == 1}
        left = [own[0] for own in beside if not classes.intersection(own)]
        found |= set(left) if len(left) == 1 else set()
    held = Counter(table.itertuples(index=False, name=None))
    return {record: held[record] for record in found if held[record]}


def left_by_narrower_classes(result, table):
    """The members' records that are alone under a class's labels in fitting no narrower class."""
    chains = result.plan.get("hierarchies", {})
    chains = [chains.get(name) or [(value, "*") for value in {*table[name]}] for name in table]

    def covered(labels):
        pairs = zip(labels, chains, strict=True)
        return set(product(*([own[0] for own in tree if label in own] for label, tree in pairs)))

    boxes = {own: covered(own) for own in result.table.astype(str).itertuples(False, None)}
    held, found = set(table.itertuples(False, None)), {}
    for labels, box in boxes.items():
        left = box.difference(*(own for own in boxes.values() if own < box))
        if len(box) > len(left) == 1 and left <= held:
            found[left.pop()] = labels
    return found


@pytest.mark.parametrize("recoding", ["local", "cells"])
@pytest.mark.parametrize("qi", [["age", "sex"], ["age", "town"], ["age", "sex", "town"]])
@pytest.mark.parametrize("k", [2, 5])
def test_default_labels_spell_out_no_record(recoding, qi, k):
    table = people(150 * k, k, qi)
    result = anonopt.anonymize(table, qi, k, recoding=recoding, **QUICK)
    assert not read_off(result, table)
    left = left_by_narrower_classes(result, table)
    # Only the one record that no other class of the table covers is beyond any widening.
    assert set(left.values()) <= {("*",) * len(qi)}
    assert result.measures["rare_records_deduced"] == len(left)
    assert ("At risk" in repr(result)) == bool(left)


def test_the_last_record_of_a_full_table_is_counted():
    rows = [(str(age), sex) for age in range(20, 40) for sex in "FM" for _ in range(8)][7:]
    table = pd.DataFrame(rows, columns=["age", "sex"])
    result = anonopt.anonymize(table, list(table), 3, recoding="local", **QUICK)
    left = left_by_narrower_classes(result, table)
    assert list(left) == [("20", "F")] and result.measures["rare_records_deduced"] == 1
    assert any("To prevent that, use --recoding cuts" in own for own in result.warnings)


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_left_over_records_agree_with_sets(columns):
    rng, found = np.random.default_rng(columns), 0
    for _ in range(40):
        firsts = rng.integers(3, size=(3**columns + 3, columns))
        stops = firsts + rng.choice([1, 1, 2, 3], firsts.shape)
        boxes = [set(product(*map(range, *own))) for own in zip(firsts, stops, strict=True)]
        is_asked = np.array([len(box) > 1 for box in boxes])
        for box, record in zip(boxes, left_over(firsts, stops, is_asked), strict=True):
            left = box.difference(*(own for own in boxes if own < box))
            is_one = len(box) > len(left) == 1
            assert tuple(record) == (left.pop() if is_one else (-1,) * columns)
            found += is_one
    assert found > 5


def test_a_supplied_hierarchy_spells_out_no_record():
    table = people(700, 0, ["age", "sex", "town"])
    given = {"sex": [["F", "*"], ["M", "*"]], "town": [[town, "*"] for town in "abc"]}
    result = anonopt.anonymize(table, list(table), 5, recoding="local", hierarchies=given, **QUICK)
    assert not read_off(result, table)


@pytest.mark.parametrize("recoding", ["local", "cells"])
@pytest.mark.parametrize(("starred", "rows"), [("sex", 450), ("town", 1200)])
def test_what_a_limit_on_levels_leaves_is_counted_and_found(recoding, starred, rows):
    qi = ["age", starred]
    table, others = people(rows, 1, qi), people(rows, 2, qi)
    result = anonopt.anonymize(table, qi, 5, recoding=recoding, max_level="age=0", **QUICK)
    records = read_off(result, table)
    rare = sum(holders < 5 for holders in records.values())
    assert result.measures["rare_records_deduced"] == rare > 5
    assert repr(result).startswith(f"At risk: Wide labels spell out {rare} exact records")
    assert any("lift --max-level from age" in own for own in result.warnings)
    found = anonopt.attack(result, members=table, others=others, qi=qi)
    assert found.records_deduced == len(records)


@pytest.mark.parametrize("recoding", ["levels", "cuts"])
def test_ends_that_a_full_table_holds_by_chance_are_not_deduced(recoding):
    qi = ["age", "sex"]
    table, others = people(600, 0, qi), people(150, 1, qi)
    result = anonopt.anonymize(table, qi, 5, recoding=recoding, **QUICK)
    assert result.table["age"].str.startswith("[").any()
    assert anonopt.attack(result, members=table, others=others, qi=qi).records_deduced == 0


def test_medians_are_rehearsed_unasked():
    table = pd.DataFrame({"pay": np.random.default_rng(0).integers(10**4, 10**5, 300)})
    assert "attacks" in anonopt.anonymize(table, "pay", 3, medians="pay", **QUICK).measures
    assert "attacks" not in anonopt.anonymize(table, "pay", 3, means="pay", **QUICK).measures
