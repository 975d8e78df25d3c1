"""A published column beside its owners' values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from anonopt.attacks.scene import SURE
from anonopt.hierarchy.covers import Domain
from anonopt.hierarchy.labels import ends_of
from anonopt.tables.schema import UNKNOWN, guess_column
from anonopt.tables.vectors import Floats

#: Fewer values than this may keep their order, or repeat with their labels, by chance.
LEAST_EVIDENCE = 10
#: A curve is fitted to so many rows, and undoes a recoding if it errs by this share of the spread.
STRETCH, OF_SPREAD = 80, 0.5
_CHECKED_ROWS = 2_000


def is_true(shown: pd.Series, domain: Domain, defined: Mapping[str, Sequence[str]]) -> bool:
    step = max(len(shown) // _CHECKED_ROWS, 1)
    readings = {label: domain.read(label, defined) for label in shown[::step].unique()}
    covered = [
        (own := readings[label]) is not None and any(low <= place < stop for low, stop in own.runs)
        for label, place in zip(shown[::step], domain.codes[::step], strict=True)
    ]
    return bool(np.mean(covered) >= SURE)


def shown_numbers(shown: pd.Series, domain: Domain) -> Floats:
    """Each cell's number, or the middle of its interval, on whatever scale it is written."""
    codes, labels = pd.factorize(shown)
    ends = [ends_of(label) or (label, label) for label in labels]
    texts = pd.Series([end or "" for pair in ends for end in pair])
    for schema in (domain.schema, guess_column(domain.name, texts, UNKNOWN)):
        if schema.is_scale and not np.isnan(numbers := schema.ends(texts)[0]).all():
            return numbers.reshape(-1, 2).mean(axis=1)[codes]
    return np.full(len(shown), np.nan)


def true_numbers(domain: Domain) -> Floats:
    unordered = np.full(domain.size - len(domain.positions), np.nan)
    return np.r_[domain.positions, unordered][domain.codes]
