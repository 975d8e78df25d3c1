from __future__ import annotations

import numpy as np
import pandas as pd

from anonopt.tables.values import encode


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for name, column in frame.reset_index(drop=True).items():
        if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
            column = column.astype("Int64")
        columns[str(name)] = column.astype(str).where(column.notna(), "")
    return pd.DataFrame(columns)


def sort_rows(frame: pd.DataFrame) -> pd.DataFrame:
    keys = [c.to_numpy() if c.dtype.kind in "fiub" else encode(c)[0] for _, c in frame.items()]
    return frame.iloc[np.lexsort(keys[::-1])].reset_index(drop=True)
