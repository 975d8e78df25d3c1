"""Which columns follow, or nearly follow, from the quasi-identifiers.

Where the quasi-identifiers are unique, every column is a function of them. So a rule counts only if
it holds between rows: those that agree in one or two of the quasi-identifiers, or in all; those
that are neighbours in the finest of those, in a part of a date, or in the time between two; or all
rows, by a sum, a product or a sum of products of the numbers and dates. A rule need hold only in
the rows where its columns are filled.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations

import numpy as np

from anonopt.privacy.dependence.cells import DAY, Cells, scaled
from anonopt.privacy.dependence.formulas import by_formula
from anonopt.tables.distinct import number_rows

#: Pairs of like rows may disagree this often, against pairs at random: about one row in ten is off.
_MOST_DISAGREEMENT = 0.2
#: Two numbers agree if they are this near, against the mean distance between two of the column's.
_NEAR = 0.2
#: The chance that a table with no such column is said to have one.
_FALSE_ALARM = 0.05
_LEAST_PAIRED_SHARE = 0.25
_MOST_PAIRED_COLUMNS, _SCREENED_PAIRS = 24, 200
#: Rules are sought outside a column's tails, unless those hold this share of the rows.
_MOST_IN_TAILS = 0.8
#: This share of blanks hides no rule.
_FEW_BLANKS = 0.02
#: A value is also read as a blank if it has this many times the rows of any other.
_HEAPED = 2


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
        found |= {name: own for name, cells in others.items() if (own := by_formula(terms, cells))}
    keys = [(subset, [qi[name].codes for name in subset]) for subset in _subsets(qi)]
    keys += [((name,), [part]) for name, cells in qi.items() for part in cells.calendar()]
    keys += _spans(qi)
    read = [(name, own) for name, cells in others.items() for own in _readings(cells)]
    views, chance = _Views(read, rng), _FALSE_ALARM / (len(keys) * len(read))
    for subset, columns in keys:
        blanks = [mask for name in subset if (mask := qi[name].is_blank) is not None]
        for rows_in_order, runs in _like_rows(columns, blanks):
            wanted = [len(subset) < len(found.get(name, [*qi, name])) for name, _ in read]
            found |= dict.fromkeys(views.agreeing(rows_in_order, runs, wanted, chance), subset)
    return {name: found[name] for name in others if name in found}


def shown_name(qi: str, columns: Iterable[str] = ()) -> str:
    return f"the {qi} shown by {' and '.join(columns)}"


def shown_columns(
    qi: Mapping[str, Cells], others: Mapping[str, Cells], counted: Collection[str] = ()
) -> dict[str, str]:
    """The quasi-identifiers that `others` determine, each under its `shown_name`.

    Nobody can work out a clinic from its county, and yet the clinic undoes the county's label.
    Those that are `counted` already add nothing alone, but may with another: a grade's rate of
    pay, times the hours, shows the pay.
    """
    rest = {name: own for name, own in others.items() if name not in counted}
    found = determined_columns(rest, qi)
    if rest and len(rest) < len(others):
        together = determined_columns(others, {n: own for n, own in qi.items() if n not in found})
        found |= {name: own for name, own in together.items() if rest.keys() & own}
    return {shown_name(name, own): name for name, own in found.items()}


def _taken(columns: Mapping[str, Cells], rows: np.ndarray) -> dict[str, Cells]:
    return {
        name: Cells._make(own[rows] if isinstance(own, np.ndarray) else own for own in cells)
        for name, cells in columns.items()
    }


def _readings(cells: Cells) -> Iterator[Cells]:
    """A value that is far commoner than any other may stand for a blank, as `Not stated` does."""
    yield cells
    is_blank = np.zeros(len(cells.codes), dtype=bool) if cells.is_blank is None else cells.is_blank
    counts = np.bincount(cells.codes[~is_blank])
    if np.count_nonzero(counts) > 2 and counts.max() > _FEW_BLANKS * len(is_blank):
        second, first = np.sort(counts)[-2:]
        if first > _HEAPED * second:
            yield cells._replace(is_blank=is_blank | (cells.codes == counts.argmax()))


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
    """The time between two dates or clock times, as codes in order, for a tariff of any kind."""
    days = {n: own.numbers // 1 for n, own in qi.items() if own.is_date and own.numbers is not None}
    # Day 0 was a Thursday.
    working = {n: (own + 3) // 7 * 5 + np.minimum((own + 3) % 7, 5) for n, own in days.items()}
    for first, second in combinations(list(days)[:_MOST_PAIRED_COLUMNS], 2):
        for count in (days, working):
            yield (first, second), [np.unique(count[second] - count[first], return_inverse=True)[1]]
    times = {n: own.numbers for n, own in qi.items() if own.is_time and own.numbers is not None}
    for first, second in combinations(list(times)[:_MOST_PAIRED_COLUMNS], 2):
        span = (times[second] - times[first]) % DAY  # A wait may run past midnight.
        yield (first, second), [np.unique(span, return_inverse=True)[1]]


def _like_rows(
    columns: list[np.ndarray], blanks: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows in order, with a number for each run in which neighbours are alike.

    They are if equal in these columns, or else in all but the finest, along which they then lie in
    order. A blank in those columns may be a value like any other, or it may stand for any value, so
    both are tried.
    """
    *rest, finest = sorted(columns, key=np.max)
    groups = number_rows(rest, len(finest)) if rest else np.zeros(len(finest), dtype=int)
    keys = groups.astype(np.int64) * (int(finest.max()) + 1) + finest
    # numpy sorts narrow integers by counting, which is several times as fast.
    orders = [np.lexsort([own.astype(np.min_scalar_type(own.max())) for own in (finest, groups)])]
    if blanks and (is_blank := np.any(blanks, axis=0)).mean() > _FEW_BLANKS:
        orders.append(orders[0][~is_blank[orders[0]]])
    for order in orders:
        if len(order) >= max(_LEAST_PAIRED_SHARE * len(keys), 2):
            yield order, keys[order]
            yield order, groups[order]


def _pairs(rows: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours within each run, or none if too few rows have one."""
    places = np.flatnonzero(runs[1:] == runs[:-1])
    if len(places) < _LEAST_PAIRED_SHARE * len(rows):
        places = places[:0]
    return rows[places], rows[places + 1]


class _Views:
    """Each column as codes, which agree if they are equal, and as numbers, which agree if near.

    A blank is NaN, and is compared with nothing.
    """

    def __init__(self, columns: list[tuple[str, Cells]], rng: np.random.Generator) -> None:
        views = []
        for place, (_, (codes, numbers, _, _, is_blank, *_)) in enumerate(columns):
            blanks = 0.0 if is_blank is None else np.where(is_blank, np.nan, 0)
            views.append((place, codes + blanks, 0.0))
            if numbers is not None and len(known := scaled(numbers)[~np.isnan(numbers)]) > 1:
                near = _NEAR * np.abs(np.diff(known)).mean()
                views.append((place, np.nan_to_num(scaled(numbers), nan=9.0) + blanks, near))
        self.columns, self.rng = columns, rng
        self.places, self.cells, self.near = (np.array(own) for own in zip(*views, strict=True))
        self.by_row = self.cells.T.copy()

    def agreeing(
        self, rows: np.ndarray, runs: np.ndarray, wanted: list[bool], chance: float
    ) -> Iterator[str]:
        """The `wanted` columns in which like rows agree, far more than any two of those rows."""
        pairs = _pairs(rows, runs)
        if not len(pairs[0]):
            return
        is_hopeful = np.array(wanted)[self.places] & self._screened(*pairs)
        for place in np.unique(self.places[is_hopeful]):
            name, cells = self.columns[place]
            one, other = pairs
            if cells.is_blank is not None:
                filled = np.flatnonzero(~cells.is_blank[rows])
                one, other = _pairs(rows[filled], runs[filled])
            views = np.flatnonzero(is_hopeful & (self.places == place)).tolist()
            if len(one) and any(self._agree(view, one, other, chance) for view in views):
                yield name

    def _screened(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Which views a few of the pairs do not rule out."""
        few = self.rng.choice(len(one), min(len(one), _SCREENED_PAIRS), replace=False)
        first, second = self.by_row[one[few]], self.by_row[other[few]]
        gaps = np.abs(first - np.array([second, np.roll(second, 1, axis=0)]))
        unlike, expected = (gaps > self.near).sum(axis=1)
        pairs, strangers = (~np.isnan(gaps)).sum(axis=1)
        return unlike * strangers <= expected * pairs / 2 + 3 * strangers

    def _agree(self, view: int, one: np.ndarray, other: np.ndarray, chance: float) -> bool:
        first, second, near = self.cells[view][one], self.cells[view][other], self.near[view]
        unlike = np.count_nonzero(np.abs(first - second) > near)
        if unlike > _MOST_DISAGREEMENT * len(one):
            return False
        strangers = np.tile(second, (1 + 10 * _SCREENED_PAIRS // len(one), 1))
        expected = (np.abs(first - self.rng.permuted(strangers, axis=1)) > near).mean()
        if unlike > _MOST_DISAGREEMENT * expected * len(one):
            return False
        from scipy.special import bdtr  # Here, since most runs need not wait for scipy.

        return bool(bdtr(unlike, len(one), expected) <= chance)
