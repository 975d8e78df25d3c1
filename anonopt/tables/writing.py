from __future__ import annotations

from pathlib import Path

import pandas as pd


def guarded_cells(frame: pd.DataFrame) -> int:
    return 0


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    frame.to_csv(path, index=False)


def read_written(path: str | Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, na_filter=False)
