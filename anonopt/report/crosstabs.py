"""The cross-tabulations that a job names, of the input and of the release."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.report.analysis import Compared, Sides
from anonopt.tables import encode, find_columns, is_missing
from anonopt.tables.columns import find_name
from anonopt.tables.dataset import Dataset
from anonopt.tables.vectors import Floats

#: The groups down and across. The rarest beyond them are pooled, and many numbers are banded.
MOST_GROUPS, BANDS = (24, 8), 6
#: A cell is marked if it has moved by this share of itself, and this share of the whole table.
NOTABLE_CHANGE, NOTABLE_SHARE = 0.1, 0.001
_MISSING, _OTHER = "(missing)", "(other)"


@dataclass(frozen=True)
class Crosstab:
    """
    rows:   each group down with its cells, and `heads` the groups across; both end with the total
    drawn:  the columns whose labels were replaced by draws
    moved:  the share of the whole that the release has in other cells than the input has
    """

    names: Sequence[str]
    heads: list[str]
    rows: list[tuple[str, list[Compared]]]
    drawn: list[str]
    moved: float


@dataclass(frozen=True)
class _Groups:
    """The groups' names, and each row's group in the input and in the release."""

    texts: list[str]
    before: np.ndarray
    after: np.ndarray
    is_drawn: bool = False


def check_crosstabs(named: Sequence[Sequence[str]], data: Dataset) -> None:
    """Before the search, so that a slip of the pen does not cost a run."""
    used = {name for names in data.roles.values() for name in names}
    unfit = data.columns("person", "pseudonyms", "household", "sample_weight", "project")
    for name in (name for names in named for name in names):
        found = find_name(name, list(dict.fromkeys([*data.frame, *used])))
        if found not in used or found in unfit:
            raise InputError(
                f"crosstab names {found!r}, whose values the release does not hold. Name "
                "quasi-identifiers, or columns that are published beside them."
            )


def crosstab(sides: Sides, named: Sequence[str]) -> Crosstab | None:
    """None if the release turns out to lack one of the columns."""
    try:
        names = find_columns(named, sides.before[sides.names])
    except InputError:
        return None
    groups = [_groups(sides, name, most) for name, most in zip(names, MOST_GROUPS, strict=False)]
    shape = [len(own.texts) for own in groups]
    places = [own.before for own in groups], [own.after for own in groups]
    before, after = (
        np.bincount(np.ravel_multi_index(own, shape), weights, np.prod(shape)).reshape(shape[0], -1)
        for own, weights in zip(places, sides.weights, strict=True)
    )
    moved = np.abs(after / after.sum() - before / before.sum()).sum() / 2
    least = NOTABLE_SHARE * before.sum()
    heads = [*groups[1].texts, "Total"] if len(groups) > 1 else ["Total"]
    before, after = (_with_totals(own)[:, -len(heads) :] for own in (before, after))
    is_notable = np.abs(after - before) > np.maximum(NOTABLE_CHANGE * before, least)
    rows = [
        (text, [Compared(f"{a:,.0f}", f"{b:,.0f}", c) for a, b, c in zip(*cells, strict=True)])
        for text, *cells in zip([*groups[0].texts, "Total"], before, after, is_notable, strict=True)
    ]
    drawn = [name for name, own in zip(names, groups, strict=True) if own.is_drawn]
    return Crosstab(names, heads, rows, drawn, float(moved))


def _with_totals(cells: Floats) -> Floats:
    cells = np.column_stack([cells, cells.sum(axis=1)])
    return np.vstack([cells, cells.sum(axis=0)])


def _groups(sides: Sides, name: str, most: int) -> _Groups:
    """By the labels, where a value has just one. Else an analyst would draw values from them."""
    schema, has_labels = sides.schema(name), "labels" in sides.fields[name]
    before, after = (own[name].astype(str) for own in (sides.before, sides.after))
    places = schema.numbers(before)
    labelled = _as_labelled(before, after) if has_labels and sides.is_aligned else None
    if labelled is not None and (not schema.is_scale or after.nunique() <= most):
        return _commonest(labelled, after, places, most)
    if schema.kind in ("number", "date"):
        return _by_number(sides, name, most, has_labels)
    if has_labels and not schema.is_scale:
        after = sides.read(name, "draw").astype("string").fillna("")
    return _commonest(before, after, places, most, has_labels and not schema.is_scale)


def _as_labelled(before: pd.Series, after: pd.Series) -> pd.Series | None:
    """The input with the release's labels; None if a value has several."""
    pairs = pd.DataFrame({"value": before[after.index], "label": after}).drop_duplicates()
    if pairs["value"].duplicated().any():
        return None
    return before.map(pairs.set_index("value")["label"]).fillna(_OTHER)


def _commonest(
    before: pd.Series, after: pd.Series, places: Floats | None, most: int, is_drawn: bool = False
) -> _Groups:
    """`places` has each input row's place in an ordered column."""
    codes, values = encode(pd.concat([before, after], ignore_index=True).astype(str))
    texts = np.where(is_missing(values), _MISSING, np.array(values, dtype=object))
    counts = pd.Series(np.bincount(codes)).groupby(texts).sum()
    if len(counts) > most:
        common = counts.drop(_OTHER, errors="ignore").nlargest(most - 1).index
        texts = np.where(pd.Index(texts).isin(common), texts, _OTHER)
    cells = texts[codes]
    first = {} if places is None else pd.Series(places).groupby(cells[: len(before)]).min().dropna()
    order = sorted(set(texts), key=lambda t: (t in (_OTHER, _MISSING), first.get(t, np.inf), t))
    groups = pd.Index(order).get_indexer(cells)
    return _Groups(order, groups[: len(before)], groups[len(before) :], is_drawn)


def _by_number(sides: Sides, name: str, most: int, is_drawn: bool) -> _Groups:
    """Each of the input's few numbers, or else bands that hold about as many rows each."""
    schema, (before, after) = sides.schema(name), sides.numbers(name, "draw")
    values = np.unique(known := before[~np.isnan(before)])
    if len(values) < most and np.isin(after[~np.isnan(after)], values).all():
        borders, texts = values[1:], [schema.spell(value) for value in values]
    else:
        borders = _borders(known)
        ends = [schema.spell(border) for border in borders]
        between = [f"{low} to under {high}" for low, high in pairwise(ends)]
        texts = [f"under {ends[0]}", *between, f"{ends[-1]} and over"]
    old, new = (
        np.where(np.isnan(own), len(texts), np.searchsorted(borders, own, side="right"))
        for own in (before, after)
    )
    if np.isnan(before).any() or np.isnan(after).any():
        texts.append(_MISSING)
    return _Groups(texts, old, new, is_drawn)


def _borders(numbers: Floats) -> Floats:
    """Quantiles of the numbers above the least, which many may share, rounded for the eye."""
    above = numbers[numbers > numbers.min(initial=np.inf)]
    if not len(above):
        return np.append(numbers, 0.0)[:1]
    borders = np.unique(np.quantile(above, np.arange(1, BANDS) / BANDS, method="lower"))
    step = np.diff(borders / 2, prepend=numbers.min() / 2).min()
    places = -int(np.floor(np.log10(step))) if step else 0
    return np.unique([round(border, places) for border in borders.tolist()])
