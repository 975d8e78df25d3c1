"""A small class's means are sums, and a register may hold just one set of people who add up."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from anonopt.attacks.rates import Contrast
from anonopt.attacks.records import Finding, is_proof
from anonopt.attacks.scene import Column, Scene
from anonopt.tables.vectors import Floats, Rows

_GREATEST_CLASS, _MOST_CANDIDATES, _MOST_SETS = 12, 28, 20_000
#: If this many classes in a row have no set that adds up, the numbers are taken to be no means.
_PATIENCE = 200


def summed_members(
    scene: Scene, release: pd.DataFrame, staged: Callable[[pd.DataFrame], Scene]
) -> tuple[dict[str, Floats], Finding | None]:
    """Each record's share of the sets that add up to a class, and the people in all such sets."""
    # A column of means has no wide label, and some numbers that nobody holds.
    columns = [
        own
        for own in scene.columns
        if not own.is_wide.any() and (~np.isnan(own.positions) & (own.stops == 0)).any()
    ]
    if not columns:
        return {}, None
    labelled = staged(release.drop(columns=[own.domain.name for own in columns]))
    shares, proven_at = np.zeros(len(scene.members)), np.full(len(scene.members), np.inf)
    misses = 0
    for size, records, sets in _fitting_sets(scene, labelled, columns):
        if (misses := 0 if len(sets) else misses + 1) > _PATIENCE:
            break
        if len(sets):
            own = sets.mean(axis=0)
            np.maximum.at(shares, records, own)
            np.minimum.at(proven_at, records[own == 1], size)
    scored, is_member = scene.record_of[scene.is_scored], scene.is_member[scene.is_scored]
    scores = {"sums": shares} if shares.any() else {}
    # In a greater class, strangers add up by chance more often.
    for size in range(_GREATEST_CLASS, 1, -1):
        hits = proven_at[scored] <= size
        if is_proof(rates := Contrast.of(hits, is_member)):
            return scores, Finding(int(hits[is_member].sum()), rates)
    return scores, None


def _fitting_sets(
    scene: Scene, labelled: Scene, columns: list[Column]
) -> Iterator[tuple[int, Rows, Rows]]:
    """For each small class: its size, the records nearest to its means that its other labels
    cover, and the sets of those that add up, as rows of 0 and 1."""
    means = np.transpose([own.positions[own.labels] for own in columns])
    values = np.transpose([_numbers(own) for own in columns])
    slack = np.array([_rounding(own.positions) for own in columns])
    spread, is_known = np.nanstd(values, axis=0) + slack, ~np.isnan(values).any(axis=1)
    finest_first = np.argsort(slack / spread)
    labels = np.empty(len(means), dtype=np.intp)
    labels[scene.class_of] = labelled.class_of
    is_tried = (scene.sizes > 1) & (scene.sizes <= _GREATEST_CLASS) & ~np.isnan(means).any(axis=1)
    tried, covers = np.flatnonzero(is_tried), labelled.links().T.tocsr()
    people = (scene.members + scene.others) * is_known
    for label, places in pd.Series(tried).groupby(labels[tried]).indices.items():
        covered = covers.indices[covers.indptr[label] : covers.indptr[label + 1]]
        covered = covered.repeat(people[covered])
        tree = KDTree(values[covered] / spread)
        for own in tried[places]:
            if len(covered) < (size := int(scene.sizes[own])):
                continue
            count = min(4 * size + 6, _MOST_CANDIDATES, len(covered))
            near = covered[tree.query(means[own] / spread, count)[1]]
            gaps = (values[near] - means[own]) / (size * slack)
            yield size, near, _cancelling(gaps[:, finest_first], size)


def _cancelling(gaps: Floats, size: int) -> Rows:
    """The sets of `size` rows whose sum is within 1 of 0 in each column; none if there are many.

    Each half of the rows lists its subsets, and the two lists meet by count and first column.
    """
    half, apart = len(gaps) // 2, 2 * np.abs(gaps[:, 0]).sum() + 4
    keyed = np.c_[gaps[:, 0] + apart, gaps[:, 1:]]
    left, right = _subset_sums(keyed[:half]), _subset_sums(keyed[half:])
    left[:, 0] -= size * apart
    order = np.argsort(right[:, 0])
    starts, stops = (right[order, 0].searchsorted(end - left[:, 0]) for end in (-1, 1))
    counts = stops - starts
    if counts.sum() > _MOST_SETS:
        return np.zeros((0, len(gaps)), dtype=np.intp)
    firsts = np.arange(len(left)).repeat(counts)
    seconds = order[np.arange(counts.sum()) + (stops - counts.cumsum()).repeat(counts)]
    fits = (np.abs(left[firsts] + right[seconds]) <= 1).all(axis=1)
    return (firsts[fits] + (seconds[fits] << half))[:, None] >> np.arange(len(gaps)) & 1


def _subset_sums(rows: Floats) -> Floats:
    """The bits of a sum's place say which rows are in it."""
    sums = np.zeros((1, rows.shape[1]))
    for row in rows:
        sums = np.concatenate([sums, sums + row])
    return sums


def _numbers(column: Column) -> Floats:
    positions = column.domain.positions
    return np.r_[positions, np.nan][np.minimum(column.values, len(positions))]


def _rounding(means: Floats) -> float:
    """A little over half of the last decimal place that the means use."""
    means = means[~np.isnan(means)]
    places = next((n for n in range(6) if np.abs(means.round(n) - means).max() < 1e-7), 6)
    return 0.501 * 10.0**-places
