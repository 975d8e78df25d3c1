"""Whether a sum or a product of the quasi-identifiers gives a column in some of the rows.

Its errors then have a sharp peak at zero, which those of a mere correlation lack. The peak is found
by solving for many handfuls of rows, and keeping the solution that most other rows bear out.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations, compress, product
from typing import NamedTuple

import numpy as np

from anonopt.privacy.dependence.cells import Cells
from anonopt.privacy.dependence.formulas import logarithms

#: The terms are a pair of the finest so many numbers, or all of those.
_MOST_TERMS = 5
_HANDFULS, _SEARCHED_ROWS, _JUDGED_ROWS = 128, 300, 2_000
#: A formula is right if it errs by this share of the result's deviation, or by its rounding.
_NEAR = 0.03
#: It must be right for so many values, and this many times as often as it is a little off.
_LEAST_VALUES, _LEAST_PEAK = 8, 3
#: A value at which rows are heaped would fit with no slope at all, so it counts for this share.
_HEAPED = 0.02


class PartialFormula(NamedTuple):
    """A weighted sum of the terms, or of their logarithms, that is this `near` in some rows.

    Only the `needed` terms have slopes that matter.
    """

    terms: tuple[str, ...]
    needed: tuple[str, ...]
    is_product: bool
    slopes: np.ndarray
    near: float

    def holds(self, qi: Mapping[str, Cells], cells: Cells) -> np.ndarray:
        table = _as_table([*(qi[name] for name in self.terms), cells], slice(None), self.is_product)
        return np.abs(table[:, -1] - table[:, :-1] @ self.slopes) <= self.near


def partial_formula(
    qi: Mapping[str, Cells], cells: Cells, least_share: float, chance: float
) -> PartialFormula | None:
    """One that holds in `least_share` of the rows, beyond luck of this `chance`."""
    names = [name for name, own in qi.items() if own.numbers is not None]
    if len(names) < 2 or cells.numbers is None or cells.codes.max() < _LEAST_VALUES:
        return None
    finest = sorted(names, key=lambda name: -int(qi[name].codes.max()))[:_MOST_TERMS]
    subsets = dict.fromkeys([*combinations(finest, 2), tuple(finest)])
    rng, found = np.random.default_rng(0), None
    rows = rng.permutation(len(cells.codes))[: _SEARCHED_ROWS + _JUDGED_ROWS]
    for terms, is_product in product(subsets, (False, True)):
        table = _as_table([*(qi[name] for name in terms), cells], rows, is_product)
        table = table[(np.abs(table) < 1e150).all(axis=1)]  # No blank, and nothing that overflows.
        if len(values := np.unique(table[:, -1])) < _LEAST_VALUES:
            continue
        deviation = np.ptp(np.quantile(table[:, -1], [0.16, 0.84])) / 2
        near = max(_NEAR * deviation, 0.55 * np.median(np.diff(values)))
        # The rows that chose a formula would flatter it, so others judge it.
        searched, judged = np.split(table, [min(len(table) // 2, _SEARCHED_ROWS)])
        slopes = _best_borne_out(searched, near, rng)
        share, is_needed = _peak(judged, slopes, near, chance / len(subsets) / 2)
        # A rule from one column alone is looked for in another way.
        if (share := share * len(table) / len(rows)) >= least_share and is_needed.sum() > 1:
            found = PartialFormula(
                terms, tuple(compress(terms, is_needed)), is_product, slopes, near
            )
            least_share = 1.2 * share  # Another must explain clearly more.
    return found


def _as_table(columns: Sequence[Cells], rows: np.ndarray | slice, is_product: bool) -> np.ndarray:
    """A column of ones, and then each one's numbers or their logarithms."""
    blank = np.full(len(columns[0].codes), np.nan)
    table = np.array([(blank if own.numbers is None else own.numbers)[rows] for own in columns]).T
    return np.column_stack([np.ones(len(table)), logarithms(table) if is_product else table])


def _best_borne_out(table: np.ndarray, near: float, rng: np.random.Generator) -> np.ndarray:
    width, scale = table.shape[1] - 1, np.ptp(table, axis=0) + 1e-300
    centre, scale[0] = np.r_[0, table[0, 1:]], 1
    design, result = np.split((table - centre) / scale, [width], axis=1)
    _, places, counts = np.unique(result[:, 0], return_inverse=True, return_counts=True)
    weights, near = np.minimum(_HEAPED * len(table) / counts[places], 1), near / scale[-1]
    handfuls = rng.integers(len(table), size=(_HANDFULS, width))
    terms = design[handfuls].transpose(0, 2, 1)
    # A handful may hold a row twice, and the added diagonal keeps it solvable.
    squares = terms @ design[handfuls] + 1e-12 * np.eye(width)
    tried = np.linalg.solve(squares, terms @ result[handfuls])[..., 0]
    slopes = tried[np.argmax((np.abs(result.T - tried @ design.T) <= near) @ weights)]
    for _ in range(3):
        rows = np.abs(result[:, 0] - design @ slopes) <= near
        slopes = np.linalg.lstsq(design[rows], result[rows, 0])[0]
    slopes *= scale[-1] / scale[:-1]
    slopes[0] += centre[-1] - centre[:-1] @ slopes
    return slopes


def _peak(
    table: np.ndarray, slopes: np.ndarray, near: float, chance: float
) -> tuple[float, np.ndarray]:
    """The share of rows that a formula gets right beyond luck, and the terms that it needs."""
    fitted, result = table[:, :-1] @ slopes, table[:, -1]
    is_right, nothing = np.abs(result - fitted) <= near, np.zeros(len(slopes) - 1, dtype=bool)
    values, counts = np.unique(result[is_right], return_counts=True)
    if len(values) < _LEAST_VALUES:
        return 0.0, nothing
    # Where many people have nothing in any of the columns, every formula gets those right.
    is_told = result != values[counts.argmax()]
    errors, at_random = (np.abs(own - fitted)[is_told] for own in (result, np.roll(result, 1)))
    a_little_off = ((errors > near) & (errors <= 3 * near)).mean() / 2
    right, luck = (errors <= near).sum(), max(a_little_off, 1 / len(errors))
    if right < max(_LEAST_PEAK * luck * len(errors), 2 * (at_random <= near).sum()):
        return 0.0, nothing
    from scipy.special import bdtrc  # Here, since most runs need not wait for scipy.

    if bdtrc(right - 1, len(errors), luck) > chance:
        return 0.0, nothing
    spreads = np.ptp(np.quantile(table[is_right & is_told, 1:-1], [0.16, 0.84], axis=0), axis=0)
    return float(right - luck * len(errors)) / len(table), np.abs(slopes[1:]) * spreads > 2 * near
