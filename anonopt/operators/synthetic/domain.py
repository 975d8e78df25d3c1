"""The values that a synthetic column can hold. All of it is public, or has been paid for."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from anonopt.operators.synthetic.scales import Scale, Ticks
from anonopt.privacy.synthetic import OTHER
from anonopt.tables.values import folded_values, is_missing, strings

#: Codes have 16 bits.
MOST_NAMES = 60_000


@dataclass(frozen=True, eq=False)
class Domain:
    """A column's codes: first its stretches of a scale, then its names, and last all the rest.

    lows, highs:  the first and the last tick of each stretch, in order. A number that lies in none
                  is counted in the nearest
    names:        values that stand as they are
    ranked:       the names have an order
    """

    names: tuple[str, ...] = ()
    scale: Scale | None = None
    lows: Ticks = field(default_factory=lambda: np.empty(0))
    highs: Ticks = field(default_factory=lambda: np.empty(0))
    ranked: bool = False

    def __len__(self) -> int:
        return len(self.lows) + len(self.names) + 1

    @property
    def in_order(self) -> int:
        """How many of the first codes have an order."""
        return len(self.names) - ("" in self.names) if self.ranked else len(self.lows)

    @property
    def rest(self) -> str:
        """What is written for any other value. A word would spoil a column of numbers."""
        return "" if self.scale else OTHER

    def codes(self, texts: pa.Array) -> NDArray[np.uint16]:
        """The code of each cell."""
        names = strings(self.names)
        places = pc.coalesce(
            pc.index_in(texts, names),
            pc.index_in(folded_values(texts), folded_values(names)),
            pc.index_in(pc.if_else(is_missing(texts), "", texts), names),
        )
        codes = len(self.lows) + places.fill_null(len(names)).to_numpy()
        if self.scale and len(self.lows):
            numbers = self.scale.numbers(texts)
            known = ~np.isnan(numbers)
            borders = (self.highs[:-1] + self.lows[1:]) / 2
            codes[known] = np.searchsorted(borders, self.scale.ticks(numbers[known]))
        return codes.astype(np.uint16)

    def drawn(self, codes: NDArray[np.uint16], rng: np.random.Generator) -> pd.Categorical:
        """A cell for each code. Within a stretch, every tick is as likely as another."""
        texts, places = [*self.names, self.rest], codes.astype(np.int64) - len(self.lows)
        if self.scale:
            on_scale = places < 0
            low, high = self.lows[codes[on_scale]], self.highs[codes[on_scale]]
            ticks = low + np.floor(rng.random(len(low)) * (high - low + 1))
            distinct, found = np.unique(np.minimum(ticks, high), return_inverse=True)
            places[on_scale] = len(texts) + found
            texts += self.scale.spelt(distinct)
        numbers, values = pd.factorize(pd.Index(texts, dtype="str"))
        return pd.Categorical.from_codes(numbers[places], values).remove_unused_categories()
