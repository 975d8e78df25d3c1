"""A hierarchy as integer arrays, over the values that a column really holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.hierarchy import Hierarchy
from anonopt.hierarchy.labels import is_pooled


@dataclass(frozen=True)
class Tree:
    """`node_of[level, value]` is the node above a value; level 0 is the value's own leaf.

    `leaves` counts what a node covers, values that the data lacks included. A built label that
    leaves members unnamed covers every leaf, for all that a reader can tell.
    """

    node_of: NDArray[np.int32]
    labels: list[str]
    leaves: NDArray[np.int64]

    @classmethod
    def of(cls, hierarchy: Hierarchy, values: Sequence[str]) -> Tree:
        line_of = {chain[0]: line for line, chain in enumerate(hierarchy.chains)}
        lines = np.array([line_of[value] for value in values], dtype=np.intp)
        labels: list[str] = []
        nodes, leaves = [], []
        for level in zip(*hierarchy.chains, strict=True):
            ids, texts = pd.factorize(np.array(level, dtype=object))
            nodes.append(ids[lines] + len(labels))
            leaves.append(np.bincount(ids))
            if hierarchy.built and nodes[1:]:
                leaves[-1][list(map(is_pooled, texts))] = len(ids)
            labels += texts.tolist()
        return cls(np.array(nodes, dtype=np.int32), labels, np.concatenate(leaves))

    @property
    def top(self) -> int:
        return len(self.node_of) - 1

    def depth_first(self) -> NDArray[np.intp]:
        """An order of the values in which those under any one node are neighbours."""
        return np.lexsort(self.node_of)

    def reordered(self, order: NDArray[np.intp]) -> Tree:
        return Tree(self.node_of[:, order], self.labels, self.leaves)
