from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd

from anonopt.tables.values import is_missing


def parse_dates(
    values: Iterable[str], *, column: str, date_format: str | None = None
) -> np.ndarray | None:
    texts = pd.Series(list(values), dtype=str)
    gaps = is_missing(texts)
    dates = pd.to_datetime(texts.mask(gaps), format=date_format or "%Y-%m-%d", errors="coerce")
    if gaps.all() or dates[~gaps].isna().any():
        return None
    return dates.to_numpy().astype("datetime64[D]")
