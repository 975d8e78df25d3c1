"""New weights, one for each class, raked to the input's weighted totals.

A survey's weight follows from its strata, so it would give back what the labels hide. So would the
mean weight of a class whose few rows share a stratum. The raking therefore starts from equal
weights, and sees the old ones only in totals over many rows, or over rows that hide no stratum.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from anonopt.operators.generalization.averages import Scale, own_numbers
from anonopt.operators.generalization.exposure.kept import unchanged_columns
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.surveys.small_labels import telling_rows
from anonopt.privacy.counts import class_ids, people_per_class
from anonopt.privacy.surveys.claims import PART_TOLERANCE
from anonopt.tables.schema import ColumnSchema
from anonopt.utility.features import Feature, Floats, Mask

#: A label or a value has a total of its own if it has this many rows, and this share of them all.
LEAST_ROWS, LEAST_SHARE = 30, 0.005
#: A smaller label needs this many people, and a column has at most so many such totals.
_LEAST_PEOPLE, _MOST_SMALL_LABELS = 5, 200
#: Totals tell of the removed rows, by their difference from the published ones. So those count
#: only as a group of this many people, however low k is.
LEAST_REMOVED = 10
#: Ridge penalties. Totals that cannot all be met then give way, before weights become extreme.
_LABEL_SLACK, _MEAN_SLACK = 1e-3, 1e-2
#: For a column of averages: apart from the classes, and as a quasi-identifier, which has more pull.
_APART_SLACK, _AVERAGE_SLACK = 1e-3, 1e-5
#: Averages have totals by bands of their values: at most so many, and one for this many classes.
_MOST_BANDS, _CLASSES_PER_BAND = 10, 10
#: The share of all rows that must have an amount within a domain, for its total there.
_DOMAIN_SHARE = 0.02
#: Totals beside the labels' may add errors to the weights, of about this share of their mean.
_MOST_NOISE = 0.25
_STEPS, _DIGITS = 100, 4
#: A mean that moves by more standard deviations than this is reported.
_NOTABLE_SHIFT = 0.02
#: So is a small label whose total is off by this share.
_NOTABLE_ERROR = 0.05


class Missed(NamedTuple):
    """A small label's weighted total, in the input and in the release."""

    column: str
    label: str
    before: float
    after: float


@dataclass(frozen=True)
class Calibration:
    """
    cells:   each published row's weight
    totals:  by quasi-identifier, the values that are published as they are, and whose weighted
             totals hold
    sums:    the columns of means whose weighted sums hold
    off:     for the other columns of means, the weighted sums of the input and of the release
    moved:   the columns in which a total, or a weighted mean or share, does not hold
    missed:  the small labels whose totals are far off, the worst first
    """

    cells: list[str]
    totals: dict[str, list[str]]
    sums: list[str]
    off: dict[str, tuple[float, float]]
    moved: list[str]
    missed: list[Missed]


class _Measured(NamedTuple):
    """Standardized values, of the input's rows and of the published. A missing one is the mean.

    `counted` marks the input's rows that the total is taken over.
    """

    name: str
    before: Floats
    after: Floats
    slack: float
    counted: Mask

    @classmethod
    def of(cls, name: str, before: Floats, after: Floats, slack: float, counted: Mask) -> _Measured:
        scale = Scale.of(before[counted])
        return cls(name, np.nan_to_num(scale(before)), np.nan_to_num(scale(after)), slack, counted)


class _Wanted(NamedTuple):
    """The classes' means of something in a column, and the weighted mean that they should have."""

    name: str
    means: Floats
    target: float
    slack: float


def calibrate(problem: Problem, table: pd.DataFrame, kept: Mask, weights: Floats) -> Calibration:
    k, rows = problem.requirement.k, len(table)
    least = max(LEAST_ROWS, k, LEAST_SHARE * rows)
    counted = np.where(_counted(problem, kept, ~kept), weights, 0)
    is_telling = telling_rows(problem, table, kept, weights)
    classes, shares = class_ids(table, problem.qi), counted / counted.sum()
    sizes = np.bincount(classes)
    averaging = sparse.csr_array((1 / sizes[classes], (classes, np.arange(rows))))
    blocks, targets, slacks = [], [], []
    for name in problem.qi:
        labels = pd.factorize(table[name])[0]
        if name in problem.clustered:
            bands = len(sizes) // (_CLASSES_PER_BAND * len(problem.qi))
            labels = _bands(_shown_numbers(problem, table, name), min(bands, _MOST_BANDS))
        groups = _pooled(labels, _has_total(problem, kept, labels, is_telling, least), least)
        blocks.append(averaging @ sparse.csr_array((np.ones(rows), (np.arange(rows), groups))))
        targets += list(own := _shares_of(groups, problem.features[name], kept, shares))
        slacks += list(_LABEL_SLACK * own)
    wanted = [
        _Wanted(
            own.name,
            averaging @ own.after,
            np.average(own.before[own.counted], weights=weights[own.counted]),
            own.slack,
        )
        for own in chain(
            _measured(problem, table, kept, least), _by_domain(problem, table, kept, least)
        )
    ]

    def raked_to(wanted: list[_Wanted]) -> Floats:
        means = (sparse.csr_array(own.means[:, None]) for own in wanted)
        found = _raked(
            sparse.hstack([*blocks, *means], format="csr"),
            sizes / rows,
            np.array([*targets, *(own.target for own in wanted)]),
            np.array([*slacks, *(own.slack for own in wanted)]),
        )
        for _ in range(_STEPS):
            found = np.maximum(found * weights.sum() / (found @ sizes), min(weights.min(), 1))
        return found

    raked = _within_reach(raked_to, wanted, sizes / rows, averaging @ weights[kept])
    texts = np.array([_spelt(weight) for weight in raked])[classes]
    return _judged(problem, table, kept, weights, texts, least)


def _within_reach(
    raked_to: Callable[[list[_Wanted]], Floats], wanted: list[_Wanted], shares: Floats, old: Floats
) -> Floats:
    """The weights for as many columns' totals as leave them near `old`, the classes' true means.

    Where the old weights follow an amount and not the keys, as firms' follow their size, its total
    is approached only by loading a few classes, which ruins every table of the keys.
    """
    plain = raked_to([])

    def error(found: Floats) -> float:
        return float(shares @ (found / (shares @ found) - old / (shares @ old)) ** 2)

    while wanted:
        if error(found := raked_to(wanted)) <= error(plain) + _MOST_NOISE**2:
            return found
        masses = shares * plain / (shares @ plain)
        worst = max(wanted, key=lambda own: abs(masses @ own.means - own.target))
        wanted = [own for own in wanted if own.name != worst.name]
    return plain


def _people(problem: Problem, rows: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
    """For each code, or for all as one, how many people have it in these rows."""
    own = (np.zeros(len(problem.frame), dtype=np.intp) if codes is None else codes)[rows]
    if problem.person and len(own):
        return people_per_class(own, problem.frame[problem.person].iloc[rows])
    return np.bincount(own)


def _counted(problem: Problem, kept: Mask, holders: Mask, name: str | None = None) -> Mask:
    """The rows of a total. The removed ones join if enough of them are `holders` that add to it.

    They never join for a secret: rows that fail l-diversity are removed for sharing one.
    """
    is_few = _people(problem, ~kept & holders).sum() < max(LEAST_REMOVED, problem.requirement.k)
    is_secret = name is not None and name in (*problem.sensitive, problem.target)
    return kept if is_few or is_secret else np.ones_like(kept)


def _shown_numbers(problem: Problem, table: pd.DataFrame, name: str) -> Floats:
    """An average is spelt plainly, however the column's own cells are."""
    own = problem.schema[name]
    return ColumnSchema(kind=own.kind, unit=own.unit, decimal=".").ends(table[name])[0]


def _bands(numbers: Floats, count: int) -> np.ndarray:
    """About equal parts of the rows, in order. Blanks have a band of their own."""
    ranks = pd.Series(numbers).rank(method="min", pct=True)
    return pd.factorize(np.ceil(ranks * count), use_na_sentinel=False)[0]


def _has_total(
    problem: Problem, kept: Mask, labels: np.ndarray, is_telling: Mask, least: float
) -> Mask:
    """For each label: whether it is large, or its total gives back no key and no one's weight."""
    counts, codes = np.bincount(labels), np.zeros(len(kept), dtype=np.intp)
    codes[kept] = labels
    is_safe = _people(problem, kept, codes) >= max(_LEAST_PEOPLE, problem.requirement.k)
    is_safe &= np.bincount(labels, is_telling) == 0
    found = counts >= least
    small = np.flatnonzero(is_safe & ~found)
    found[small[np.argsort(-counts[small], kind="stable")[:_MOST_SMALL_LABELS]]] = True
    return found


def _pooled(labels: np.ndarray, has_total: Mask, least: float) -> np.ndarray:
    """The other labels form one group, which joins the largest label if it is small itself."""
    counts, is_small = np.bincount(labels), ~has_total[labels]
    pool = len(counts) if is_small.sum() >= least else counts.argmax()
    return pd.factorize(np.where(is_small, pool, labels))[0]


def _shares_of(groups: np.ndarray, feature: Feature, kept: Mask, shares: Floats) -> Floats:
    """A removed row counts with a published one of its value, or on a scale of the next value."""
    values, first = np.unique(feature.codes[kept], return_index=True)
    removed = feature.codes[~kept]
    near = np.minimum(np.searchsorted(values, removed), len(values) - 1)
    is_placed = values[near] == removed
    if feature.numbers is not None:
        near -= np.isnan(feature.numbers[values[near]]) & ~is_placed & (near > 0)
        is_placed |= ~np.isnan(feature.numbers[removed])
    totals = np.bincount(groups, shares[kept])
    np.add.at(totals, groups[first[near[is_placed]]], shares[~kept][is_placed])
    return totals / totals.sum()


def _measured(
    problem: Problem, table: pd.DataFrame, kept: Mask, least: float
) -> Iterator[_Measured]:
    """Each unchanged column's numbers, or whether a row has each common value; and the means.

    The weights follow the published means alone, or they would tell more of the amounts.
    """

    def of(name: str, before: Floats, after: Floats, slack: float) -> _Measured:
        counted = _counted(problem, kept, np.nan_to_num(before) != 0, name)
        return _Measured.of(name, before, after, slack, counted)

    def unchanged(name: str, values: Floats) -> _Measured:
        return of(name, values, values[kept], _MEAN_SLACK)

    for name in (name for name in unchanged_columns(problem) if name not in problem.clustered):
        feature = problem.features[name]
        if feature.numbers is None:
            common = np.flatnonzero(_people(problem, kept, feature.codes) >= least)
            yield from (unchanged(name, (feature.codes == code).astype(float)) for code in common)
        else:
            yield unchanged(name, feature.numbers[feature.codes])
    for name in problem.clustered:
        before, after = own_numbers(problem.features[name]), _shown_numbers(problem, table, name)
        slack = _AVERAGE_SLACK if name in problem.qi else _APART_SLACK
        yield of(name, before, after, slack)
        if least <= np.isnan(after).sum() <= len(after) - least:
            yield of(name, np.isnan(before).astype(float), np.isnan(after).astype(float), slack)


def _by_domain(
    problem: Problem, table: pd.DataFrame, kept: Mask, least: float
) -> Iterator[_Measured]:
    """Each column of amounts within each large value of a key that the job keeps exact, such as a
    region, if enough rows there have such an amount."""
    keys = [c.feature.codes for c in problem.columns if c.kind == "tree" and c.ceiling == 0]
    for name in unchanged_columns(problem) if keys else ():
        if problem.schema[name].kind != "number":
            continue
        before = own_numbers(problem.features[name])
        after = _shown_numbers(problem, table, name) if name in problem.clustered else before[kept]
        had_some, has_some = np.nan_to_num(before) != 0, np.nan_to_num(after) != 0
        for codes in keys:
            holders = _people(problem, np.flatnonzero(kept)[has_some], codes)
            for code in np.flatnonzero(holders >= max(least, _DOMAIN_SHARE * len(table))):
                inside = codes == code
                counted = _counted(problem, kept, inside & had_some, name)
                own = _Measured.of(name, before, after, _MEAN_SLACK, counted)
                parts = np.where(inside, own.before, 0), np.where(inside[kept], own.after, 0)
                yield _Measured(name, *parts, own.slack * inside[counted].mean(), counted)


def _raked(design: sparse.csr_array, sizes: Floats, targets: Floats, slacks: Floats) -> Floats:
    """The weights exp(design · β) whose totals are the targets, by Newton's method on the dual."""
    slopes = np.zeros(len(targets))
    for _ in range(_STEPS):
        masses = sizes * np.exp(design @ slopes)
        gradient = design.T @ masses - targets + slacks * slopes
        curvature = (design.T @ design.multiply(masses[:, None])).toarray() + np.diag(slacks)
        step = np.linalg.solve(curvature, gradient)
        longest = np.abs(design @ step).max()
        slopes -= step / max(longest, 1)
        if longest < 1e-8:
            break
    return np.exp(design @ slopes)


def _spelt(weight: float) -> str:
    return np.format_float_positional(weight, _DIGITS, fractional=False, trim="-")


def _judged(
    problem: Problem, table: pd.DataFrame, kept: Mask, old: Floats, texts: np.ndarray, least: float
) -> Calibration:
    new, totals, moved = texts.astype(float), {}, []
    missed: list[Missed] = []
    for name in (name for name in problem.qi if name not in problem.clustered):
        before, after = problem.frame[name].to_numpy(), table[name].to_numpy()
        is_exact = pd.Series(before[kept] == after).groupby(before[kept]).agg(["all", "size"])
        labels = pd.DataFrame({"old": old[kept], "new": new, "rows": 1}).groupby(after).sum()
        values = is_exact.index[is_exact["all"]]
        labels.loc[values, "old"] = pd.Series(old).groupby(before).sum()[values]
        errors, is_small = (labels["new"] / labels["old"] - 1).abs(), labels["rows"] < least
        holds = (errors[values] < PART_TOLERANCE).to_numpy()
        totals[name] = values[holds].tolist()
        if not is_small[values[~holds]].all():
            moved.append(name)
        far = labels.loc[is_small & (errors > _NOTABLE_ERROR), ["old", "new"]]
        missed += [Missed(name, *own) for own in far.itertuples()]
    missed.sort(key=lambda own: -abs(np.log(own.after / own.before)))
    for own in _measured(problem, table, kept, least):
        shift = np.average(own.after, weights=new) - np.average(own.before, weights=old)
        if abs(shift) > _NOTABLE_SHIFT:
            moved.append(own.name)
    sums, off = [], {}
    for name in (name for name in problem.clustered if problem.schema[name].kind == "number"):
        amounts, means = own_numbers(problem.features[name]), _shown_numbers(problem, table, name)
        was, now = float(np.nansum(old * amounts)), float(np.nansum(new * means))
        if abs(now - was) <= 0.99 * PART_TOLERANCE * np.nansum(old * abs(amounts)):
            sums.append(name)
        else:
            off[name] = was, now
    moved = list(dict.fromkeys([*moved, *off]))
    return Calibration(texts.tolist(), totals, sums, off, moved, missed)
