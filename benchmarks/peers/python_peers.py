"""Run anjana or anonypy in another Python interpreter, since anjana pins an older pandas."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .process import PeerRun, hierarchy_file, run_peer, separator_of

DRIVER = Path(__file__).with_name("python_driver.py")


def run_anjana(
    python: str | Path,
    table: str | Path,
    *,
    qi: Sequence[str],
    hierarchies: str | Path,
    k: int,
    max_suppression: float = 0.05,
    repeats: int = 1,
) -> PeerRun:
    """anjana's greedy choice of one level per column."""
    files = {column: str(hierarchy_file(hierarchies, column)) for column in qi}
    options = {"hierarchies": files, "k": k, "max_suppression": max_suppression}
    return _run(python, "anjana", table, repeats, options)


def run_anonypy(
    python: str | Path, table: str | Path, *, qi: Sequence[str], k: int, repeats: int = 1
) -> PeerRun:
    """anonypy's Mondrian, with each part labelled by its tightest intervals and sets."""
    return _run(python, "anonypy", table, repeats, {"qi": list(qi), "k": k})


def _run(
    python: str | Path, peer: str, table: str | Path, repeats: int, options: dict[str, Any]
) -> PeerRun:
    task = {"peer": peer, "table": str(table), "separator": separator_of(table), "repeats": repeats}
    task["options"] = options
    return run_peer(lambda release: [python, DRIVER, json.dumps(task), release])
