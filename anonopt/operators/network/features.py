"""From a table's columns to rows of norm 1, and from a token back to a model on those columns.

Every figure here comes from public rows or from given bounds. A private row is transformed alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.network.routes import Floats
from anonopt.operators.network.users import numbers
from anonopt.tables import is_missing, parse_numbers
from anonopt.tables.columns import a_few, folded

MOST_LEVELS, MOST_FEATURES = 30, 500
# An overflow would turn the whole model into NaN, and so betray the row that caused it.
_FARTHEST = 1e9
# Keeps whitening from blowing up directions in which the public rows hardly vary.
_RIDGE = 0.01


@dataclass(frozen=True)
class ScaledColumn:
    """A numeric column, or whether a column has the value `level`."""

    column: str
    centre: float = 0.0
    spread: float = 1.0
    level: str | None = None

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"


def features_of(
    columns: Sequence[str],
    sample: pd.DataFrame | None,
    bounds: Mapping[str, tuple[float, float]],
    categories: Mapping[str, Sequence[str]],
) -> list[ScaledColumn]:
    """`categories` holds the columns that are declared as such, with any values that are named."""
    features = []
    for column in columns:
        if levels := categories.get(column):
            features += [_level(column, level, sample, len(levels)) for level in levels]
        elif sample is not None:
            features += _learnt(sample[column], is_category=column in categories)
        elif column in bounds:
            low, high = bounds[column]
            features.append(ScaledColumn(column, (low + high) / 2, (high - low) / 4))
        else:
            features.append(ScaledColumn(column))
    if len(features) > MOST_FEATURES:
        raise InputError(
            f"There would be {len(features):,} features, and the limit is {MOST_FEATURES}."
        )
    if twice := [name for name, uses in Counter(f.name for f in features).items() if uses > 1]:
        raise InputError(f"Two features would be named {a_few(twice)}. Rename the column.")
    return features


def _level(column: str, level: str, sample: pd.DataFrame | None, levels: int) -> ScaledColumn:
    share = 1 / levels if sample is None else float((sample[column] == level).mean())
    return ScaledColumn(column, share, 0.5, level)


def _learnt(values: pd.Series, is_category: bool) -> list[ScaledColumn]:
    column, present = str(values.name), values[~is_missing(values)]
    if present.empty:
        raise InputError(f"The column {column!r} is empty in the table to tune on.")
    if not is_category and parse_numbers(present) is not None:
        parsed = numbers(present)
        spread = float(parsed.std()) if np.ptp(parsed) else 1.0
        return [ScaledColumn(column, float(parsed.mean()), spread)]
    shares = present.value_counts().sort_index() / len(values)
    commonest = shares.nlargest(MOST_LEVELS).sort_index()
    if commonest.sum() < shares.sum() / 2:
        raise InputError(
            f"The feature {column!r} holds text that is not a number, and too many different "
            f"values ({len(shares):,}) for a category. Correct it, or leave it out with --keep."
        )
    return [ScaledColumn(column, share, 0.5, str(level)) for level, share in commonest.items()]


def standardized(frame: pd.DataFrame, features: Sequence[ScaledColumn]) -> Floats:
    """A column for each feature, with a missing number at the centre."""
    rows = np.empty((len(frame), len(features)))
    for index, feature in enumerate(features):
        cells = frame[feature.column]
        raw = numbers(cells) if feature.level is None else (cells == feature.level).to_numpy(float)
        with np.errstate(over="ignore"):
            rows[:, index] = (raw - feature.centre) / feature.spread
    return np.clip(np.nan_to_num(rows), -_FARTHEST, _FARTHEST)


class Geometry:
    """The principal axes of standardized public rows.

    Noise is equal in all directions, so whitening keeps the faint ones from drowning in it.
    """

    def __init__(self, rows: Floats) -> None:
        variances, self.axes = np.linalg.eigh(rows.T @ rows / len(rows))
        self.variances = np.maximum(variances, 0) + _RIDGE

    def basis(self, whitening: float, constant: float) -> Floats:
        """The map of (row, 1). At `whitening` 0 rows keep their shape; at 1 they become round."""
        stretch = self.variances ** (-whitening / 2)
        stretch /= np.sqrt(stretch**2 @ self.variances)
        basis = np.diag(np.full(len(stretch) + 1, float(constant)))
        basis[:-1, :-1] = self.axes * stretch
        return basis


def signed_rows(rows: Floats, labels: Floats, basis: Floats) -> Floats:
    """Rows of norm 1, times their labels. A positive factor changes no prediction's sign."""
    mapped = rows @ basis[:-1] + basis[-1]
    return mapped * (labels / np.linalg.norm(mapped, axis=1))[:, None]


def linear_model(features: Sequence[ScaledColumn], weights: Floats) -> dict[str, Any]:
    """Weights on (standardized row, 1), as coefficients on the input's own columns."""
    slopes = weights[:-1] / [feature.spread for feature in features]
    return {
        "coefficients": {f.name: float(slope) for f, slope in zip(features, slopes, strict=True)},
        "intercept": float(weights[-1] - slopes @ [feature.centre for feature in features]),
        "missing_as": {f.name: f.centre for f in features if f.level is None},
    }


@dataclass(frozen=True)
class Target:
    """A binary column. Its positive class is published, so private rows never supply the name."""

    column: str
    positive: str | None

    @classmethod
    def of(
        cls, values: pd.Series, positive: str | None, sample: pd.Series | None, least: int = 0
    ) -> Target:
        """With `positive` None afterwards, the classes are spelt like 1 and 0 or yes and no.

        `values` must hold `least` classes. A site need not hold any.
        """
        # One private class is enough: to ask for both would reveal a user who alone has one.
        column, classes = str(values.name), _classes(values, "", least)
        if sample is not None:
            public = _classes(sample, " in the table to tune on", least=2)
            if not set(classes) <= set(public):
                raise InputError(
                    f"The target {column!r} holds {a_few(classes.values())}, but in the table to "
                    f"tune on it holds {a_few(public.values())}. Spell the classes alike."
                )
            classes = public
            if positive is None and not _is_conventional(public):
                positive = list(public.values())[1]
        if positive is None and not _is_conventional(classes):
            raise InputError(
                f"The target {column!r} holds {a_few(classes.values())}. Name the class to predict "
                "with --positive: it is published, so it must not come from the private rows."
            )
        if positive is not None and len({*classes, _spelling(positive)}) > 2:
            raise InputError(
                f"positive is {positive!r}, but {column!r} holds {a_few(classes.values())}."
            )
        return cls(column, positive)

    @property
    def meaning(self) -> str:
        return "1, true or yes" if self.positive is None else self.positive

    def labels(self, values: pd.Series) -> Floats:
        """1 for the positive class, -1 for the other, and 0 for a gap."""
        positives = _YES if self.positive is None else {_spelling(self.positive)}
        signs = {text: 1.0 if _spelling(text) in positives else -1.0 for text in values.unique()}
        return np.where(is_missing(values), 0.0, values.map(signs).to_numpy(float))


_YES, _NO = {"1", "true", "t", "yes", "y"}, {"0", "-1", "false", "f", "no", "n"}


def _spelling(text: str) -> str:
    """One spelling for `Yes` and `yes`, and for `1`, `+1` and `1.0`."""
    return folded(text).removeprefix("+").removesuffix(".0")


def _is_conventional(classes: Mapping[str, str]) -> bool:
    return bool(_YES & set(classes)) + bool(_NO & set(classes)) == len(classes)


def _classes(values: pd.Series, where: str, least: int) -> dict[str, str]:
    texts = sorted(values[~is_missing(values)].unique())
    classes = {_spelling(text): text for text in texts}
    if not least <= len(classes) <= 2:
        found = f"{len(classes):,}: {a_few(classes.values())}" if classes else "none"
        raise InputError(
            f"The target {values.name!r}{where} is not binary. Logistic regression needs exactly "
            f"two distinct values, and it has {found}."
        )
    return classes
