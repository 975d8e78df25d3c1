"""The verifier's checks of means, medians and pseudonyms, which it works out again by itself."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from anonopt.errors import VerificationError
from anonopt.privacy.counts import class_ids, distinct
from anonopt.tables import parse_dates, parse_numbers
from anonopt.tables.values import names_nobody


def verify_averages(
    original: pd.DataFrame,
    aligned: pd.DataFrame,
    qi: Sequence[str],
    name: str,
    statistic: str,
    date_format: str | None = None,
) -> None:
    """Each cell must be the `mean` or `median` of the known values behind its published class.

    `aligned` is as for `verify_generalized`, which checks that the file holds its rows.
    """
    codes, values = distinct(original[name])
    shown_codes, shown_values = distinct(aligned[name])
    blank = (shown_values == "").to_numpy()
    if (numbers := parse_numbers(values)) is not None:
        last = min(int(Decimal(text).as_tuple().exponent) for text in values[~np.isnan(numbers)])
        rounding = 0.5 * 10.0 ** (min(last, 0) - 2)
        shown = pd.to_numeric(shown_values, errors="coerce").to_numpy(dtype=float)
    else:
        numbers, rounding = _days(values, name, date_format), 0.5
        shown = _days(shown_values, name, "%Y-%m-%d")
    # A power of two scales exactly, and keeps the sums from overflowing.
    scale, classes = 2.0**-32, class_ids(aligned, qi)
    behind = pd.Series(numbers[codes[aligned.index.to_numpy()]] * scale)
    expected = behind.groupby(classes).transform(statistic).to_numpy()
    largest = behind.abs().groupby(classes).transform("max").to_numpy()
    float_error = largest * (np.bincount(classes)[classes] + 16) * 2.0**-51
    close = np.abs(shown[shown_codes] * scale - expected) <= rounding * scale + float_error
    _reject(~np.where(np.isnan(expected), blank[shown_codes], close), name, f"class's {statistic}")


def verify_pseudonyms(original: pd.DataFrame, aligned: pd.DataFrame, name: str, key: bytes) -> None:
    """Each known value must have become its own HMAC, and no two values the same one."""
    codes, values = distinct(original[name].iloc[aligned.index.to_numpy()])
    expected = values.where(
        names_nobody(values),
        [f"p{hmac.new(key, text.encode(), hashlib.sha256).hexdigest()[:24]}" for text in values],
    )
    wrong = expected.to_numpy()[codes] != aligned[name].to_numpy(dtype=object)
    _reject(wrong | expected.duplicated().to_numpy()[codes], name, "value's pseudonym")


def _days(values: pd.Series, name: str, date_format: str | None) -> np.ndarray:
    dates = parse_dates(values, column=name, date_format=date_format)
    if dates is None:
        return np.full(len(values), np.nan)
    return (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def _reject(wrong: np.ndarray, name: str, what: str) -> None:
    if wrong.any():
        raise VerificationError(
            f"The verifier rejected the release: {wrong.sum():,} cells of {name!r} are not "
            f"their {what}."
        )
