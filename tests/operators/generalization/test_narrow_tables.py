"""With few quasi-identifiers, many classes are wide in one column only."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import anonopt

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


@pytest.mark.parametrize("recoding", ["local", "cells"])
@pytest.mark.parametrize("qi", [["age", "sex"], ["age", "town"], ["age", "sex", "town"]])
@pytest.mark.parametrize("k", [2, 5])
def test_default_labels_spell_out_no_record(recoding, qi, k):
    table = people(150 * k, k, qi)
    result = anonopt.anonymize(table, qi, k, recoding=recoding, **QUICK)
    assert not read_off(result, table)
    assert result.measures["rare_records_deduced"] == 0
    assert "At risk" not in repr(result)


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
