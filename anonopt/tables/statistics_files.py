"""The files of Stata and SPSS."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from anonopt.errors import InputError

STATISTICS_READERS = {".dta": "read_dta", ".sav": "read_sav", ".zsav": "read_sav"}


def read_statistics(path: Path) -> pd.DataFrame:
    """Value labels take the place of their codes, as the programs themselves show them."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"Reading {path.name} needs an extra: pip install 'anonopt[stats]'."
        ) from None
    read = getattr(pyreadstat, STATISTICS_READERS[path.suffix.lower()])
    try:
        return read(str(path), apply_value_formats=True, formats_as_category=False)[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path.name} cannot be read: {error}. Save it as CSV.") from None
