"""Spellings of sensitive values that would let a model pass for the wrong reason."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.privacy.lists import items_of
from anonopt.privacy.models import BetaLikeness, Closeness, DeltaDisclosure, SensitiveModel
from anonopt.tables import is_missing
from anonopt.tables.columns import a_few
from anonopt.tables.schema import UNKNOWN, ColumnSchema, guess_column
from anonopt.tables.schema.guessing import is_gap_word
from anonopt.tables.values import folded_values, names_nobody, strings


def gap_markers(values: Sequence[str]) -> list[str]:
    """Those of a column's distinct values that count as missing, though they are not blank."""
    return [value for value, gap in zip(values, is_missing(values), strict=True) if gap and value]


def marker_warnings(column: str, values: Sequence[str]) -> list[str]:
    warnings = []
    if markers := gap_markers(values):
        warnings.append(
            f"In {column}, {a_few(markers)} counts as missing, so the privacy models do not "
            "protect it. If it is a real value, spell it as a word."
        )
    if words := list(compress(values, is_gap_word(values) & ~names_nobody(values))):
        warnings.append(
            f"In {column}, {a_few(words)} counts as a real value, and so can make a class seem "
            f"diverse. If it stands for no value, name it in --missing {column}=..."
        )
    return warnings


def refuse_misleading(
    model: SensitiveModel, values: Sequence[str], schema: ColumnSchema = UNKNOWN
) -> None:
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
    if pair := spelt_twice(known, schema):
        if schema.separator and len(items := items_of(pair[0], schema.separator)) > 1:
            held = [items_of(value, schema.separator) for value in known]
            count, item = max((sum(key in own for own in held), items[key]) for key in items)
            raise InputError(
                f"{where} {pair[0]!r} and {pair[1]!r} list the same items, but would count as two "
                f"values, and {count:,} of its {len(known):,} values share {item!r}. A class of "
                "them would seem diverse, and give that away. Give each item a column of its own."
            )
        apart = f"give --kind {model.column}=code" if schema.kind == "number" else "further apart"
        raise InputError(
            f"{where} {pair[0]!r} and {pair[1]!r} would count as two values, and make a "
            f"class seem diverse. Spell them alike or, if they do differ, {apart}."
        )


def spelt_twice(values: Sequence[str], schema: ColumnSchema = UNKNOWN) -> tuple[str, str] | None:
    """Two of a column's distinct known values that mean the same."""
    first: dict[object, str] = {}
    for value, meaning, gap in zip(
        values, meanings(values, schema), is_missing(values), strict=True
    ):
        if not gap and first.setdefault(meaning, value) != value:
            return first[meaning], value
    return None


def meanings(values: Iterable[str], schema: ColumnSchema = UNKNOWN) -> np.ndarray:
    """Equal for values that differ in letter case, width or spacing, by a full stop after a word,
    in the order of a list's items or, among numbers, as 5 and 5.0 do."""
    texts = strings(values)
    plain = folded_values(pc.utf8_normalize(texts, "NFKC"))
    found = pc.replace_substring_regex(plain, r"(\pL)\.$", r"\1").to_numpy(zero_copy_only=False)
    schema = schema if schema.kind else guess_column("", texts)
    if mark := schema.separator:
        return np.array([mark.join(sorted(items_of(text, mark))) for text in found], dtype=object)
    if schema.kind == "number":
        numbers, sides = schema.ends(texts)
        # Past 15 digits, two different codes can be one float.
        exact = ~np.isnan(numbers) & (sides == 0) & (pc.utf8_length(texts).to_numpy() <= 15)
        found[exact] = numbers[exact]
    return found
