"""Spellings of sensitive values that would let a model pass for the wrong reason."""

from __future__ import annotations

from collections.abc import Sequence

from anonopt.errors import InputError
from anonopt.privacy.models import BetaLikeness, Closeness, DeltaDisclosure, SensitiveModel
from anonopt.tables import is_missing, parse_numbers
from anonopt.tables.columns import a_few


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
    numbers = parse_numbers(known)
    # Past 15 digits, two different codes can be one float.
    is_exact = numbers is not None and max(map(len, known)) <= 15
    meanings = numbers.tolist() if numbers is not None and is_exact else map(str.casefold, known)
    first: dict[object, str] = {}
    for value, meaning in zip(known, meanings, strict=True):
        if first.setdefault(meaning, value) != value:
            raise InputError(
                f"{where} {first[meaning]!r} and {value!r} would count as two values, and make a "
                "class seem diverse. Spell them alike or, if they do differ, further apart."
            )
