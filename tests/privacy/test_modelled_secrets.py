"""A sensitive column that meets its model may still follow from the quasi-identifiers."""

import numpy as np
import pandas as pd

import anonopt

DATES = ["admitted", "discharged"]
SETTINGS = {"qi": DATES, "sensitive": ["bill"], "k": 5, "l_diversity": 3, "evaluations": 200}


def stays(rows=500):
    rng = np.random.default_rng(2)
    admitted = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 730, rows), "D")
    nights = rng.integers(1, 200, rows)
    bill = 900 * np.minimum(nights, 30) + 150 * np.maximum(nights - 30, 0) + 8000 * (nights > 100)
    discharged = admitted + pd.to_timedelta(nights, "D")
    return pd.DataFrame({"admitted": admitted, "discharged": discharged, "bill": bill}).astype(str)


def test_a_tariff_by_length_of_stay_is_counted():
    result = anonopt.anonymize(stays(), **SETTINGS)
    unique = int((result.table.value_counts([*DATES, "bill"]) == 1).sum())
    assert result.measures["determined"]["unique_rows"] == unique > 0
    assert "At risk: With bill counted" in repr(result)


def test_a_column_under_a_model_is_not_passed_off_as_safe_from_unknown_rules():
    table = stays()
    table["bill"] = np.random.default_rng(0).permutation(table["bill"])
    result = anonopt.anonymize(table, **SETTINGS)
    assert "At risk" not in repr(result)
    assert "can miss one" in repr(result)
    assert any("neither k nor the models" in limit for limit in result.guarantee.limits)
