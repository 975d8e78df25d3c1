"""Build a hierarchy from a column's values: by its type, or as a job names it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

import numpy as np

from anonopt.errors import InputError
from anonopt.hierarchy import affinity, categories, numeric
from anonopt.hierarchy.labels import ROOT, interval_label, span_label
from anonopt.hierarchy.specs import Spec, parse_spec
from anonopt.hierarchy.tree import Hierarchy
from anonopt.tables import encode
from anonopt.tables.columns import a_few
from anonopt.tables.schema import UNKNOWN, ColumnSchema, guess_column

#: The widths of the levels of a time of day, in minutes.
_MINUTES = (15, 30, 60, 180, 360, 720)
_KIND_OF_BUILDER = {"bands": "number", "quantiles": "number", "dates": "date"}


def build_hierarchy(
    column: str,
    values: Iterable[str],
    builder: str | None = None,
    *,
    schema: ColumnSchema = UNKNOWN,
    weight: np.ndarray | None = None,
    k: int = 1,
    neighbours: affinity.Neighbours | None = None,
) -> Hierarchy:
    """A tree over a column's cells, each of one row or of `weight` rows.

    No label names a value that fewer than `k` rows hold. Missing markers and the two tails sit
    under the root. With `neighbours`, categories are grouped for local recoding.
    """
    spec = parse_spec(builder or "auto")
    codes, distinct = encode(values)
    schema = _schema_for(column, np.array(distinct, dtype=object)[codes], schema, spec)
    read = schema.read(distinct).to_pylist()
    tails = {f">={schema.top}", f"<{schema.bottom}"}
    apart = schema.is_gap(read) | schema.is_stray(read) | np.isin(read, ["*", *tails])
    present = [value for value, alone in zip(distinct, apart, strict=True) if not alone]
    counts = np.bincount(codes, weight, minlength=len(distinct)).astype(np.int64)[~apart]
    is_declared = spec.kind == "bands" and bool(spec.sizes)
    if spec.kind == "auto" and present:
        spec = Spec(_default_builder(schema, present, counts))
    if not present:
        levels = []
    elif neighbours and spec.kind == "groups" and len(distinct) <= affinity.MOST_VALUES:
        pairs = neighbours.pairs(column, len(distinct))[np.ix_(~apart, ~apart)]
        levels = affinity.linked_groups(present, pairs, counts < k)
    else:
        levels = _levels(present, counts, spec, schema, k)
    chains = list(zip(present, *levels, [ROOT] * len(present), strict=True))
    if schema.kind == "ordered":
        chains = [chains[place] for place in np.argsort(schema.ends(present)[0], kind="stable")]
    for place in np.flatnonzero(apart):
        label = read[place] if read[place] in tails else distinct[place]
        chains.append((distinct[place], *[label] * len(levels), ROOT))
    return Hierarchy(column, tuple(chains), origin="declared" if is_declared else "built")


def _schema_for(column: str, cells: np.ndarray, schema: ColumnSchema, spec: Spec) -> ColumnSchema:
    """The schema as the builder needs it. Bands also take codes of digits, such as months."""
    if spec.tails or schema.kind is None:
        schema = guess_column(column, cells, schema.updated("job", **spec.tails))
    wanted = _KIND_OF_BUILDER.get(spec.kind, schema.kind)
    if wanted != schema.kind or spec.kind == "auto":
        schema.refuse_doubt()
    if wanted == schema.kind:
        return schema
    schema = schema.updated("job", kind=wanted).without("unit")
    if (others := cells[schema.is_stray(cells)]).size:
        hint = "Give --date-format, such as %d.%m.%Y" if wanted == "date" else "Use 'groups'"
        raise InputError(
            f"The builder {spec.kind!r} needs {wanted}s, but the column {column!r} holds "
            f"{a_few(dict.fromkeys(others))}. {hint}, or name those cells in --missing."
        )
    return schema


def _default_builder(schema: ColumnSchema, present: list[str], counts: np.ndarray) -> str:
    if schema.kind == "number":
        return "quantiles" if numeric.is_skewed(schema.ends(present)[0], counts) else "bands"
    by_kind = {"date": "dates", "time": "times", "ordered": "neighbours", "code": "prefix"}
    return by_kind.get(str(schema.kind), "groups")


def _levels(
    present: list[str], counts: np.ndarray, spec: Spec, schema: ColumnSchema, k: int
) -> list[list[str]]:
    if spec.kind in ("bands", "quantiles"):
        bottom, top = (None if end is None else Decimal(end) for end in (schema.bottom, schema.top))
        build = numeric.bands if spec.kind == "bands" else numeric.quantiles
        levels = build(schema.plain(present), counts, replace(spec, bottom=bottom, top=top), k)
        levels = _opened(levels, present, schema)
    elif spec.kind == "times":
        levels = _opened(_time_levels(present, schema), present, schema)
    elif spec.kind == "dates":
        levels = _date_levels(present, schema)
    elif spec.kind == "neighbours":
        levels = categories.neighbours(present, schema.ends(present)[0])
    elif spec.kind == "prefix":
        levels = categories.prefixes(present, spec)
    else:
        levels = categories.groups(present, counts, spec, k)
    if spec.sizes and spec.kind != "rare":
        return levels
    return _without_repeats(present, levels) or levels[: int(schema.has_tails)]


def _opened(levels: list[list[str]], present: list[str], schema: ColumnSchema) -> list[list[str]]:
    """An interval that holds a value such as `90+` is open on that side."""
    sides, opened = schema.sides(present), []
    for level in levels:
        under: dict[str, set[int]] = {}
        for place in np.flatnonzero(sides):
            under.setdefault(level[place], set()).add(sides[place])
        new = {}
        for label, own in under.items():
            low, high = label[1:-1].split(", ")
            new[label] = span_label(low, high, schema, own)
        opened.append([new.get(label, label) for label in level])
    return opened


def _time_levels(present: list[str], schema: ColumnSchema) -> list[list[str]]:
    seconds, (bottom, top), levels = schema.ends(present)[0], schema.tails, []
    step = 1 if (seconds % 60).any() else 60
    for width in (60 * minutes for minutes in _MINUTES):
        starts = seconds // width * width
        ends = zip(np.fmax(starts, bottom), np.fmin(starts + width, top) - step, strict=True)
        levels.append([interval_label(schema.spell(low), schema.spell(high)) for low, high in ends])
    return levels


def _date_levels(present: list[str], schema: ColumnSchema) -> list[list[str]]:
    """No period is true of a date such as `<1920-01-01`, so that stands for itself."""
    days, sides = schema.ends(present)
    distinct, places = np.unique(days.astype(np.int64).astype("datetime64[D]"), return_inverse=True)
    finest = (None, "month", "quarter").index(schema.unit)
    labels = [periods_of(day)[finest:] for day in np.datetime_as_string(distinct).tolist()]
    cells = list(zip(present, places.tolist(), sides.tolist(), strict=True))
    return [
        [value if side else level[place] for value, place, side in cells]
        for level in zip(*labels, strict=True)
    ]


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
