"""The data sets that ship with anonopt. Their credits are in datasets/README.md."""

from __future__ import annotations

import pandas as pd

from anonopt.storage.bundled import bundled
from anonopt.tables import read_table

__all__ = ["load_adult"]


def load_adult() -> pd.DataFrame:
    """All 48,842 rows of UCI Adult as text, the 32,561 training rows first. `?` marks a gap."""
    return read_table(bundled("datasets/adult.csv.gz"))
