"""Whether a sum, a product or a sum of products of the quasi-identifiers gives a column."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from anonopt.privacy.dependence.cells import Cells, scaled

#: A formula must bring nine rows in ten this near, against their distance from the median.
_FORMULA_ERROR = 0.1
#: Products are tried of so many numbers at most, with this many rows for each term to be fitted.
_MOST_FACTORS, _ROWS_PER_TERM = 10, 10
_FITTED_ROWS, _LEAST_UNUSUAL_ROWS = 2_000, 20
#: A formula is tried on this many handfuls of rows, so that one has no typing error in it.
_HANDFULS = 20
#: This share of rows at a cap hides no formula.
_FEW_CAPPED = 0.05
#: A column of categories is a term if two of them hold this share of the rows.
_IN_TWO_CATEGORIES = 0.9


def by_formula(qi: Mapping[str, Cells], cells: Cells) -> tuple[str, ...]:
    """The terms of a sum that gives the column, as of a stay; or of a product, as of a BMI."""
    if cells.numbers is None:
        return ()
    numbers = {name: own.numbers for name, own in qi.items() if own.numbers is not None}
    results = [cells.numbers]
    # A cap breaks the rule in the rows that reach it. And where most stays last no night, the
    # others show the rule, and it is those that it gives away.
    values, counts = np.unique(cells.numbers[~np.isnan(cells.numbers)], return_counts=True)
    shares = counts / max(counts.sum(), 1)
    is_heaped = shares > np.clip(3 / max(len(shares), 1), _FEW_CAPPED, 0.5)
    if is_heaped.any() and counts[~is_heaped].sum() >= _LEAST_UNUSUAL_ROWS:
        results.append(np.where(np.isin(cells.numbers, values[is_heaped]), np.nan, cells.numbers))
    # Many a clinical formula has a term or a factor for sex. It is tried last, since each more
    # term needs more rows.
    flagged = {name: terms for name, own in qi.items() if (terms := _as_term(own)) is not None}
    for known in (numbers, flagged) if 0 < len(numbers) < len(flagged) else (numbers,):
        for result in results:
            plain = next(filter(None, (_fitted(*own) for own in _readings(known, result))), ())
            if found := plain or _by_products(known, result):
                return found
    return ()


def _as_term(cells: Cells) -> np.ndarray | None:
    """A column's numbers or, if nearly all rows hold one of two categories, 1 and 2 for those."""
    if cells.numbers is not None:
        return cells.numbers
    counts = np.bincount(cells.codes)
    two = np.argsort(counts)[-2:]
    if np.count_nonzero(counts) < 2 or counts[two].sum() < _IN_TWO_CATEGORIES * counts.sum():
        return None
    return np.select([cells.codes == code for code in two], [1.0, 2.0], np.nan)


def _by_products(numbers: Mapping[str, np.ndarray], result: np.ndarray) -> tuple[str, ...]:
    """The factors in a sum of products, as of a bill: nights times a rate, plus extras."""
    rows = np.flatnonzero(~np.isnan(result))[:_FITTED_ROWS]
    taken = {name: own[rows] for name, own in numbers.items()}
    known = {name: scaled(own) for name, own in taken.items() if not np.isnan(own).all()}
    if not 1 < len(known) <= _MOST_FACTORS:
        return ()
    centred = {name: own - np.nanmedian(own) for name, own in known.items()}
    factors = {repr(own): own for count in (1, 2) for own in combinations(known, count)}
    if len(rows) < _ROWS_PER_TERM * len(factors):
        return ()
    terms = {key: np.prod([centred[n] for n in own], axis=0) for key, own in factors.items()}
    used = {name for key in _fitted(terms, result[rows]) for name in factors[key]}
    return tuple(name for name in numbers if name in used)


def _readings(
    terms: Mapping[str, np.ndarray], result: np.ndarray
) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
    """The terms and results among which a sum may hold. Only rows that have a result count."""

    def among(rows: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        rows = np.flatnonzero(rows)[:_FITTED_ROWS]
        return {name: own[rows] for name, own in terms.items()}, result[rows]

    own, results = among(~np.isnan(result))
    yield own, results
    if any(np.isnan(term).any() for term in own.values()):  # A blank bonus is none.
        yield {name: np.nan_to_num(term) for name, term in own.items()}, results
    own, results = among(result > 0)
    yield {name: logarithms(term) for name, term in own.items()}, np.log(results)


def logarithms(numbers: np.ndarray) -> np.ndarray:
    return np.log(np.where(numbers > 0, numbers, np.nan))


def _fitted(terms: Mapping[str, np.ndarray], result: np.ndarray) -> tuple[str, ...]:
    """By least trimmed squares, since one date in the wrong century would capture a plain fit."""
    terms = {name: own for name, own in terms.items() if 2 * np.isnan(own).sum() < len(own)}
    table = np.column_stack([scaled(own) for own in (*terms.values(), result)])
    table = table[~np.isnan(table).any(axis=1)]
    if not terms or len(table) < 2 * len(terms) + 2:
        return ()
    table -= np.median(table, axis=0)
    design, result = np.column_stack([table[:, :-1], np.ones(len(table))]), table[:, -1]
    handfuls = np.random.default_rng(0).integers(len(table), size=(_HANDFULS, len(terms) + 3))
    starts = [np.linalg.lstsq(design[rows], result[rows])[0] for rows in (slice(None), *handfuls)]
    tried = np.abs(result - np.array(starts) @ design.T)
    errors = tried[np.quantile(tried, 0.85, axis=1).argmin()]
    for _ in range(3):
        is_used = errors <= np.quantile(errors, 0.85, method="higher")
        slopes = np.linalg.lstsq(design[is_used], result[is_used])[0]
        errors = np.abs(result - design @ slopes)
    error, spread = np.quantile([errors, np.abs(result)], 0.9, axis=1, method="higher")
    # An age in whole years is up to half a year off any sum, which is much among children.
    step = np.diff(np.unique(result)).min(initial=np.inf)
    if not (error < _FORMULA_ERROR * spread or 2 * error <= step <= spread / 2 + 1e-12):
        return ()
    parts = np.abs(slopes[:-1]) * table[is_used, :-1].std(axis=0)
    least = _FORMULA_ERROR * min(spread, parts.max())
    return tuple(name for name, part in zip(terms, parts, strict=True) if part > least)
