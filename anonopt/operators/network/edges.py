"""A graph that the user gives: a file with two users' names on each line."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from anonopt.errors import InputError
from anonopt.operators.network.users import user_codes
from anonopt.privacy.network.graph import metropolis_weights
from anonopt.tables import read_table
from anonopt.tables.columns import a_few, folded

MOST_NODES, MOST_EDGES = 10_000, 100_000


def read_graph(path: Path) -> tuple[sparse.csr_array, list[str]]:
    """The hand-over chances, and the users' names in the same order."""
    if not path.exists():
        raise InputError(
            f"topology is {str(path)!r}, which is neither ring, complete nor a file of edges."
        )
    try:
        lines = read_table(path, columns=("from", "to")).map(folded).to_numpy(dtype=object)
    except InputError as error:
        raise InputError(f"A graph's file needs two users on each line. {error}") from None
    # Two names that occur nowhere else are a header: as an edge they would be cut off anyway.
    if len(lines) > 1 and not set(lines[0]) & set(lines[1:].ravel()):
        lines = lines[1:]
    if (lines == "").any():
        raise InputError(f"{path} has a line with one user; an edge joins two.")
    ends, names = user_codes(lines.ravel().tolist())
    weights = metropolis_weights(len(names), ends.reshape(-1, 2))
    edges = (weights.nnz - len(names)) // 2
    if len(names) > MOST_NODES or edges > MOST_EDGES:
        raise InputError(
            f"{path} has {len(names):,} users and {edges:,} edges; the limits are "
            f"{MOST_NODES:,} and {MOST_EDGES:,}."
        )
    parts, part_of = connected_components(weights, directed=False)
    if parts > 1:
        apart = names[int(np.argmax(part_of != part_of[0]))]
        raise InputError(
            f"The graph in {path} is disconnected: it has {parts:,} parts, and no path leads from "
            f"{a_few(names[:1])} to {a_few([apart])}. The token must be able to reach every user."
        )
    return weights, names
