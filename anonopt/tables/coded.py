"""A stretch of a column, as its distinct values and a code for each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.tables.values import strings


class Coded(NamedTuple):
    codes: np.ndarray
    values: pa.Array

    @classmethod
    def of(cls, cells: pa.Array | pd.Series) -> Coded:
        if isinstance(cells, pd.Series) and isinstance(cells.dtype, pd.CategoricalDtype):
            return cls(cells.cat.codes.to_numpy(), strings(cells.cat.categories))
        coded = strings(cells).dictionary_encode()
        narrowest = np.min_scalar_type(-len(coded.dictionary) - 1)
        return cls(coded.indices.to_numpy().astype(narrowest), coded.dictionary)

    @classmethod
    def joined(cls, stretches: Sequence[Coded]) -> Coded:
        """One stretch after another."""
        if len(stretches) == 1:
            return stretches[0]
        new, values = cls.of(pa.concat_arrays([stretch.values for stretch in stretches]))
        starts = np.cumsum([0, *(len(stretch.values) for stretch in stretches)])
        codes = [new[start:][own.codes] for start, own in zip(starts, stretches, strict=False)]
        return cls(np.concatenate(codes), values)

    def respelt(self, values: pa.Array) -> Coded:
        """With each value replaced; two may become one."""
        if values.equals(self.values):
            return self
        new = Coded.of(values)
        return Coded(new.codes[self.codes], new.values)

    def take(self, rows: np.ndarray) -> Coded:
        """These rows, with only the values that they hold."""
        codes, used = pd.factorize(self.codes[rows])
        return Coded(codes.astype(self.codes.dtype), self.values.take(used))

    def texts(self) -> pa.Array:
        return self.values.take(self.codes)

    def arrow(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self.codes, self.values)

    def categorical(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, pd.Index(self.values.to_pandas()))
