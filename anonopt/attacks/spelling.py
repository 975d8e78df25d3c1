"""Values that another program respelt, put back as the people's table has them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import NUMBER, matches, plain_ids

#: What stands around and between the values in a label. A bare comma may set off thousands.
_MARKS = re.compile(
    r"(^[\[\]({<>=≤≥ ]+|[\[\])}+ ]+$|, +|,(?=[$€£])| *(?:[|;~–—]|\.\.| to |(?<=[0-9%€]) ?-) *)"
)
#: In brackets, as in `[1,250]`, a bare comma parts the ends of an interval.
_TWO_ENDS = re.compile(r"[\[\]({][-0-9.,]+[\[\])}]")


def spelt_like(
    cells: pd.Series, known: Sequence[str], schema: ColumnSchema, kept: Collection[str] = ()
) -> pd.Series:
    """With each value, alone or in a label, spelt as the one `known` value that means the same.

    Any other amount becomes a plain number. Cells that are `known` or `kept` stay as they are.
    """
    texts = sorted(set(cells.unique()).difference(known, kept))
    texts = [text for text in texts if not _TWO_ENDS.fullmatch(text)]
    if not texts or schema.kind in ("date", "time"):
        return cells
    pieces = {text: _MARKS.split(text) for text in texts}
    parts = list({*texts, *(part for own in pieces.values() for part in own[::2])} - {*known, ""})
    if schema.kind == "number":
        whole, inside = _amounts(parts, known, schema)
    else:
        whole = inside = _matched(parts, _meanings(parts), known, _meanings(known))
    labels = {t: "".join(inside.get(part, part) for part in own) for t, own in pieces.items()}
    labels |= {text: whole[text] for text in texts if text in whole}
    return cells.map(lambda text: labels.get(text, text)).astype(cells.dtype)


def with_leading_zeros(cells: pd.Series, beside: Iterable[pd.Series]) -> pd.Series:
    """Whole numbers as codes again, if the cells `beside` them are codes such as 02139 or 021**."""
    codes = [own[matches(own, r"0[0-9][0-9*xX]{2,}")] for own in beside]
    widths = {len(code) for own in codes for code in own.unique()}
    if len(widths) != 1 or matches(cells, "0[0-9]+").any():
        return cells
    [width], is_whole = widths, matches(cells, r"[0-9]+(?:\.0)?")
    digits = cells.str.removesuffix(".0")
    if (digits[is_whole].str.len() > width).any() or matches(cells[~is_whole], NUMBER).any():
        return cells
    return cells.mask(is_whole, digits.str.zfill(width))


def _meanings(texts: Sequence[str]) -> list[str]:
    return [re.sub("^0+(?=[0-9]+$)", "", text) for text in plain_ids(texts).to_pylist()]


def _matched(
    texts: Sequence[str], meanings: Iterable[object], known: Sequence[str], theirs: Sequence[object]
) -> dict[str, str]:
    counts, spelling = Counter(theirs), dict(zip(theirs, known, strict=True))
    return {t: spelling[own] for t, own in zip(texts, meanings, strict=True) if counts[own] == 1}


def _amounts(
    texts: Sequence[str], known: Sequence[str], schema: ColumnSchema
) -> tuple[dict[str, str], dict[str, str]]:
    """How the texts are spelt by themselves, and as the ends or members of a label."""
    held, is_bare = np.asarray(schema.numbers(known)), matches(texts, "[0-9,]+")

    def fit(reader: ColumnSchema) -> tuple[int, int]:
        numbers = np.asarray(reader.numbers(texts))
        return np.isin(numbers, held).sum(), (~np.isnan(numbers) & ~is_bare).sum()

    marks = ",." if schema.decimal == "," else ".,"
    reader = max((schema.model_copy(update={"decimal": mark}) for mark in marks), key=fit)
    # The k of `10-20k` is for both ends, so no part can be read by itself.
    is_marked = ~matches(texts, f"{NUMBER}|.*[0-9](?:[kKmM]|bn)") & (reader.sides(texts) == 0)
    marked = [text for text, own in zip(texts, is_marked, strict=True) if own]
    plain = {text: own for text, own in zip(marked, reader.plain(marked), strict=True) if own}
    spelt = [plain.get(text, text) for text in texts]
    numbers = np.where(matches(spelt, NUMBER), spelt, "nan").astype(float)
    return plain | _matched(texts, numbers.tolist(), known, held.tolist()), plain
