"""Each published column before and after, counted from the rows whatever the operator was."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from markupsafe import Markup

from anonopt.release.release import SHOWN_COLUMNS, SHOWN_ROWS, Release
from anonopt.report import charts
from anonopt.report.charts import Numbers
from anonopt.tables import encode, parse_numbers
from anonopt.tables.frames import column_text

MOST_CHARTS = 12
MOST_BARS = 8
MOST_MEMBERS = 6
MOST_BINS = 80
MOST_BORDERS = 40


@dataclass(frozen=True)
class Bar:
    """`length` is from -1 to 1; `note` says what a label stands for."""

    text: str
    amount: str
    length: float
    note: str = ""
    is_rest: bool = False


@dataclass
class Distribution:
    name: str
    before: list[Bar] = field(default_factory=list)
    after: list[Bar] = field(default_factory=list)
    chart: Markup | None = None
    unchanged: bool = False


@dataclass(frozen=True)
class _Coded:
    codes: np.ndarray
    values: list[str]

    @classmethod
    def of(cls, cells: pd.Series) -> _Coded:
        return cls(*encode(column_text(cells)))

    def numbers(self) -> Numbers | None:
        """Each row's number, where there are too many different ones for a list of bars."""
        numbers = parse_numbers(self.values) if len(self.values) > MOST_BARS else None
        if numbers is None or not 0 < np.nanmax(numbers) / 2 - np.nanmin(numbers) / 2 < 1e150:
            return None
        return numbers[self.codes]


def distributions(
    release: Release, original: pd.DataFrame | None
) -> tuple[list[Distribution], int | None]:
    """The first columns' distributions, and the size of the sample if one was taken."""
    table = release.table
    if table is None or table.empty:
        return [], None
    if original is not None and not table.index.isin(original.index).all():
        original = None
    whole, sampled = table if original is None else original, None
    if len(whole) > SHOWN_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(len(whole), SHOWN_ROWS, replace=False))
        table, sampled = table[table.index.isin(whole.index[rows])], SHOWN_ROWS
        original = None if original is None else original.iloc[rows]
    kept = None if original is None else original.index.get_indexer(table.index)
    found: list[Distribution] = []
    for name in in_shown_order(table, release.columns)[:SHOWN_COLUMNS]:
        before = _Coded.of(original[name]) if original is not None and name in original else None
        may_chart = sum(column.chart is not None for column in found) < MOST_CHARTS
        found.append(_compare(str(name), before, _Coded.of(table[name]), kept, may_chart))
    return found, sampled


def in_shown_order(table: pd.DataFrame, treatments: Mapping[str, str]) -> list[str]:
    """The page is shown to others, so it does not list the identifiers behind pseudonyms."""
    names = [name for name in table if not treatments.get(name, "").startswith("pseudonym")]
    names.sort(key=lambda name: treatments.get(name, "").startswith("kept"))
    return names if len(table) else []


def _compare(
    name: str, before: _Coded | None, after: _Coded, kept: np.ndarray | None, may_chart: bool
) -> Distribution:
    found = Distribution(name)
    new = after.numbers() if may_chart else None
    if before is None or kept is None:
        if new is None:
            found.after = _bars(after)
        else:
            edges = _edges(new)
            found.chart = charts.histogram(edges, None, _counts(new, edges))
        return found
    behind = before.codes[kept]
    same = pd.Index(before.values).get_indexer(after.values)[after.codes] == behind
    found.unchanged = bool(same.all())
    old = before.numbers() if may_chart else None
    if old is None:
        found.before = _bars(before)
    else:
        edges = _edges(old if new is None else np.concatenate([old, new]))
        spread, borders = (
            _spread(after.codes, old[kept], edges) if new is None else (_counts(new, edges), [])
        )
        found.chart = charts.histogram(edges, _counts(old, edges), spread, borders)
    if old is None or new is None:
        found.after = _bars(after, _Coded(behind, before.values))
    return found


def _bars(column: _Coded, behind: _Coded | None = None) -> list[Bar]:
    """The commonest values. Values that one row alone holds may be names, and are only counted."""
    counts = np.bincount(column.codes)
    order = np.argsort(-counts, kind="stable")
    if len(order) > MOST_BARS + 1:
        order = order[:MOST_BARS][counts[order[:MOST_BARS]] > 1]
    if all(column.values[code].startswith("[") for code in order):
        order = np.sort(order)  # Intervals read best in their own order.
    bars = []
    for code in order:
        text, share = column.values[code], counts[code] / len(column.codes)
        note = _members(text, behind, column.codes == code) if behind else ""
        bars.append(Bar(text, f"{share:.1%}", share, note))
    if rest := len(counts) - len(order):
        share = 1 - counts[order].sum() / len(column.codes)
        text = f"{rest:,} {'other' if bars else 'different'} values"
        bars.append(Bar(text, f"{share:.1%}", share, is_rest=True))
    return bars


def _members(label: str, behind: _Coded, rows: np.ndarray) -> str:
    """What a label stands for, unless it says so itself."""
    values = [behind.values[code] for code in np.unique(behind.codes[rows])]
    if values == [label] or label[:1] in ("[", "{"):
        return ""
    if len(values) > MOST_MEMBERS:
        return f"{len(values):,} values, such as {', '.join(values[:3])}"
    return ", ".join(value or "(blank)" for value in values)


def _edges(numbers: Numbers) -> Numbers:
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if (np.nan_to_num(numbers) % 1 == 0).all() and max(-low, high) < 1e15:
        # Bins of unequal numbers of whole values would show as stripes.
        width = np.ceil((high - low + 1) / MOST_BINS)
        return low - 0.5 + width * np.arange((high - low) // width + 2)
    return np.unique(np.linspace(low, high, MOST_BINS // 2 + 1))


def _counts(numbers: Numbers, edges: Numbers) -> Numbers:
    return np.histogram(numbers[~np.isnan(numbers)], edges)[0].astype(float)


def _spread(labels: np.ndarray, numbers: Numbers, edges: Numbers) -> tuple[Numbers, list[float]]:
    """Each label's rows spread evenly over its values' bins, and the borders between labels."""
    spans = pd.Series(numbers).groupby(labels).agg(["min", "max", "count"]).dropna()
    low, high, rows = spans.sort_values("min").to_numpy(dtype=float).T
    first, last = (np.searchsorted(edges[1:-1], ends, side="right") for ends in (low, high))
    steps = np.zeros(len(edges))
    np.add.at(steps, first, rows / (last - first + 1))
    np.add.at(steps, last + 1, -rows / (last - first + 1))
    is_cut = len(low) <= MOST_BORDERS and (high[:-1] < low[1:]).all()
    return np.cumsum(steps)[:-1], ((high[:-1] + low[1:]) / 2).tolist() if is_cut else []
