"""Which columns follow, or nearly follow, from the quasi-identifiers.

Where the quasi-identifiers are unique, every column is a function of them. So a rule counts only if
it holds between rows: those that agree in one or two of the quasi-identifiers, or in all; those
that are neighbours in one, in a part of a date, or in the time between two; or all rows, by a sum,
a product or a sum of products of the numbers and dates.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from anonopt.tables.distinct import number_rows
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.schema.moments import compact_days, durations, parts_of_days
from anonopt.tables.values import is_missing, natural_order, strings

#: A rule is looked for in this many rows.
SAMPLED_ROWS = 20_000
#: Pairs of like rows may disagree this often, against pairs at random: about one row in ten is off.
_MOST_DISAGREEMENT = 0.2
#: Two numbers agree if they are this near, against the mean distance between two of the column's.
_NEAR = 0.2
#: A formula must bring nine rows in ten this near, against their distance from the median.
_FORMULA_ERROR = 0.1
#: The chance that a table with no such column is said to have one.
_FALSE_ALARM = 0.05
_LEAST_PAIRED_SHARE = 0.25
_MOST_PAIRED_COLUMNS = 24
#: Products are tried of so many numbers at most, with this many rows for each term to be fitted.
_MOST_FACTORS, _ROWS_PER_TERM = 10, 10
_SCREENED_PAIRS, _FITTED_ROWS = 200, 2_000
#: A formula is tried on this many handfuls of rows, so that one has no typing error in it.
_HANDFULS = 20
_LEAST_UNUSUAL_ROWS = 20
#: Rules are sought outside a column's tails, unless those hold this share of the rows.
_MOST_IN_TAILS = 0.8
#: A column holds durations or compact dates unless this share of its values are something else.
_MOST_STRAYS = 0.1
#: This share of blanks hides no rule.
_FEW_BLANKS = 0.02


class Cells(NamedTuple):
    """A column's codes, in an order that puts like values near, and its numbers if it has any.

    `in_tail` marks the cells such as `90+`, of which an acquaintance knows more than the table.
    """

    codes: np.ndarray
    numbers: np.ndarray | None = None
    is_date: bool = False
    in_tail: np.ndarray | None = None

    @classmethod
    def of(cls, codes: np.ndarray, values: Iterable[str], schema: ColumnSchema) -> Cells:
        """From a code for each row, and a text for each code."""
        used, codes = np.unique(codes, return_inverse=True)
        texts, is_date = strings(values).take(used), schema.kind == "date"
        numbers = schema.numbers(texts)
        # A reader does sums with `2 days 03:00:00` and `19900425`, whatever their kind is here.
        if numbers is None or np.isnan(numbers).all():
            numbers = durations(texts)
            if (
                np.isnan(numbers).all()
                or np.isnan(numbers[~is_missing(texts)]).mean() > _MOST_STRAYS
            ):
                return cls(np.argsort(natural_order(texts.to_pylist()))[codes])
        elif not is_date:
            days = compact_days(texts)
            if np.isnan(days[~np.isnan(numbers)]).mean() < _MOST_STRAYS:
                numbers, is_date = days, True
        if is_date:  # Labels are whole days, but the minutes between two moments are not.
            numbers = numbers + parts_of_days(texts)
        ranks = np.argsort(np.argsort(numbers, kind="stable"))
        in_tail = schema.sides(texts) != 0
        return cls(ranks[codes], np.where(in_tail, np.nan, numbers)[codes], is_date, in_tail[codes])

    def calendar(self) -> list[np.ndarray]:
        """A date's day in its year, its month and its week, as for a birthday or a weekend."""
        if not self.is_date or self.numbers is None:
            return []
        days = pd.DatetimeIndex(
            (np.nan_to_num(self.numbers) // 1).astype(int).astype("datetime64[D]")
        )
        parts = days.month * 32 + days.day, days.day, days.day_of_week
        return [np.where(np.isnan(self.numbers), 0, part + 1) for part in parts]


def sampled_positions(rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, SAMPLED_ROWS), replace=False))


def one_row_each(people: np.ndarray, is_nobody: np.ndarray) -> np.ndarray:
    """The first row of each person, and the rows with no id. Both arrays have an entry per row."""
    return np.union1d(np.unique(people, return_index=True)[1], np.flatnonzero(is_nobody))


def determined_columns(
    qi: Mapping[str, Cells], others: Mapping[str, Cells]
) -> dict[str, tuple[str, ...]]:
    """Those of `others` that the quasi-identifiers determine, each with the ones that it needs.

    Give one row for each person: a person's own rows agree in much that no rule explains.
    """
    if not qi or not others:
        return {}
    rng, rows = np.random.default_rng(0), len(next(iter(qi.values())).codes)
    # A file may be sorted by the very column that is in question.
    order = rng.permutation(rows)
    for cells in qi.values():
        if cells.in_tail is not None and cells.in_tail[order].mean() < _MOST_IN_TAILS:
            order = order[~cells.in_tail[order]]
    qi, others = (_taken(columns, order) for columns in (qi, others))
    found: dict[str, tuple[str, ...]] = {}
    for terms in _with_and_without_times(qi):
        found |= {name: own for name, cells in others.items() if (own := _by_formula(terms, cells))}
    keys = [(subset, [qi[name].codes for name in subset]) for subset in _subsets(qi)]
    keys += [((name,), [part]) for name, cells in qi.items() for part in cells.calendar()]
    keys += _spans(qi)
    views, chance = _Views(others, rng), _FALSE_ALARM / (len(keys) * len(others))
    for subset, columns in keys:
        for one, other in _like_pairs(columns):
            for name in views.agreeing(one, other, chance):
                if len(subset) < len(found.get(name, [*qi, name])):
                    found[name] = subset
    return {name: found[name] for name in others if name in found}


def shown_name(qi: str, columns: Iterable[str] = ()) -> str:
    return f"the {qi} shown by {' and '.join(columns)}"


def shown_columns(
    qi: Mapping[str, Cells], others: Mapping[str, Cells], is_blank: Mapping[str, np.ndarray]
) -> dict[str, str]:
    """The quasi-identifiers that `others` determine, each under its `shown_name`.

    Nobody can work out a clinic from its county, and yet the clinic undoes the county's label.
    `is_blank` has a mask for each column of both kinds.
    """
    found = {}
    for name, sources in determined_columns(others, qi).items():
        # Two answers that are blank together do not tell each other's values.
        known = np.flatnonzero(~is_blank[name])
        if not is_blank[name].any() or (
            len(known)
            and determined_columns(_taken(others, known), _taken({name: qi[name]}, known))
        ):
            found[shown_name(name, sources)] = name
    # Blanks on either side break a rule that holds in all the other rows.
    for name in [name for name in qi if name not in found.values()]:
        for other in others:
            known = np.flatnonzero(~(is_blank[name] | is_blank[other]))
            if _LEAST_PAIRED_SHARE <= len(known) / len(is_blank[name]) < 1 - _FEW_BLANKS and (
                determined_columns(
                    _taken({other: others[other]}, known), _taken({name: qi[name]}, known)
                )
            ):
                found[shown_name(name, [other])] = name
                break
    return found


def _taken(columns: Mapping[str, Cells], rows: np.ndarray) -> dict[str, Cells]:
    return {
        name: Cells(codes[rows], None if numbers is None else numbers[rows], is_date)
        for name, (codes, numbers, is_date, _) in columns.items()
    }


def _with_and_without_times(qi: Mapping[str, Cells]) -> Iterator[Mapping[str, Cells]]:
    """A stay may be counted by the clock or by the calendar."""
    yield qi
    days = {
        name: own._replace(numbers=np.floor(own.numbers))
        for name, own in qi.items()
        if own.is_date and own.numbers is not None and (own.numbers % 1 > 0).any()
    }
    if days:
        yield {**qi, **days}


def _subsets(qi: Mapping[str, Cells]) -> list[tuple[str, ...]]:
    widest = sorted(qi, key=lambda name: -int(qi[name].codes.max()))[:_MOST_PAIRED_COLUMNS]
    pairs = combinations([name for name in qi if name in widest], 2)
    return list(dict.fromkeys([*combinations(qi, 1), *pairs, tuple(qi)]))


def _spans(qi: Mapping[str, Cells]) -> Iterator[tuple[tuple[str, ...], list[np.ndarray]]]:
    """The days between two dates, as codes in order. A tariff may follow from them by any rule."""
    days = {n: own.numbers // 1 for n, own in qi.items() if own.is_date and own.numbers is not None}
    for first, second in combinations(list(days)[:_MOST_PAIRED_COLUMNS], 2):
        yield (first, second), [np.unique(days[second] - days[first], return_inverse=True)[1]]


def _like_pairs(columns: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows that are equal in these columns, if enough are; and for one column, its neighbours."""
    keys = columns[0] if len(columns) == 1 else number_rows(columns, len(columns[0]))
    # numpy sorts narrow integers by counting, which is several times as fast.
    order = np.argsort(keys.astype(np.min_scalar_type(-int(keys.max()) - 1)), kind="stable")
    is_equal = np.diff(keys[order]) == 0
    if is_equal.sum() >= _LEAST_PAIRED_SHARE * len(keys):
        yield order[:-1][is_equal], order[1:][is_equal]
    if len(columns) == 1 and len(keys) > 1:
        yield order[:-1], order[1:]


class _Views:
    """Each column as codes, which agree if they are equal, and as numbers, which agree if near."""

    def __init__(self, columns: Mapping[str, Cells], rng: np.random.Generator) -> None:
        views = [(name, cells.codes.astype(float), 0.0) for name, cells in columns.items()]
        for name, (_, numbers, *_) in columns.items():
            if numbers is not None and len(known := _scaled(numbers)[~np.isnan(numbers)]) > 1:
                near = _NEAR * np.abs(np.diff(known)).mean()
                views.append((name, np.nan_to_num(_scaled(numbers), nan=9.0), near))
        self.names, self.rng = [view[0] for view in views], rng
        self.cells = np.array([view[1] for view in views])
        self.near = np.array([view[2] for view in views])

    def agreeing(self, one: np.ndarray, other: np.ndarray, chance: float) -> Iterator[str]:
        """The columns in which these pairs of rows agree, far more than any two of those rows."""
        few, every = self.rng.permutation(len(one))[:_SCREENED_PAIRS], np.arange(len(self.names))
        unlike = self._unlike(every, one[few], other[few])
        hopeful = every[unlike <= self._unlike(every, one[few], np.roll(other[few], 1)) / 2 + 3]
        rounds = 1 + 10 * _SCREENED_PAIRS // len(one)
        strangers = np.concatenate([self.rng.permutation(other) for _ in range(rounds)])
        for view in hopeful:
            unlike = self._unlike(view[None], one, other)[0]
            expected = self._unlike(view[None], np.tile(one, rounds), strangers)[0] / rounds
            if unlike <= _MOST_DISAGREEMENT * expected:
                from scipy.special import bdtr  # Here, since most runs need not wait for scipy.

                if bdtr(unlike, len(one), expected / len(one)) <= chance:
                    yield self.names[view]

    def _unlike(self, views: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        gaps = np.abs(self.cells[np.ix_(views, one)] - self.cells[np.ix_(views, other)])
        return (gaps > self.near[views, None]).sum(axis=1)


def _scaled(numbers: np.ndarray) -> np.ndarray:
    """From -1 to 1, so that no difference or square overflows."""
    return numbers / max(np.nanmax(np.abs(numbers), initial=0), 1e-300)


def _by_formula(qi: Mapping[str, Cells], cells: Cells) -> tuple[str, ...]:
    """The terms of a sum that gives the column, as of a stay; or of a product, as of a BMI."""
    if cells.numbers is None:
        return ()
    numbers = {name: own.numbers for name, own in qi.items() if own.numbers is not None}
    plain = next(filter(None, (_fitted(*own) for own in _readings(numbers, cells.numbers))), ())
    return plain or _by_products(numbers, cells.numbers)


def _by_products(numbers: Mapping[str, np.ndarray], result: np.ndarray) -> tuple[str, ...]:
    """The factors in a sum of products, as of a bill: nights times a rate, plus extras."""
    rows = np.flatnonzero(~np.isnan(result))[:_FITTED_ROWS]
    taken = {name: own[rows] for name, own in numbers.items()}
    known = {name: _scaled(own) for name, own in taken.items() if not np.isnan(own).all()}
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

    is_known = ~np.isnan(result)
    own, results = among(is_known)
    yield own, results
    if any(np.isnan(term).any() for term in own.values()):  # A blank bonus is none.
        yield {name: np.nan_to_num(term) for name, term in own.items()}, results
    # Where most stays last no night, the others show the rule, and it is those that it gives away.
    is_unusual = is_known & (result != np.median(results)) if len(results) else is_known
    if _LEAST_UNUSUAL_ROWS <= is_unusual.sum() < is_known.sum() / 2:
        yield among(is_unusual)
    own, results = among(result > 0)
    yield {name: _logarithms(term) for name, term in own.items()}, np.log(results)


def _logarithms(numbers: np.ndarray) -> np.ndarray:
    return np.log(np.where(numbers > 0, numbers, np.nan))


def _fitted(terms: Mapping[str, np.ndarray], result: np.ndarray) -> tuple[str, ...]:
    """By least trimmed squares, since one date in the wrong century would capture a plain fit."""
    terms = {name: own for name, own in terms.items() if 2 * np.isnan(own).sum() < len(own)}
    table = np.column_stack([_scaled(own) for own in (*terms.values(), result)])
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
