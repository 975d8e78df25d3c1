"""Whether labels name a value that few people hold. It reads them with the verifier's parser."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.privacy.cells import date_bounds, number_bounds, set_members, time_bounds
from anonopt.privacy.counts import distinct, people_per_class, tally
from anonopt.privacy.verifier import rejected
from anonopt.tables import is_missing
from anonopt.tables.schema import UNKNOWN, ColumnSchema, guess_column
from anonopt.tables.values import strings

if TYPE_CHECKING:
    from anonopt.hierarchy import Hierarchy

_EXACT = Context(prec=MAX_PREC)
#: From a number for each of the column's values, how many people hold each number.
Count = Callable[[np.ndarray], np.ndarray]


def verify_named_values(
    labels: Iterable[str],
    original: pd.Series,
    k: int,
    *,
    hierarchy: Hierarchy | None = None,
    public: Collection[str] = (),
    public_days: Sequence[float] = (),
    person: pd.Series | None = None,
    weights: np.ndarray | None = None,
    schema: ColumnSchema = UNKNOWN,
) -> None:
    """Raise VerificationError if a label names a value of the input that fewer than k people hold.

    A label names itself, its members, and those ends of an interval that are not round. Missing
    markers, a supplied hierarchy's values, labels that the job fixed, and `public` are anyone's,
    as are `public_days` at the end of an interval.
    """
    if hierarchy is not None and not hierarchy.built:
        return
    free = {"*", *public, *schema.public_values}
    if hierarchy is not None and hierarchy.origin == "declared":
        free |= {label for chain in hierarchy.chains for label in chain[1:] if label != chain[0]}
    codes, values = distinct(original)

    def count(ids: np.ndarray) -> np.ndarray:
        return (
            tally(ids[codes], weights) if person is None else people_per_class(ids[codes], person)
        )

    is_rare = (count(np.arange(len(values))) < k) & ~is_missing(values)
    if not is_rare.any():
        return
    labels = set(labels) - free
    members = {member for label in labels for member in set_members(label) or [label]} - free
    # A whole label may read like a rare value by chance, as the year 1990 does. If it does stand
    # for that value alone, its class is too small, which the check of k finds.
    schema = schema if schema.kind else guess_column(str(original.name), values, schema)
    # An open interval may be spelt like a value, as `>=90` is. It is judged by its end.
    listed = {m for m in members - labels if not (schema.is_scale and m.startswith((">=", "<=")))}
    named = len(listed.intersection(values[is_rare]))
    if schema.kind == "number":
        named += _rare_numbers(members, schema.plain(values), count, k)
    elif schema.is_scale:
        ends = _rare_moments(members, schema.ends(values)[0], count, k, schema.kind == "date")
        named += len(np.setdiff1d(ends, public_days))
    if named:
        raise rejected(
            f"the labels of {original.name!r} name {named:,} of the values that fewer than {k} "
            "people hold"
        )


def nameable_days(
    days: np.ndarray,
    k: int,
    public: Collection[str],
    person: pd.Series | None,
    weights: np.ndarray | None,
) -> list[float]:
    """The days that k people hold in a column, and those that its public labels name."""
    different, ids = np.unique(days, return_inverse=True)
    holders = tally(ids, weights) if person is None else people_per_class(ids, person)
    members = (member for label in public for member in set_members(label) or [label])
    return [*different[holders >= k], *(end for own in members for end in date_bounds(own) or ())]


def _rare_numbers(members: set[str], plain: list[str], count: Count, k: int) -> int:
    """An interval is round where it parts the column's last decimal place at a multiple of 5."""
    intervals = list(filter(None, map(number_bounds, members)))
    if not intervals or not any(plain):
        return 0
    fractions = pc.replace_substring_regex(strings(plain), r"^[^.]*\.?", "")
    places = pc.max(pc.utf8_length(pc.utf8_rtrim(fractions, "0"))).as_py()
    # Floats find the few values that may be an end, and decimals then tell those apart exactly.
    floats = pc.if_else(pc.equal(strings(plain), ""), None, strings(plain)).cast(pa.float64())
    near = np.flatnonzero(
        np.isin(floats.to_numpy(zero_copy_only=False), np.array(intervals, float))
    )
    ids = np.zeros(len(plain), dtype=np.int64)
    own, different = pd.factorize(np.array([Decimal(plain[place]) for place in near], dtype=object))
    ids[near] = own + 1
    rare = set(different[count(ids)[1:] < k])

    def last_digit(end: Decimal | int) -> int:
        return int(Decimal(end).scaleb(places, _EXACT)) % 5

    ends = {low for low, _ in intervals if low in rare and last_digit(low)}
    # With many decimals an interval ends where the next begins, at 75 and not at 74.99999.
    uppers = (4, 0) if places > 4 else (4,)
    return len(
        ends | {high for _, high in intervals if high in rare and last_digit(high) not in uppers}
    )


def _rare_moments(
    members: set[str], points: np.ndarray, count: Count, k: int, days: bool
) -> np.ndarray:
    """An interval is round where it begins on a 1st, 11th or 21st, or at a multiple of five
    minutes, or where it ends just before."""
    ends = np.array(list(filter(None, map(date_bounds if days else time_bounds, members))))
    if not len(ends):
        return ends
    step = 1 if days or (points % 60 > 0).any() else 60
    borders, ends = (ends + np.array([0, step]))[np.isfinite(ends)], ends[np.isfinite(ends)]
    is_round = borders % 300 == 0
    if days:
        dates = borders.astype(np.int64).astype("datetime64[D]")
        is_round = np.isin((dates - dates.astype("datetime64[M]")).astype(int), (0, 10, 20))
    different, ids = np.unique(points, return_inverse=True)
    return np.intersect1d(ends[~is_round], different[count(ids) < k])
