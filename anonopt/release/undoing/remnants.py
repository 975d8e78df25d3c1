"""What noise left alone, though it changed every cell.

One shift or factor for a whole row keeps the differences or ratios of its numbers, and noise in
whole steps keeps what lies below a step, such as the cents of a sum or the weekday of a date.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from anonopt.hierarchy.covers import Domain
from anonopt.release.undoing.columns import shown_numbers, true_numbers
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Floats, Rows

_LEAST_ROWS = 40
#: Two columns share their noise if it differs by less than this share of either's.
_SHARED = 0.5
#: Steps are counted in millionths, and guessed from so many rows at a time.
_UNITS, _AT_ONCE = 1e6, 8
#: Where rows have no owners, a step counts if its remainders fit this share more of the members.
_USUAL_STEPS, _CLEAR_SHARE = (0.1, 1, 5, 7, 10, 100, 1000), 0.1


def remnants(
    table: pd.DataFrame, people: pd.DataFrame, names: Sequence[str], schema: Schema
) -> Iterator[tuple[tuple[str, ...], Floats, Floats]]:
    """The columns that each remnant comes from, and its value in each row and for each person.

    The table's index gives each row's place among the people.
    """
    owners, changed = table.index.to_numpy(), {}
    for name in (own for own in names if own in table and own in people):
        domain = Domain(name, people[name].astype(str), schema.get(name, UNKNOWN))
        if len(domain.positions):
            shown, true = shown_numbers(table[name].astype(str), domain), true_numbers(domain)
            if _typical(shown - true[owners]) > 0:
                changed[name] = shown, true
    for name, (shown, true) in changed.items():
        shown, true = np.rint(shown * _UNITS), np.rint(true * _UNITS)
        if (step := _step(shown - true[owners])) and pd.Series(true % step).nunique() > 1:
            yield (name,), shown % step / _UNITS, true % step / _UNITS
    yield from _differences(changed, owners)
    sizes = {n: (_logarithms(shown), _logarithms(true)) for n, (shown, true) in changed.items()}
    yield from _differences(sizes, owners)


def unowned_remnants(
    table: pd.DataFrame, people: pd.DataFrame, members: int, names: Sequence[str], schema: Schema
) -> Iterator[tuple[tuple[str, ...], Floats, Floats]]:
    """For made-up rows: the remainders, by the usual step that best tells the first `members`."""
    numbers, best, most = {}, 0, _CLEAR_SHARE
    for name in (own for own in names if own in table and own in people):
        domain = Domain(name, people[name].astype(str), schema.get(name, UNKNOWN))
        if len(domain.positions) > _LEAST_ROWS:
            numbers[name] = np.r_[
                shown_numbers(table[name].astype(str), domain), true_numbers(domain)
            ]
    units, rows = (pd.DataFrame(numbers) * _UNITS).round(), len(table)
    for step in (round(own * _UNITS) for own in _USUAL_STEPS if numbers):
        keys = pd.util.hash_pandas_object(units % step + 0.0, index=False).to_numpy()
        fits = np.isin(keys[rows:], keys[:rows])
        if (gap := fits[:members].mean() - fits[members:].mean()) > most:
            best, most = step, gap
    for name in numbers if best else ():
        left = units[name].to_numpy() % best / _UNITS
        yield (name,), left[:rows], left[rows:]


def _differences(
    columns: dict[str, tuple[Floats, Floats]], owners: Rows
) -> Iterator[tuple[tuple[str, ...], Floats, Floats]]:
    """Between each column and the earlier one whose noise is most like its own."""
    noises = {name: shown - true[owners] for name, (shown, true) in columns.items()}
    for place, name in enumerate(columns):
        gaps = {other: _typical(noises[name] - noises[other]) for other in [*columns][:place]}
        shared = [o for o in gaps if gaps[o] < _SHARED * _typical(noises[name])]
        if other := min(shared, key=gaps.__getitem__, default=None):
            ours, theirs = columns[name], columns[other]
            yield (name, other), ours[0] - theirs[0], ours[1] - theirs[1]


def _step(noise: Floats) -> int:
    """The greatest step in which most of the noise comes, since a cap may cut some short."""
    noise = noise[(noise != 0) & (np.abs(noise) < 2**53)].astype(np.int64)
    if len(noise) < _LEAST_ROWS:
        return 0
    steps = np.gcd.reduce(noise[len(noise) % _AT_ONCE :].reshape(-1, _AT_ONCE), axis=1)
    # Twice the step divides half of the noise by chance.
    return max((int(own) for own in set(steps) if (noise % own == 0).mean() > 0.7), default=0)


def _typical(noise: Floats) -> float:
    """NaN where too few rows have a number."""
    noise = np.abs(noise[np.isfinite(noise)])
    return float(np.quantile(noise, 0.75)) if len(noise) >= _LEAST_ROWS else np.nan


def _logarithms(numbers: Floats) -> Floats:
    return np.log(np.where(numbers == 0, np.nan, np.abs(numbers)))
