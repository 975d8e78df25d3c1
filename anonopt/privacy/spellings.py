"""Spellings of sensitive values that would let a model pass for the wrong reason."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.privacy.models import BetaLikeness, Closeness, DeltaDisclosure, SensitiveModel
from anonopt.tables import is_missing, parse_numbers
from anonopt.tables.columns import a_few
from anonopt.tables.values import folded_values, names_nobody, strings


def gap_markers(values: Sequence[str]) -> list[str]:
    """Those of a column's distinct values that count as missing, though they are not blank."""
    return [value for value, gap in zip(values, is_missing(values), strict=True) if gap and value]


def marker_warnings(column: str, values: Sequence[str]) -> list[str]:
    if not (markers := gap_markers(values)):
        return []
    return [
        f"In {column}, {a_few(markers)} counts as missing, so the privacy models do not protect "
        "it. If it is a real value, spell it as a word."
    ]


def refuse_misleading(model: SensitiveModel, values: Sequence[str]) -> None:
    """`values` are the distinct values of the model's column."""
    known = [value for value, gap in zip(values, is_missing(values), strict=True) if not gap]
    markers, where = gap_markers(values), f"In the sensitive column {model.column!r},"
    # Where a single value is known, every class is trivially like the table.
    is_empty = len(known) == 1 and isinstance(model, Closeness | BetaLikeness | DeltaDisclosure)
    if (markers and is_empty) or ("-" in markers and "+" in known):
        raise InputError(
            f"{where} {a_few(markers)} would count as missing, and {model.describe()} would not "
            "protect it. If it is a real value, spell it as a word; if not, leave the cell blank."
        )
    if "*" in known:
        raise InputError(f"{where} '*' would count as a value. Leave such cells blank.")
    if pair := spelt_twice(known):
        raise InputError(
            f"{where} {pair[0]!r} and {pair[1]!r} would count as two values, and make a "
            "class seem diverse. Spell them alike or, if they do differ, further apart."
        )


def spelt_twice(values: Sequence[str]) -> tuple[str, str] | None:
    """Two of a column's distinct known values that mean the same."""
    first: dict[object, str] = {}
    for value, meaning, gap in zip(values, meanings(values), is_missing(values), strict=True):
        if not gap and first.setdefault(meaning, value) != value:
            return first[meaning], value
    return None


def meanings(values: Iterable[str]) -> np.ndarray:
    """Equal for values that differ in letter case, width or spacing, by a full stop after a word
    or, among numbers, as 5 and 5.0 do."""
    texts = strings(values)
    plain = folded_values(pc.utf8_normalize(texts, "NFKC"))
    found = pc.replace_substring_regex(plain, r"(\pL)\.$", r"\1").to_numpy(zero_copy_only=False)
    known = ~names_nobody(texts)
    numbers = parse_numbers(texts.filter(known))
    # Past 15 digits, two different codes can be one float.
    if numbers is not None and max(map(len, found[known])) <= 15:
        found[known] = numbers
    return found
