"""A histogram's bins. They come from the user, a hierarchy or public rows, never private ones.

Values fall into small fixed cells, and genes say how the cells are grouped into bins.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.operators.network.routes import Floats, Integers, Values
from anonopt.operators.network.users import numbers
from anonopt.search.space import Bit, Gene, Integer
from anonopt.tables import encode
from anonopt.tables.columns import a_few, folded

MOST_CELLS = 10_000
_ROUND_WIDTHS = (1, 2, 5, 10, 20, 50, 100)
Mask = NDArray[np.bool_]


class Binning(ABC):
    cells: int
    genes: Sequence[Gene] = ()

    @abstractmethod
    def locate(self, values: pd.Series) -> Integers:
        """Each value's cell, or -1."""

    @abstractmethod
    def groups(self, values: Values) -> Integers:
        """Each cell's bin, numbered from 0."""

    @abstractmethod
    def labels(self, values: Values) -> list[str]: ...

    @abstractmethod
    def synthetic_shares(self) -> Floats:
        """A plausible spread over the cells, to tune on when there are no public rows."""

    @abstractmethod
    def outline(self) -> dict[str, Any]:
        """The `edges` or the `categories` from which the cells can be made again."""

    def guesses(self) -> list[Values]:
        return [{}]

    def _count(self, cells: int) -> None:
        if cells > MOST_CELLS:
            raise InputError(f"There would be {cells:,} bins, and the limit is {MOST_CELLS:,}.")
        self.cells = cells


class Intervals(Binning):
    """Each holds its lower edge, and the last one its upper edge too."""

    def __init__(self, edges: Sequence[float], choices: Sequence[Mask] = ()) -> None:
        """Each of `choices` marks the inner edges that one way of binning keeps."""
        self._count(len(edges) - 1)
        self.edges = np.array(edges, dtype=float)
        if not np.isfinite(self.edges).all() or (np.diff(self.edges) <= 0).any():
            raise InputError(
                "Numbers in --bins are edges, so they must be finite and rise, as in 0,18,65,120. "
                "To count numbers as they are, use --categories."
            )
        self.choices = choices or [np.ones(self.cells - 1, bool)]
        self.genes = [Integer("width", 0, len(self.choices) - 1)]

    @classmethod
    def equal(cls, low: float, high: float, count: int) -> Intervals:
        if not 1 <= count <= MOST_CELLS:
            raise InputError(f"bins is {count:,}, but it must lie from 1 to {MOST_CELLS:,}.")
        return cls([low, *map(_tidy, np.linspace(low, high, count + 1)[1:-1]), high])

    @classmethod
    def tunable(cls, low: float, high: float, least_width: float = 0) -> Intervals:
        """Edges at round numbers, as far apart as the search finds best."""
        unit = max(_round_unit(low, high), least_width)
        multiples = np.arange(math.floor(_tidy(low / unit)) + 1, math.ceil(_tidy(high / unit)))
        choices = [multiples % width == 0 for width in _ROUND_WIDTHS]
        inner = map(_tidy, multiples * unit)
        return cls([low, *inner, high], [choice for choice in choices if choice.any()])

    @classmethod
    def around(cls, sample: Floats, count: int | None) -> Intervals:
        """Over a public sample's range, widened to round numbers."""
        low, high = float(sample.min()), float(sample.max())
        if not 1e-100 < high - low < 1e100:
            raise InputError("The table to tune on shows no range to bin. Give --bounds LO,HI.")
        unit = 10 * _round_unit(low, high)
        low, high = _tidy(math.floor(low / unit) * unit), _tidy((high // unit + 1) * unit)
        if count is not None:
            return cls.equal(low, high, count)
        return cls.tunable(low, high, 0 if (sample % 1).any() else 1)

    def locate(self, values: pd.Series) -> Integers:
        parsed = numbers(values)
        cells = np.minimum(np.searchsorted(self.edges, parsed, side="right"), self.cells) - 1
        return np.where(parsed <= self.edges[-1], cells, -1)

    def groups(self, values: Values) -> Integers:
        return np.append(0, np.cumsum(self.choices[values["width"]]))

    def labels(self, values: Values) -> list[str]:
        edges = self.edges[[True, *self.choices[values["width"]], True]]
        texts = [np.format_float_positional(edge, trim="-") for edge in edges]
        labels = [f"[{low}, {high})" for low, high in pairwise(texts)]
        return [*labels[:-1], labels[-1][:-1] + "]"]

    def outline(self) -> dict[str, Any]:
        return {"edges": self.edges.tolist()}

    def synthetic_shares(self) -> Floats:
        middles = (np.arange(self.cells) + 0.5) / self.cells
        bump = middles * (1 - middles) ** 3
        return bump / bump.sum()


def _round_unit(low: float, high: float) -> float:
    """The power of ten that cuts the range into between 20 and 200 cells."""
    return 10.0 ** math.ceil(math.log10((high - low) / 200))


def _tidy(number: float) -> float:
    """0.3 for 0.30000000000000004, so that an edge is what its label says."""
    return float(f"{number:.14g}")


class Categories(Binning):
    def __init__(self, names: Sequence[str]) -> None:
        self._count(len(names))
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"The bins list {a_few(twice)} twice.")
        self.names = list(names)

    def locate(self, values: pd.Series) -> Integers:
        exact = {name: cell for cell, name in enumerate(self.names)}
        alike = {folded(name): cell for name, cell in reversed(exact.items())}
        codes, distinct = encode(values)
        cells = [exact.get(text, alike.get(folded(text), -1)) for text in distinct]
        return np.array(cells, dtype=np.int64)[codes]

    def groups(self, values: Values) -> Integers:
        return np.arange(self.cells)

    def labels(self, values: Values) -> list[str]:
        return self.names

    def outline(self) -> dict[str, Any]:
        return {"categories": self.names}

    def synthetic_shares(self) -> Floats:
        return np.random.default_rng(0).dirichlet(np.ones(self.cells))


class TreeBins(Categories):
    """A cut of a hierarchy: a leaf is counted under its highest ancestor that is not split."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        super().__init__([chain[0] for chain in hierarchy.chains])
        ids: dict[tuple[int, str], int] = {}
        paths = [
            [ids.setdefault(node, len(ids)) for node in enumerate(chain)]
            for chain in hierarchy.chains
        ]
        self.nodes, self.paths = list(ids), np.array(paths)[:, ::-1]
        links = {link for path in paths for link in pairwise(path)}
        children = np.bincount([parent for _, parent in links], minlength=len(ids))
        # A lone child says the same more exactly, and the root alone would be no histogram.
        self.always_split = children == 1
        self.always_split[self.paths[0, 0]] = children[self.paths[0, 0]] > 0
        self.free = np.flatnonzero((children > 1) & ~self.always_split)
        self.genes = [Bit(f"split {node}") for node in self.free]

    def guesses(self) -> list[Values]:
        levels = [self.nodes[node][0] for node in self.free]
        return [
            {gene.name: level > top for gene, level in zip(self.genes, levels, strict=True)}
            for top in range(self.paths.shape[1])
        ]

    def groups(self, values: Values) -> Integers:
        return np.unique(self._homes(values), return_inverse=True)[1]

    def labels(self, values: Values) -> list[str]:
        nodes = [self.nodes[node] for node in np.unique(self._homes(values))]
        uses = Counter(label for _, label in nodes)
        return [label if uses[label] == 1 else f"{label} (level {level})" for level, label in nodes]

    def _homes(self, values: Values) -> Integers:
        split = self.always_split.copy()
        split[self.free] = [values[gene.name] for gene in self.genes]
        return self.paths[np.arange(self.cells), np.argmin(split[self.paths], axis=1)]
