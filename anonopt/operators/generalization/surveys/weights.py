"""New weights, one for each class, raked to the input's weighted totals.

A survey's weight follows from its strata, so it would give back what the labels hide. So would the
mean weight of a class whose few rows share a stratum. The raking therefore starts from equal
weights, and sees the old ones only in totals over many rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from anonopt.operators.generalization.exposure.kept import unchanged_columns
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import class_ids
from anonopt.privacy.surveys.claims import PART_TOLERANCE
from anonopt.utility.features import Feature, Floats, Mask

#: A label or a value has a total of its own if it has this many rows, and this share of them all.
LEAST_ROWS, LEAST_SHARE = 30, 0.005
#: Ridge penalties. Totals that cannot all be met then give way, before weights become extreme.
_LABEL_SLACK, _MEAN_SLACK = 1e-3, 1e-2
_STEPS, _DIGITS = 100, 4
#: A mean that moves by more standard deviations than this is reported.
_NOTABLE_SHIFT = 0.02


@dataclass(frozen=True)
class Calibration:
    """
    cells:   each published row's weight
    totals:  by quasi-identifier, the common values that are published as they are, and whose
             weighted totals hold
    moved:   the columns in which such a total, or a weighted mean or share, does not
    """

    cells: list[str]
    totals: dict[str, list[str]]
    moved: list[str]


def calibrate(problem: Problem, table: pd.DataFrame, kept: Mask, weights: Floats) -> Calibration:
    k, rows = problem.requirement.k, len(table)
    least = max(LEAST_ROWS, k, LEAST_SHARE * rows)
    # Totals would spell out a few removed rows, by their difference from the published ones.
    counted = weights if (~kept).sum() >= k else np.where(kept, weights, 0)
    classes, shares = class_ids(table, problem.qi), counted / counted.sum()
    sizes = np.bincount(classes)
    averaging = sparse.csr_array((1 / sizes[classes], (classes, np.arange(rows))))
    blocks, targets, slacks = [], [], []
    for name in problem.qi:
        groups = _pooled(pd.factorize(table[name])[0], least)
        blocks.append(averaging @ sparse.csr_array((np.ones(rows), (np.arange(rows), groups))))
        targets += list(own := _shares_of(groups, problem.features[name], kept, shares))
        slacks += list(_LABEL_SLACK * own)
    for _, values in _measured(problem, kept, least):
        blocks.append(sparse.csr_array((averaging @ values[kept])[:, None]))
        targets.append(shares @ values)
        slacks.append(_MEAN_SLACK)
    design = sparse.hstack(blocks, format="csr")
    raked = _raked(design, sizes / rows, np.array(targets), np.array(slacks))
    floor = min(weights.min(), 1)
    for _ in range(_STEPS):
        raked = np.maximum(raked * weights.sum() / (raked @ sizes), floor)
    texts = np.array([_spelt(weight) for weight in raked])[classes]
    return _judged(problem, table, kept, weights, texts, least)


def _pooled(labels: np.ndarray, least: float) -> np.ndarray:
    """Small labels form one group, which joins the largest label if it is small itself."""
    counts = np.bincount(labels)
    is_small = counts[labels] < least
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


def _measured(problem: Problem, kept: Mask, least: float) -> Iterator[tuple[str, Floats]]:
    """Standardized: each unchanged column's numbers, or whether a row has each common value."""
    for name in unchanged_columns(problem):
        feature = problem.features[name]
        if feature.numbers is None:
            common = np.flatnonzero(np.bincount(feature.codes[kept]) >= least)
            columns = ((feature.codes == code).astype(float) for code in common)
            yield from ((name, _standardized(values)) for values in columns)
        else:
            yield name, _standardized(feature.numbers[feature.codes])


def _standardized(values: Floats) -> Floats:
    """A missing number is taken to be the mean."""
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return np.zeros(len(values))
    scale = np.abs(known).max()
    return np.nan_to_num((values / scale - (known / scale).mean()) / (known / scale).std())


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
    for name in problem.qi:
        before, after = problem.frame[name].to_numpy(), table[name].to_numpy()
        is_exact = pd.Series(before[kept] == after).groupby(before[kept]).agg(["all", "size"])
        values = is_exact.index[is_exact["all"] & (is_exact["size"] >= least)]
        ratios = pd.Series(new).groupby(after).sum() / pd.Series(old).groupby(before).sum()
        holds = ((ratios[values] - 1).abs() < PART_TOLERANCE).to_numpy()
        totals[name] = values[holds].tolist()
        if not holds.all():
            moved.append(name)
    for name, own in _measured(problem, kept, least):
        if abs(np.average(own[kept], weights=new) - np.average(own, weights=old)) > _NOTABLE_SHIFT:
            moved.append(name)
    return Calibration(texts.tolist(), totals, list(dict.fromkeys(moved)))
