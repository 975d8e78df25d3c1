"""The verifier's checks of means, medians and pseudonyms, which it works out again by itself."""

from __future__ import annotations

import hashlib
import hmac
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.errors import VerificationError
from anonopt.privacy.cells import date_bounds, time_bounds
from anonopt.privacy.counts import class_ids, distinct, people_per_class
from anonopt.tables.schema import UNKNOWN, ColumnSchema, Schema, guess_column
from anonopt.tables.values import names_nobody


@dataclass(frozen=True)
class GroupMeans:
    """Rows that agree in `columns` are a group, which has k owners and publishes its true means.

    A mean over the known values of fewer owners is blank.

    owner:  the input's column of persons or households; without it each row is its own
    zeros:  the columns in which each zero is published as a zero
    """

    columns: Sequence[str]
    k: int
    owner: str | None = None
    zeros: Sequence[str] = ()

    def statement(self) -> str:
        unit = f"rows that differ in {self.owner}" if self.owner else "rows"
        names = ", ".join(self.columns)
        return f"The cells of {names} are the means of groups of at least {self.k} {unit}."

    def check(self, original: pd.DataFrame, aligned: pd.DataFrame, schema: Schema) -> None:
        groups, inputs = class_ids(aligned, self.columns), original.iloc[aligned.index]

        def are_too_few(among: np.ndarray) -> np.ndarray:
            if self.owner is None:
                return np.bincount(groups, among)[groups] < self.k
            return people_per_class(groups, inputs[self.owner].where(among, ""))[groups] < self.k

        if (small := are_too_few(np.ones(len(groups), dtype=bool))).any():
            raise VerificationError(
                f"The verifier rejected the release: {small.sum():,} rows share their means of "
                f"{', '.join(self.columns)} with too few others."
            )
        for name in self.columns:
            column, is_blank = schema.get(name, UNKNOWN), (aligned[name] == "").to_numpy()
            numbers = column.ends(inputs[name])[0]
            _reject(
                are_too_few(~np.isnan(numbers)) & ~is_blank, name, f"mean of {self.k} known values"
            )
            # Groups with too few known values each may be one group in the file.
            has_gaps = np.bincount(groups, np.isnan(numbers))[groups] > 0
            if (shown := ~(is_blank & has_gaps)).any():
                verify_averages(
                    original, aligned[[name]][shown], groups[shown], name, "mean", column
                )
            if name in self.zeros:
                _reject((numbers == 0) & (aligned[name] != "0").to_numpy(), name, "own zero")


def verify_averages(
    original: pd.DataFrame,
    aligned: pd.DataFrame,
    classes: np.ndarray,
    name: str,
    statistic: str,
    schema: ColumnSchema,
) -> None:
    """Each cell must be the `mean` or `median` of the known values behind its published class.

    `aligned` is as for `verify_generalized`, which checks that the file holds its rows.
    `classes` numbers them.
    """
    codes, values = pd.factorize(original[name], use_na_sentinel=False)
    shown_codes, shown_values = distinct(aligned[name])
    blank = (shown_values == "").to_numpy()
    schema = schema if schema.kind else guess_column(name, values)
    numbers = schema.ends(values)[0]
    if schema.kind == "number":
        rounding = 0.5 * 10.0 ** (-schema.most_decimals(values) - 2)
        shown = pd.to_numeric(shown_values, errors="coerce").to_numpy(dtype=float)
    else:
        rounding = {"month": 16, "quarter": 47}.get(str(schema.unit), 0.5)
        read = date_bounds if schema.kind == "date" else time_bounds
        shown = np.array([(read(f">={text}") or [np.nan])[0] for text in shown_values], dtype=float)
    # A power of two scales exactly, and keeps the sums from overflowing.
    scale = 2.0**-32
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


def _reject(wrong: np.ndarray, name: str, what: str) -> None:
    if wrong.any():
        raise VerificationError(
            f"The verifier rejected the release: {wrong.sum():,} cells of {name!r} are not "
            f"their {what}."
        )
