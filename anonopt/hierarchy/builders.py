"""Build a hierarchy from a column's values: by its type, or as a job names it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from anonopt.errors import InputError
from anonopt.hierarchy import affinity, categories, numeric
from anonopt.hierarchy.labels import ROOT
from anonopt.hierarchy.specs import Spec, parse_spec
from anonopt.hierarchy.tree import Hierarchy
from anonopt.tables import encode, is_missing, parse_dates, parse_numbers
from anonopt.tables.columns import a_few
from anonopt.tables.values import NUMBER, matches

#: ZIP and postal codes, ICD and ATC codes: a digit comes early, and letters are capitals.
CODE = r"[A-Z]{0,3}[0-9][0-9A-Z]*(?:[-. ][0-9A-Z]+)?"


def build_hierarchy(
    column: str,
    values: Iterable[str],
    builder: str | None = None,
    *,
    date_format: str | None = None,
    weight: np.ndarray | None = None,
    k: int = 1,
    neighbours: affinity.Neighbours | None = None,
) -> Hierarchy:
    """A tree over a column's cells, each of one row or of `weight` rows.

    No label names a value that fewer than `k` rows hold. Missing markers sit under the root. With
    `neighbours`, categories are grouped for local recoding.
    """
    spec = parse_spec(builder or "auto")
    codes, distinct = encode(values)
    gaps = is_missing(distinct) | matches(distinct, r"\*")
    present = [value for value, gap in zip(distinct, gaps, strict=True) if not gap]
    counts = np.bincount(codes, weight, minlength=len(distinct)).astype(np.int64)[~gaps]
    if spec.kind == "auto" and present:
        spec = Spec(default_builder(column, present, counts, date_format))
    if not present:
        levels = []
    elif neighbours and spec.kind == "groups" and len(distinct) <= affinity.MOST_VALUES:
        pairs = neighbours.pairs(column, len(distinct))[np.ix_(~gaps, ~gaps)]
        levels = affinity.linked_groups(present, pairs, counts < k)
    else:
        levels = _levels(column, present, counts, spec, date_format, k)
    chains = list(zip(present, *levels, [ROOT] * len(present), strict=True))
    chains += [(distinct[gap],) * (len(levels) + 1) + (ROOT,) for gap in np.flatnonzero(gaps)]
    is_declared = spec.kind == "bands" and spec != Spec("bands")
    return Hierarchy(column, tuple(chains), origin="declared" if is_declared else "built")


def default_builder(
    column: str, present: list[str], counts: np.ndarray, date_format: str | None = None
) -> str:
    """The builder that suits a column's distinct values, none of them missing."""
    if parse_dates(present, column=column, date_format=date_format) is not None:
        return "dates"
    numbers = parse_numbers(present)
    if numbers is not None:
        return "quantiles" if numeric.is_skewed(numbers, counts) else "bands"
    return "prefix" if are_codes(present) else "groups"


def are_codes(present: list[str]) -> bool:
    return bool(matches(present, CODE).mean() >= 0.95 and matches(present, ".{3,}").mean() > 0.5)


def _levels(
    column: str, present: list[str], counts: np.ndarray, spec: Spec, date_format: str | None, k: int
) -> list[list[str]]:
    if spec.kind == "dates":
        return _without_repeats(present, _date_levels(column, present, date_format))
    if spec.kind in ("bands", "quantiles"):
        _check_numbers(column, present, spec.kind)
        build = numeric.bands if spec.kind == "bands" else numeric.quantiles
        levels = build(present, counts, spec, k)
    elif spec.kind == "prefix":
        levels = categories.prefixes(present, spec)
    else:
        levels = categories.groups(present, counts, spec, k)
    if spec.sizes and spec.kind != "rare":
        return levels
    coded = spec.top is not None or spec.bottom is not None
    return _without_repeats(present, levels) or levels[: int(coded)]


def _check_numbers(column: str, present: list[str], kind: str) -> None:
    # Asked for by name, bands also take numbers with leading zeros, such as months.
    numbers = matches(present, f"{NUMBER}|[0-9]+")
    if not numbers.all():
        others = (value for value, fits in zip(present, numbers, strict=True) if not fits)
        raise InputError(
            f"The builder {kind!r} needs numbers, but the column {column!r} holds "
            f"{a_few(others)}. Correct or empty those cells, or use 'groups'."
        )


def _date_levels(column: str, present: list[str], date_format: str | None) -> list[list[str]]:
    days = parse_dates(present, column=column, date_format=date_format)
    if days is None:
        raise InputError(
            f"The builder 'dates' cannot read the column {column!r}, which holds "
            f"{a_few(present, 3)}. Give --date-format, such as %d.%m.%Y."
        )
    distinct, places = np.unique(days, return_inverse=True)
    labels = [periods_of(day) for day in np.datetime_as_string(distinct).tolist()]
    return [[level[place] for place in places.tolist()] for level in zip(*labels, strict=True)]


def periods_of(day: str) -> list[str]:
    """The day itself, which drops a time, then its month, quarter, year and spans of years."""
    year, month = int(day[:4]), int(day[5:7])
    spans = [f"{year - year % n}-{year - year % n + n - 1}" for n in (5, 10, 20, 40)]
    return [day, day[:7], f"{day[:4]}-Q{(month + 2) // 3}", day[:4], *spans]


def _without_repeats(leaves: list[str], levels: list[list[str]]) -> list[list[str]]:
    """A level that joins nothing would only make the search longer."""
    kept, groups = [], len(leaves)
    for level in levels:
        if len(set(level)) < groups:
            kept.append(level)
            groups = len(set(level))
    return kept
