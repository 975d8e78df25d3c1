"""How easily a table's rows are re-identified, by someone who knows that a person is in it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from anonopt.privacy.counts import ValueCounts, class_ids, people_per_class, tally
from anonopt.privacy.spellings import meanings


def risk(frame: pd.DataFrame, qi: Sequence[str], *, person: str | None = None) -> dict[str, Any]:
    """k, classes, unique_rows, highest_risk and average_risk. All are 0 for a table of no rows.

    A row's risk is one over the size of its class: rows, or distinct people given `person`.
    """
    ids = class_ids(frame, qi)
    rows = tally(ids)
    return class_risk(rows if person is None else people_per_class(ids, frame[person]), rows)


def class_risk(sizes: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    """The same figures, from each class's size (in rows or people) and its rows."""
    k = int(sizes.min()) if len(sizes) else 0
    return {
        "k": k,
        "classes": len(sizes),
        "unique_rows": int(rows[sizes == 1].sum()),
        "highest_risk": 1 / k if k else 0.0,
        "average_risk": average_risk(sizes, rows),
    }


def average_risk(sizes: np.ndarray, rows: np.ndarray) -> float:
    return float((rows / sizes).sum() / max(rows.sum(), 1))


def homogeneous_share(frame: pd.DataFrame, qi: Sequence[str], column: str) -> float:
    """The share of rows whose class has a single known value of `column`, and so gives it away.

    A missing value hides nothing: a class of `flu`, `flu` and a blank is homogeneous.
    """
    ids = class_ids(frame, qi)
    return homogeneous_rows(ValueCounts.of(ids, frame[column]), tally(ids)) / max(len(frame), 1)


def homogeneous_rows(counts: ValueCounts, rows: np.ndarray) -> int:
    """Neither a second spelling of a class's value nor a `*` hides it."""
    codes, alike = pd.factorize(meanings(counts.values))
    merged = counts.merged(codes, pd.Series(alike))
    shown = (merged.values != "*").to_numpy()[merged.value]
    return int(rows[merged.sum_by_class(shown) == 1].sum())
