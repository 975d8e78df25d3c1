"""Small random changes to a genome, each suited to the kind of gene that it touches."""

from __future__ import annotations

import numpy as np

from anonopt.search.space import Genomes, Space


class Stepper:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self.span = space.high - space.low
        free = np.flatnonzero(self.span > 0)
        self._genes = free[np.argsort(space.blocks[free], kind="stable")]
        _, self._first, self._size = np.unique(
            space.blocks[self._genes], return_index=True, return_counts=True
        )

    def step(self, genomes: Genomes) -> Genomes:
        """Change each genome in one place, often in two and sometimes in more."""
        moved = genomes.copy()
        if len(self._genes) == 0 or len(moved) == 0:
            return moved
        rows = np.repeat(np.arange(len(moved)), self.rng.geometric(0.5, len(moved)))
        block_draw, gene_draw, mate_draw, kind, side = self.rng.random((5, len(rows)))
        # Blocks are drawn before genes, so that a block of many genes does not crowd out the rest.
        block = (block_draw * len(self._size)).astype(int)
        first, size = self._first[block], self._size[block]
        place = (gene_draw * size).astype(int)
        gene = self._genes[first + place]
        old = moved[rows, gene]
        # Successive changes to one genome go opposite ways: under a constraint, what one gene
        # gains another must usually give up.
        upward = (np.arange(len(rows)) % 2 == 0) ^ (side < 0.15) ^ (self.rng.random() < 0.5)
        new = self._nudged(old, gene, upward)

        # A choice takes the option of a mate in its block, which joins them, or any option.
        mate = self._genes[first + (mate_draw * size).astype(int)]
        any_option = np.floor(side * (self.span[gene] + 1))
        chosen = np.where((kind < 0.7) & (mate != gene), moved[rows, mate], any_option)
        new = np.where(self.space.is_choice[gene], chosen, new)

        # A bit may trade places with the next one, which shifts a border without adding one.
        beside = self._genes[first + np.minimum(place + 1, size - 1)]
        trades = (self.span[gene] == 1) & (kind < 0.5) & (moved[rows, beside] == 1 - old)
        moved[rows[trades], beside[trades]] = old[trades]
        moved[rows, gene] = new
        return moved

    def leap(self, genomes: Genomes) -> Genomes:
        """Set one whole block of each genome to its lower bounds, its upper bounds, or anew."""
        count, space = len(genomes), self.space
        kind = self.rng.integers(3, size=(count, 1))
        fresh = np.where(kind == 0, space.low, space.sample(self.rng, count))
        fresh = np.where(kind == 1, space.high, fresh)
        block = self.rng.integers(space.block_count, size=(count, 1))
        return np.where(space.blocks == block, fresh, genomes)

    def _nudged(self, old: Genomes, gene: np.ndarray, upward: np.ndarray) -> Genomes:
        """Ordered genes move by a length drawn across all scales, and turn round at a bound."""
        span, is_real = self.span[gene], self.space.is_real[gene]
        length = span * 0.5 * 10 ** self.rng.uniform(-2, 0, len(gene))
        length = np.where(is_real, length, np.maximum(np.rint(length), 1))
        upward = (upward & (old < self.space.high[gene])) | (old <= self.space.low[gene])
        return old + np.where(upward, length, -length)
