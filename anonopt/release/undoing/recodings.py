"""A code, a curve or a new name for one column."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from anonopt.attacks.scene import SURE, Definitions
from anonopt.hierarchy.covers import Domain
from anonopt.hierarchy.labels import interval_label, set_label
from anonopt.release.undoing.columns import (
    LEAST_EVIDENCE,
    OF_SPREAD,
    STRETCH,
    is_true,
    shown_numbers,
    true_numbers,
)
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Floats, Rows

#: Members hold nearly all the values that others do, if this share of them repeat another's.
_REPEATED = 0.9
#: An interval is narrow if it covers so many members for each row that shows it.
_MOST_COVERED = 50
#: A new column stands for one of the input if their ranks are as alike as this.
_SAME_ORDER = 0.99


def undone_columns(
    table: pd.DataFrame,
    members: pd.DataFrame,
    names: Iterable[str],
    schema: Schema,
    hierarchies: Definitions,
) -> dict[str, pd.Series]:
    """The columns that are not true of their owners, in terms that are more nearly so.

    The table's index gives each row's place among the members.
    """
    found = {}
    for name in (own for own in names if own in table and own in members):
        shown, true = table[name].astype(str), members[name].iloc[table.index].astype(str)
        domain = Domain(name, true, schema.get(name, UNKNOWN))
        if not is_true(shown, domain, hierarchies.get(name, {})):
            found[name] = _undone(shown, domain)
    return {name: cells for name, cells in found.items() if cells is not None}


def renamed_columns(
    vectors: pd.DataFrame, members: pd.DataFrame, names: Iterable[str], schema: Schema
) -> dict[str, str]:
    """For columns of the input, the new column of numbers that keeps or reverses their order."""
    found, varied = {}, vectors.loc[:, vectors.nunique() > LEAST_EVIDENCE].rank()
    for name in (own for own in names if own in members and varied.size):
        domain = Domain(name, members[name].iloc[vectors.index], schema.get(name, UNKNOWN))
        places = pd.Series(domain.codes, vectors.index).where(domain.codes < len(domain.positions))
        if places.nunique() > 1:
            likeness = varied.corrwith(places.rank()).abs().fillna(0)
            if likeness.max() >= _SAME_ORDER:
                found[name] = str(likeness.idxmax())
    return found


def _undone(shown: pd.Series, domain: Domain) -> pd.Series | None:
    """The values under each label if the members show them all, and else the best guess at one."""
    pairs = pd.DataFrame({"place": domain.codes, "label": shown.to_numpy()}).drop_duplicates()
    repeats = len(shown) - domain.size
    is_function = repeats >= LEAST_EVIDENCE and len(pairs) - domain.size <= (1 - SURE) * repeats
    is_dense = (np.bincount(domain.codes)[domain.codes] > 1).mean() >= _REPEATED
    is_one_to_one = len(pairs) == domain.size == shown.nunique()
    numbers = shown_numbers(shown, domain)
    steps = _ordered_steps(numbers, domain)
    is_function |= is_one_to_one and steps >= LEAST_EVIDENCE
    # A curve would miss what a code that is out of order keeps of the fine detail.
    if not (is_function and (is_dense or is_one_to_one or not steps)):
        if (guessed := _by_curves(numbers, domain)) is not None:
            return pd.Series(guessed, shown.index).fillna(shown)
        if not is_function:
            return None
    # Values that no member holds are then under no label, which errs on the side of caution.
    under = pairs.sort_values("place").groupby("label")["place"].agg(list)
    texts = ([domain.texts[place] for place in own] for own in under)
    labels = [set_label(own) if own[1:] else own[0] for own in texts]
    return shown.map(dict(zip(under.index, labels, strict=True)))


def _ordered_steps(numbers: Floats, domain: Domain) -> int:
    """How often the published number changes from one value to the next; 0 if it goes both ways."""
    ordered = numbers[np.argsort(domain.codes)]
    steps = np.diff(ordered[~np.isnan(ordered)])
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return 0 if rises and falls else rises + falls


def _by_curves(numbers: Floats, domain: Domain) -> list[str | None] | None:
    """Where each row's true number lies, if that follows the published but for rounding or noise.

    An interval where that is narrow, and else its middle. None for a row without both numbers.
    """
    true = true_numbers(domain)
    rows = np.flatnonzero(np.isfinite(numbers) & np.isfinite(true))
    if len(rows) < STRETCH:
        return None
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    numbers, true = numbers[rows], true[rows]
    middles, lows, highs = np.hstack(
        [_curve(numbers[own], true[own]) for own in _stretches(numbers)]
    )
    if np.median(np.abs(true - middles)) > OF_SPREAD * np.median(np.abs(true - np.median(true))):
        return None
    if (true % 1 == 0).all():
        lows, highs = np.ceil(lows - 1e-6), np.floor(highs + 1e-6)
    # Wide intervals that all differ would each be compared with many people, and tell little.
    covered = np.sort(true).searchsorted(highs) - np.sort(true).searchsorted(lows)
    alike = numbers.searchsorted(numbers, "right") - numbers.searchsorted(numbers)
    spell = cache(domain.schema.spell)
    found: list[str | None] = [None] * len(domain.codes)
    for row, middle, low, high, is_narrow in zip(
        rows, middles, lows, highs, covered <= _MOST_COVERED * alike, strict=True
    ):
        found[row] = interval_label(spell(low), spell(high)) if is_narrow else spell(middle)
    return found


def _stretches(numbers: Floats) -> list[Rows]:
    """The places of sorted numbers, in runs. One that many rows show, as a cap, has its own."""
    _, starts, counts = np.unique(numbers, return_index=True, return_counts=True)
    cuts = [0]
    for start, count in zip(starts, counts, strict=True):
        if start - cuts[-1] >= STRETCH and len(numbers) - start >= STRETCH // 2:
            cuts.append(start)
        if count >= STRETCH // 2:
            # Too few rows before it would be learnt by heart, so they join the run before them.
            cuts[-1:] = [cuts[-1], start] if len(cuts) == 1 or start == cuts[-1] else [start]
            cuts.append(start + count)
    return [own for own in np.split(np.arange(len(numbers)), cuts) if len(own)]


def _curve(numbers: Floats, true: Floats) -> Floats:
    """A parabola through a run of rows, and the least and the most that they lie from it."""
    places = (numbers - numbers[0]) / max(np.ptp(numbers), 1e-300)
    terms = np.vander(places, min(1 + len(true) // LEAST_EVIDENCE, 3))
    middles = true[0] + terms @ np.linalg.lstsq(terms, true - true[0])[0]
    errors = true - middles
    # Other people lie a little further out than these few do.
    room = 3 * np.ptp(errors) / len(true) + 1e-12 * np.abs(true).max()
    return np.array([middles, middles + errors.min() - room, middles + errors.max() + room])
