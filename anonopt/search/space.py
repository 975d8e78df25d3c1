"""Search spaces. A genome is one row of float64, with one entry per gene."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Genomes = NDArray[np.float64]


@dataclass(frozen=True)
class Gene:
    """Genes that share a `block` work together, and crossover passes them on together."""

    name: str
    block: str | None = field(default=None, kw_only=True)

    def bounds(self) -> tuple[float, float]:
        raise NotImplementedError

    def decode(self, entry: float) -> Any:
        raise NotImplementedError

    def encode(self, value: Any) -> float:
        return float(value)


@dataclass(frozen=True)
class Bit(Gene):
    """Off or on."""

    def bounds(self) -> tuple[float, float]:
        return 0, 1

    def decode(self, entry: float) -> bool:
        return bool(entry)


@dataclass(frozen=True)
class Integer(Gene):
    """A whole number from `low` to `high`, both included."""

    low: int
    high: int

    def bounds(self) -> tuple[float, float]:
        return self.low, self.high

    def decode(self, entry: float) -> int:
        return int(entry)


@dataclass(frozen=True)
class Real(Gene):
    """A number from `low` to `high`; with `log`, the genome holds its logarithm."""

    low: float
    high: float
    log: bool = False

    def bounds(self) -> tuple[float, float]:
        return self.encode(self.low), self.encode(self.high)

    def decode(self, entry: float) -> float:
        return min(max(math.exp(entry), self.low), self.high) if self.log else float(entry)

    def encode(self, value: float) -> float:
        return math.log(value) if self.log else float(value)


@dataclass(frozen=True)
class Choice(Gene):
    """One of `options`, which have no order; the genome holds its position."""

    options: Sequence[Any]

    def bounds(self) -> tuple[float, float]:
        return 0, len(self.options) - 1

    def decode(self, entry: float) -> Any:
        return self.options[int(entry)]

    def encode(self, value: Any) -> float:
        return float(self.options.index(value))


class Space:
    """An ordered list of genes."""

    def __init__(self, genes: Iterable[Gene]) -> None:
        self.genes = tuple(genes)
        if len({gene.name for gene in self.genes}) < len(self.genes):
            raise ValueError("two genes have the same name")
        bounds = np.array([gene.bounds() for gene in self.genes], dtype=float).reshape(-1, 2)
        self.low, self.high = bounds[:, 0].copy(), bounds[:, 1].copy()
        for gene, (low, high) in zip(self.genes, bounds, strict=True):
            if not -math.inf < low <= high < math.inf:
                raise ValueError(f"gene {gene.name!r} needs finite bounds, the lower one first")
        self.is_real = np.array([isinstance(gene, Real) for gene in self.genes], dtype=bool)
        self.is_choice = np.array([isinstance(gene, Choice) for gene in self.genes], dtype=bool)
        numbers: dict[tuple[bool, str], int] = {}
        keys = [(gene.block is None, gene.block or gene.name) for gene in self.genes]
        self.blocks = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)
        self.block_count = len(numbers)

    def __len__(self) -> int:
        return len(self.genes)

    @classmethod
    def product(cls, parts: Mapping[str, Space]) -> Space:
        """The parts' genes one after another, each named `part.gene`."""
        return cls(
            replace(gene, name=f"{part}.{gene.name}", block=gene.block and f"{part}.{gene.block}")
            for part, space in parts.items()
            for gene in space.genes
        )

    def decode(self, genome: Genomes) -> dict[str, Any]:
        return {g.name: g.decode(entry) for g, entry in zip(self.genes, genome, strict=True)}

    def encode(self, values: Mapping[str, Any]) -> Genomes:
        return np.array([gene.encode(values[gene.name]) for gene in self.genes], dtype=float)

    def sample(self, rng: np.random.Generator, count: int) -> Genomes:
        """Genomes drawn uniformly."""
        return self.at(rng.random((count, len(self))))

    def at(self, shares: Genomes) -> Genomes:
        """The genomes that lie these shares, from 0 to 1, along each gene's range."""
        margin = np.where(self.is_real, 0.0, 0.5)
        return self.snap(self.low - margin + shares * (self.high - self.low + 2 * margin))

    def snap(self, positions: Genomes) -> Genomes:
        """The nearest legal genomes."""
        rounded = np.where(self.is_real, positions, np.rint(positions))
        # Adding zero turns -0.0 into 0.0, so that equal genomes have equal bytes.
        return np.minimum(np.maximum(rounded, self.low), self.high) + 0.0
