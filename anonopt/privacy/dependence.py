"""Which columns follow, or nearly follow, from the quasi-identifiers.

Where the quasi-identifiers are unique, every column is a function of them. So a rule counts only if
it holds between rows: those that agree in one or two of the quasi-identifiers, or in all; those
that are neighbours in one, in a part of a date, or in the time between two; or all rows, by a sum,
a product or a sum of products of the numbers and dates. A rule need hold only in the rows where its
columns are filled.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations, islice, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from anonopt.tables.coded import Coded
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
#: This share of blanks hides no rule, and no more does this share of rows at a cap.
_FEW_BLANKS, _FEW_CAPPED = 0.02, 0.05
#: So many parts of a code are searched, and so many sums of two columns, if they are this related.
_MOST_PARTS, _MOST_SUMS, _LEAST_CORRELATION = 6, 10, 0.1
_PART = re.compile(r"[^\W\d_]+|\d+")
_DERIVED_NAME = re.compile(r"(part \d of|the (blank in|sum of|difference between)) ")


class Cells(NamedTuple):
    """A column's codes, in an order that puts like values near, and its numbers if it has any.

    `in_tail` marks the cells such as `90+`, of which an acquaintance knows more than the table.
    """

    codes: np.ndarray
    numbers: np.ndarray | None = None
    is_date: bool = False
    in_tail: np.ndarray | None = None
    is_blank: np.ndarray | None = None

    @classmethod
    def of(cls, codes: np.ndarray, values: Iterable[str], schema: ColumnSchema) -> Cells:
        """From a code for each row, and a text for each code."""
        used, codes = np.unique(codes, return_inverse=True)
        texts, is_date = strings(values).take(used), schema.kind == "date"
        numbers, is_gap = schema.numbers(texts), is_missing(texts)
        # Beside a single value, as of a box that is ticked or not, the blank is the other value.
        is_blank = is_gap[codes] if is_gap.any() and (~is_gap).sum() != 1 else None
        # A reader does sums with `2 days 03:00:00` and `19900425`, whatever their kind is here.
        if numbers is None or np.isnan(numbers).all():
            numbers = durations(texts)
            if np.isnan(numbers).all() or np.isnan(numbers[~is_gap]).mean() > _MOST_STRAYS:
                return cls(np.argsort(natural_order(texts.to_pylist()))[codes], is_blank=is_blank)
        elif not is_date:
            days = compact_days(texts)
            if np.isnan(days[~np.isnan(numbers)]).mean() < _MOST_STRAYS:
                numbers, is_date = days, True
        if is_date:  # Labels are whole days, but the minutes between two moments are not.
            numbers = numbers + parts_of_days(texts)
        ranks = np.argsort(np.argsort(numbers, kind="stable"))
        in_tail = schema.sides(texts) != 0
        numbers = np.where(in_tail, np.nan, numbers)
        return cls(ranks[codes], numbers[codes], is_date, in_tail[codes], is_blank)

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
        blanks = [mask for name in subset if (mask := qi[name].is_blank) is not None]
        for rows_in_order, runs in _like_rows(columns, blanks):
            wanted = [len(subset) < len(found.get(name, [*qi, name])) for name in others]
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


class Derived(NamedTuple):
    """What a reader makes of one or two columns. It may follow a rule though they do not."""

    name: str
    columns: tuple[str, ...]
    make: Callable[..., Coded]

    def of(self, cells: Mapping[str, Coded]) -> Coded:
        return self.make(*(cells[name] for name in self.columns))


def is_derived_name(name: str) -> bool:
    return bool(_DERIVED_NAME.match(name))


def blank_in(name: str) -> Derived:
    def blanks(cells: Coded) -> Coded:
        is_blank = is_missing(cells.values).astype(np.int8)
        return Coded(is_blank[cells.codes], strings(["filled", "blank"]))

    return Derived(f"the blank in {name}", (name,), blanks)


def all_derived(names: Sequence[str], schema: Mapping[str, ColumnSchema]) -> dict[str, Derived]:
    """By name, whatever `determined_derived` may find among these columns, and their blanks."""
    found = [own for name in names for own in (blank_in(name), *_parts(name))]
    found += [_sum(pair, sign, schema) for pair in permutations(names, 2) for sign in (1, -1)]
    return {own.name: own for own in found}


def determined_derived(
    qi: Mapping[str, Cells], others: Mapping[str, Coded], schema: Mapping[str, ColumnSchema]
) -> dict[str, tuple[str, ...]]:
    """The parts of codes among `others`, and the sums of two of them, that `qi` determine."""
    amounts: dict[str, np.ndarray] = {}
    derived: dict[str, Coded] = {}
    for name, own in others.items():
        if (cells := Cells.of(*own, schema[name])).numbers is not None:
            amounts |= {} if cells.is_date else {name: cells.numbers}
            continue
        parts, filled = {}, (~is_missing(own.values))[own.codes].sum()
        for part in _parts(name):
            texts = part.of(others)
            # Most cells of a code have all of its parts.
            if (~is_missing(texts.values))[texts.codes].sum() <= filled / 2:
                break
            parts[part.name] = texts
        derived |= parts if len(parts) > 1 else {}
    for pair, sign in _related_pairs(qi, amounts):
        total = _sum(pair, sign, schema)
        derived[total.name] = total.of(others)
    number = ColumnSchema(kind="number")
    return determined_columns(qi, {name: Cells.of(*own, number) for name, own in derived.items()})


def _parts(name: str) -> list[Derived]:
    """The runs of letters and of digits in a code such as `F-02139-47`."""

    def part(place: int, cells: Coded) -> Coded:
        texts = np.where(is_missing(cells.values), "", cells.values.to_numpy(zero_copy_only=False))
        runs = (next(islice(_PART.finditer(text), place, None), None) for text in texts)
        # Without its leading zeros, a run of digits is read as a number.
        return cells.respelt(strings([(run[0].lstrip("0") or "0") if run else "" for run in runs]))

    return [
        Derived(f"part {place + 1} of {name}", (name,), partial(part, place))
        for place in range(_MOST_PARTS)
    ]


def _sum(pair: tuple[str, ...], sign: int, schema: Mapping[str, ColumnSchema]) -> Derived:
    def amounts(name: str, cells: Coded) -> np.ndarray:
        numbers = schema[name].numbers(cells.values)
        return (durations(cells.values) if numbers is None else numbers)[cells.codes]

    def total(first: Coded, second: Coded) -> Coded:
        with np.errstate(all="ignore"):
            sums = (amounts(pair[0], first) + sign * amounts(pair[1], second)).round(6) + 0.0
        values, codes = np.unique(sums, return_inverse=True)
        return Coded(codes, strings(map(str, values)))

    kind = "sum of" if sign > 0 else "difference between"
    return Derived(f"the {kind} {' and '.join(pair)}", pair, total)


def _related_pairs(
    qi: Mapping[str, Cells], amounts: Mapping[str, np.ndarray]
) -> list[tuple[tuple[str, str], int]]:
    """Two amounts with a known sum move against each other, once the quasi-identifiers' numbers
    are allowed for; with a known difference, together. Only the pairs that most do so are tried."""
    terms = [own.numbers for own in qi.values() if own.numbers is not None]
    names = [name for name, own in amounts.items() if not np.isnan(own).all()]
    if len(names) < 2:
        return []

    def tamed(own: np.ndarray) -> np.ndarray:
        own = np.clip(_scaled(own), *np.nanquantile(_scaled(own), [0.01, 0.99]))
        return np.nan_to_num(own - np.nanmean(own))

    rest = np.column_stack([tamed(amounts[name]) for name in names])
    if terms := [tamed(own) for own in terms if not np.isnan(own).all()]:
        design = np.column_stack(terms)
        rest -= design @ np.linalg.lstsq(design, rest)[0]
    rest /= np.maximum(np.linalg.norm(rest, axis=0), 1e-300)
    related = np.triu(rest.T @ rest, 1)
    best = np.unravel_index(np.argsort(-np.abs(related), axis=None)[:_MOST_SUMS], related.shape)
    return [
        ((names[one], names[other]), 1 if related[one, other] < 0 else -1)
        for one, other in zip(*best, strict=True)
        if abs(related[one, other]) > _LEAST_CORRELATION
    ]


def _taken(columns: Mapping[str, Cells], rows: np.ndarray) -> dict[str, Cells]:
    return {
        name: Cells._make(own[rows] if isinstance(own, np.ndarray) else own for own in cells)
        for name, cells in columns.items()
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


def _like_rows(
    columns: list[np.ndarray], blanks: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows in order, with a number for each run in which neighbours are alike.

    They are if equal in these columns and, for one column, all along. A blank in those columns may
    be a value like any other, or it may stand for any value, so both are tried.
    """
    keys = columns[0] if len(columns) == 1 else number_rows(columns, len(columns[0]))
    # numpy sorts narrow integers by counting, which is several times as fast.
    orders = [np.argsort(keys.astype(np.min_scalar_type(-int(keys.max()) - 1)), kind="stable")]
    if blanks and (is_blank := np.any(blanks, axis=0)).mean() > _FEW_BLANKS:
        orders.append(orders[0][~is_blank[orders[0]]])
    for order in orders:
        if len(order) >= max(_LEAST_PAIRED_SHARE * len(keys), 2):
            yield order, keys[order]
            if len(columns) == 1:
                yield order, np.zeros(len(order), dtype=bool)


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

    def __init__(self, columns: Mapping[str, Cells], rng: np.random.Generator) -> None:
        views = []
        for place, (codes, numbers, _, _, is_blank) in enumerate(columns.values()):
            blanks = 0.0 if is_blank is None else np.where(is_blank, np.nan, 0)
            views.append((place, codes + blanks, 0.0))
            if numbers is not None and len(known := _scaled(numbers)[~np.isnan(numbers)]) > 1:
                near = _NEAR * np.abs(np.diff(known)).mean()
                views.append((place, np.nan_to_num(_scaled(numbers), nan=9.0) + blanks, near))
        self.columns, self.rng = list(columns.items()), rng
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


def _scaled(numbers: np.ndarray) -> np.ndarray:
    """From -1 to 1, so that no difference or square overflows."""
    return numbers / max(np.nanmax(np.abs(numbers), initial=0), 1e-300)


def _by_formula(qi: Mapping[str, Cells], cells: Cells) -> tuple[str, ...]:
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
    for result in results:
        plain = next(filter(None, (_fitted(*own) for own in _readings(numbers, result))), ())
        if found := plain or _by_products(numbers, result):
            return found
    return ()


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

    own, results = among(~np.isnan(result))
    yield own, results
    if any(np.isnan(term).any() for term in own.values()):  # A blank bonus is none.
        yield {name: np.nan_to_num(term) for name, term in own.items()}, results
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
