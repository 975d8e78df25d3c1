"""What the text of a cell means: a gap, a number, a place in an order."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.tables.columns import folded

MISSING = frozenset(
    {"", "?", ".", "-", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "NaT"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
#: A leading zero marks a code, such as the ZIP 02139, so it is not a number.
NUMBER = r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_DIGITS = re.compile(r"[0-9]+")


def strings(values: Iterable[str]) -> pa.Array:
    """The values as one Arrow array, without a copy where pandas already holds one."""
    if not isinstance(values, pd.Series | pd.Index | np.ndarray | pa.Array | pa.ChunkedArray):
        return pa.array(list(values), pa.large_string(), from_pandas=True).fill_null("")
    if not len(values):
        return pa.array([], pa.large_string())
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    array = array.cast(pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return array.fill_null("") if array.null_count else array


def matches(values: Iterable[str], pattern: str) -> np.ndarray:
    """Which values the whole pattern fits. Arrow's engine takes linear time on any text."""
    return np.array(pc.match_substring_regex(strings(values), f"^(?:{pattern})$"), dtype=bool)


def is_missing(values: Iterable[str]) -> np.ndarray:
    """Which values mark a gap. They stay as typed, and each marker is a value of its own."""
    return np.array(pc.is_in(strings(values), strings(MISSING)), dtype=bool)


def folded_values(values: Iterable[str]) -> pa.Array:
    """Each value `folded`. Plain ASCII needs only lower case, which Arrow does far faster."""
    texts = strings(values)
    odd = ~matches(texts, "[!-~]+(?: [!-~]+)*")
    slowly = strings(map(folded, texts.filter(odd).to_pylist()))
    return pc.replace_with_mask(pc.ascii_lower(texts), pa.array(odd), slowly)


def names_nobody(ids: Iterable[str]) -> np.ndarray:
    """Which ids are missing, or hidden by a `*`."""
    return np.array(pc.is_in(strings(ids), strings(MISSING | {"*"})), dtype=bool)


def plain_ids(ids: Iterable[str]) -> pa.Array:
    """One spelling for `ann` and `Ann`, and for `7` and `7.0`: as two, she is protected less."""
    return pc.replace_substring_regex(folded_values(ids), r"^([0-9]+)\.0$", r"\1")


def people_of(ids: Iterable[str]) -> pd.Series:
    """Each row's person as `plain_ids` spells them, or a blank where the id names nobody."""
    coded = strings(ids).dictionary_encode()
    plain = pc.if_else(names_nobody(coded.dictionary), "", plain_ids(coded.dictionary))
    return plain.take(coded.indices).to_pandas()


def parse_numbers(values: Iterable[str]) -> np.ndarray | None:
    """The values as floats, NaN where missing; None unless all the others are numbers."""
    texts = strings(values)
    present = ~is_missing(texts)
    texts = texts.filter(present)
    if not len(texts) or not matches(texts[:20], NUMBER).all() or not matches(texts, NUMBER).all():
        return None
    numbers = np.full(len(present), np.nan)
    numbers[present] = texts.cast(pa.float64()).to_numpy()
    return None if np.isinf(numbers).any() else numbers


def sort_keys(distinct: pa.Array, numbers: np.ndarray | None) -> pa.Table:
    """The columns by which values sort; `numbers` are theirs, in a column of numbers."""
    if numbers is None:
        keys = strings(map(_natural_key, distinct.to_pylist()))
    else:
        keys = np.nan_to_num(numbers)
    return pa.table({"gap": is_missing(distinct), "key": keys, "text": distinct})


def natural_order(distinct: list[str]) -> np.ndarray:
    """Positions that put numbers by size, `a2` before `a10`, and missing markers last."""
    texts = strings(distinct)
    table = sort_keys(texts, parse_numbers(texts))
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    return order.to_numpy().astype(np.intp)


def _natural_key(text: str) -> str:
    return _DIGITS.sub(lambda run: f"{len(run[0]):06}{run[0]}", text.casefold())


def encode(series: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    """Integer codes and the distinct values, in natural order whatever the rows' order."""
    coded = strings(series).dictionary_encode()
    distinct = coded.dictionary.to_pylist()
    order = natural_order(distinct)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return rank[coded.indices.to_numpy()], [distinct[i] for i in order]
