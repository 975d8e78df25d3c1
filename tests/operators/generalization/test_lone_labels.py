"""Under `cuts`, a label that one class alone has spells out no record of fewer than k people."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.operators.generalization.global_recoding import operator

pytestmark = pytest.mark.filterwarnings("ignore:Suppression is skewed")
OPTIONS = {"max_suppression": 0.1, "evaluations": 300, "jobs": 1}


def example(low, middle, high, usual):
    rows = [(value, sex) for value in usual for sex in "FM"] * 30 + [(middle, "F")] * 3
    rows += [(value, sex) for value in (low, high) for sex in "FMMXX"]
    return pd.DataFrame(rows, columns=["x", "sex"])


def spelt_out(table, release, k=5):
    """The records that lone labels name, where k people hold the value but not the record."""
    classes, found = release.astype(str).drop_duplicates(), []
    is_wide = classes.apply(lambda cells: cells.str[0].isin(["*", "{", "["]))
    table = table.astype(str)
    for name in classes:
        is_lone = is_wide[name] & (is_wide.sum(axis=1) == 1) & ~classes[name].duplicated(keep=False)
        for _, row in classes[is_lone].iterrows():
            for value in row[name][1:-1].replace(", ", "|").split("|"):
                record = {**row, name: value}
                sharing = (table == pd.Series(record)).all(axis=1).sum()
                if 0 < sharing < k <= (table[name] == value).sum():
                    found.append(record)
    return found


@pytest.mark.parametrize("values", [(61, 63, 68, (30, 31, 32)), ("p", "q", "r", "abc")])
def test_a_lone_label_is_widened(values, monkeypatch, tmp_path):
    table, options = example(*values), OPTIONS | {"max_suppression": 0.05, "evaluations": 2000}
    result = anonopt.anonymize(table, list(table), 5, **options)
    assert not spelt_out(table, result.table)
    assert anonopt.apply(result.save(tmp_path / "run"), table).table.equals(result.table)
    if values[0] == 61:
        monkeypatch.setattr(operator, "telling_rows", lambda *_: ())
        assert spelt_out(table, anonopt.anonymize(table, list(table), 5, **options).table)


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_spell_out_no_rare_record(seed):
    rng = np.random.default_rng(seed)
    age, job = 20 + rng.geometric(0.12, 200), rng.geometric(0.3, 200).clip(max=12)
    table = pd.DataFrame({"age": age} if seed % 2 else {"job": [f"j{n}" for n in job]})
    table["sex"] = rng.choice(list("FMX"), 200, p=[0.6, 0.3, 0.1])
    assert not spelt_out(table, anonopt.anonymize(table, list(table), 5, **OPTIONS).table)


def test_a_record_that_k_people_share_is_left():
    table = pd.DataFrame({"age": [*range(20, 30)] * 5 + [31]})
    assert anonopt.anonymize(table, ["age"], 5, **OPTIONS).table["age"].nunique() >= 9
