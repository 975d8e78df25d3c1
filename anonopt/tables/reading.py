from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    wanted: Sequence[str] = (),
) -> pd.DataFrame:
    first = pd.read_csv(path, sep="\x01", nrows=0, encoding=encoding).columns[0]
    return pd.read_csv(
        path,
        sep=separator or max(",;\t|", key=first.count),
        encoding=encoding,
        names=list(columns) or None,
        dtype=str,
        na_filter=False,
        index_col=False,
        skipinitialspace=True,
    )
