"""What a reader makes of kept columns: a blank, a part of a code, or a sum of two."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice, permutations
from typing import NamedTuple

import numpy as np

from anonopt.privacy.dependence.cells import Cells, scaled
from anonopt.privacy.dependence.search import determined_columns
from anonopt.tables.coded import Coded
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.schema.moments import durations
from anonopt.tables.values import is_missing, strings

#: So many parts of a code are searched, and so many sums of two columns, if they are this related.
_MOST_PARTS, _MOST_SUMS, _LEAST_CORRELATION = 6, 10, 0.1
_PART = re.compile(r"[^\W\d_]+|\d+")
_DERIVED_NAME = re.compile(r"(part \d of|the (blank in|sum of|difference between)) ")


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
        own = np.clip(scaled(own), *np.nanquantile(scaled(own), [0.01, 0.99]))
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
