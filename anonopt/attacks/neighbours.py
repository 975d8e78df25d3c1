"""The published rows that lie nearest to each record, where no label need cover it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from anonopt.attacks.rates import Rate, area_under_curve
from anonopt.attacks.scene import Column, Scene
from anonopt.hierarchy.covers import Domain
from anonopt.tables.vectors import Flags, Floats, Rows

_NEIGHBOURS, _VOTERS = 16, 5
_MOST_INDICATORS, _KNOTS = 16, 20
# Past this many distances, a sample of the records is attacked.
_MOST_DISTANCES, _LEAST_ASKED = 4e8, 4000
_FAR = 1e9
#: A column with more numbers than this may tell people apart by itself.
_FINE = 100
#: So many fine columns are tried in pairs. Rows that keep a contrast lie within this share of the
#: usual gap between people's; by chance it is about a half.
_MOST_PAIRED, _KEPT = 20, 0.35
_CONTRASTS = {"difference": np.subtract, "ratio": np.divide}
#: So many pairs of a record and a class are matched at once, in whole steps of evidence.
_MATCHED, _STEPS_PER_NAT = 2**22, 8


@dataclass(frozen=True)
class Nearest:
    """For each asked record, its nearest points and their distances, nearest first; -1 for none."""

    points: Rows
    distances: Floats
    asked: Flags

    @classmethod
    def among(
        cls,
        records: Floats,
        points: Floats,
        groups: list[tuple[Rows, Rows]],
        rng: np.random.Generator,
    ) -> Nearest:
        """Each group holds some records, and the points with which they are compared."""
        work = sum(len(own) * len(rows) for own, rows in groups)
        share = max(_MOST_DISTANCES / max(work, 1), _LEAST_ASKED / len(records))
        asked = rng.random(len(records)) < share
        nearest = np.full((len(records), _NEIGHBOURS), -1)
        distances = np.full(nearest.shape, _FAR)
        for own, rows in groups:
            if not len(own := own[asked[own]]):
                continue
            rows = rng.permutation(rows)  # So that the release's order breaks no tie.
            found, places = _search(records[own], points[rows])
            found, places = np.c_[distances[own], found], np.c_[nearest[own], rows[places]]
            order = np.argsort(found, axis=1, kind="stable")[:, :_NEIGHBOURS]
            distances[own] = np.take_along_axis(found, order, axis=1)
            nearest[own] = np.take_along_axis(places, order, axis=1)
        return cls(nearest, distances, asked)

    def scores(self) -> dict[str, Floats]:
        first, around = self.distances[:, 0], self.distances[:, 1:].mean(axis=1)
        return {"nearest row": -first, "local density": -(first + 1e-9) / (around + 1e-9)}

    def hints(self) -> list[Floats]:
        return [self.distances[:, place] for place in (1, 3, -1)]

    def links(self, points: int, voters: int = _VOTERS) -> csr_array:
        """Records by points: the nearest few, and the nearer the heavier."""
        records, ranks = np.nonzero(self.points[:, :voters] >= 0)
        weights = (self.distances[records, ranks] + 1e-6) ** -2
        shape = len(self.points), points
        return csr_array((weights, (records, self.points[records, ranks])), shape=shape)


def nearest_classes(scene: Scene, rng: np.random.Generator) -> Nearest:
    """For synthetic, noisy and averaged rows: numbers count by rank, and categories by equality."""
    records, classes = (
        np.hstack(parts, dtype=np.float32)
        for parts in zip(*(_embedded(column, rng) for column in scene.columns), strict=True)
    )
    return Nearest.among(
        records, classes, [(np.arange(len(records)), np.arange(len(classes)))], rng
    )


def nearest_values(scene: Scene) -> dict[str, Floats]:
    """By each fine column alone: heavy noise in the others hides a row, but not its value here."""
    scores, fine = {}, []
    for column in scene.columns:
        held, shown = column.domain.positions, np.unique(column.positions)
        if len(held) > _FINE and len(shown := shown[~np.isnan(shown)]) > _FINE:
            gaps = _gaps(held, shown)
            # A value that is no number tells nothing, and ranks in the middle.
            gaps = np.r_[gaps, np.full(column.domain.size - len(held), np.median(gaps))]
            scores[f"nearest value of {column.domain.name}"] = -gaps[column.values]
            fine.append(column)
    return scores | _nearest_contrast(fine[:_MOST_PAIRED])


def _nearest_contrast(columns: list[Column]) -> dict[str, Floats]:
    """One shift or factor for a whole row keeps the difference or the ratio of two numbers.

    The pair is the one in which rows lie nearest to people, against how near people lie to each
    other, so the choice does not depend on who is a member.
    """
    numbers, best, least = {}, {}, _KEPT
    for own in columns:
        held = np.r_[own.domain.positions, np.nan][own.values.clip(max=len(own.domain.positions))]
        numbers[own.domain.name] = held, own.positions[own.labels]
    for (a, b), kind in product(combinations(numbers, 2), _CONTRASTS):
        with np.errstate(all="ignore"):
            held, shown = map(_CONTRASTS[kind], numbers[a], numbers[b])
        theirs, ours = (np.unique(own[np.isfinite(own)].round(9)) for own in (held, shown))
        if (
            min(len(theirs), len(ours)) > _FINE
            and (nearness := np.median(_gaps(ours, theirs)) / np.median(np.diff(theirs))) < least
        ):
            gaps, is_known = _gaps(held.round(9), ours), np.isfinite(held)
            gaps[~is_known] = np.median(gaps[is_known])
            best, least = {f"nearest {kind} of {a} and {b}": -gaps}, nearness
    return best


def _gaps(numbers: Floats, ordered: Floats) -> Floats:
    above = ordered.searchsorted(numbers).clip(1, len(ordered) - 1)
    return np.minimum(abs(numbers - ordered[above - 1]), abs(numbers - ordered[above]))


def matching_cells(scene: Scene, asked: Flags) -> Floats:
    """The most that one class matches of each asked record, a rare label counting for more.

    A swapped cell puts a row far from its owner, yet the other cells still match exactly.
    """
    classes, weights = np.arange(len(scene.sizes)), []
    for column in scene.columns:
        rows = np.bincount(column.labels, scene.sizes)[column.labels] / scene.sizes.sum()
        width = column.total(np.ones(column.domain.size))[column.labels] / column.domain.size
        weights.append((_STEPS_PER_NAT * np.log1p(1 / np.maximum(rows, width))).astype(np.uint16))
    scores, records = np.zeros(len(asked)), np.flatnonzero(asked)
    step = max(_MATCHED // len(classes), 1)
    for start in range(0, len(records), step):
        block = records[start : start + step]
        total = np.zeros((len(block), len(classes)), np.uint16)
        for column, weight in zip(scene.columns, weights, strict=True):
            values, value_of = np.unique(column.values[block], return_inverse=True)
            octets = column.bits(values, classes).astype("<u8").view(np.uint8)
            covers = np.unpackbits(octets, axis=1, count=len(classes), bitorder="little")
            total += (covers * weight)[value_of]
        scores[block] = total.max(axis=1) / _STEPS_PER_NAT
    return scores


def pairing_auc(twins: pd.DataFrame, strangers: pd.DataFrame) -> Rate:
    """How well the rows of one table are told from another's by having one very near neighbour."""
    rng, scores = np.random.default_rng(0), []
    for table in (twins, strangers):
        domains, rows = [Domain(n, table[n].astype(str)) for n in table], np.arange(len(table))
        points = np.hstack([_measured(own, rng)[own.codes] for own in domains])
        distances = Nearest.among(points, points, [(rows, rows)], rng).distances.round(6)
        # The nearest of all is the row itself.
        first, around = distances[:, 1], distances[:, 2:].mean(axis=1)
        scores.append(-np.divide(first, around, out=np.ones(len(table)), where=around > 0))
    return area_under_curve(np.concatenate(scores), np.repeat([True, False], [*map(len, scores)]))


def _points(domain: Domain, values: Rows, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A point for each value, and the ranks among `values` of those that have an order."""
    size, ordered = domain.size, len(domain.positions)
    width = min(unordered := size - ordered, _MOST_INDICATORS)
    codes = np.eye(width) if unordered == width else rng.normal(size=(unordered, width))
    points = np.zeros((size, width + min(ordered, 1)))
    points[ordered:, :width] = codes / np.linalg.norm(codes, axis=1, keepdims=True) / np.sqrt(2)
    held = np.bincount(values, minlength=size)[:ordered]
    ranks = 2 * (np.cumsum(held) - held / 2) / len(values) - 1
    points[:ordered, width:] = ranks[:, None]
    return points, ranks


def _measured(domain: Domain, rng: np.random.Generator) -> Floats:
    """Ranks are evenly spaced, which would hide twins in one column, so a smooth scale is used."""
    points, ranks = _points(domain, domain.codes, rng)
    if len(ranks):
        knots = np.unique(np.linspace(0, len(ranks) - 1, _KNOTS).astype(int))
        points[: len(ranks), -1] = np.interp(
            domain.positions, domain.positions[knots], ranks[knots]
        )
    return points


def _embedded(column: Column, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A point for each record's value, and for each class's label the mean of those under it."""
    size, positions = column.domain.size, column.domain.positions
    points, ranks = _points(column.domain, column.values, rng)
    labels = column.total(points) / np.maximum(column.total(np.ones(size)), 1)[:, None]
    if (is_number := ~np.isnan(column.positions)).any():
        labels[is_number, -1] = np.interp(column.positions[is_number], positions, ranks)
    return points[column.values], labels[column.labels]


def _search(records: Floats, points: Floats) -> tuple[Floats, Rows]:
    count = min(_NEIGHBOURS, len(points))
    if len(records) * len(points) > 1e5:
        method = "kd_tree" if points.shape[1] <= 6 else "brute"
        return NearestNeighbors(n_neighbors=count, algorithm=method).fit(points).kneighbors(records)
    distances = cdist(records, points)
    places = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.take_along_axis(distances, places, axis=1), places
