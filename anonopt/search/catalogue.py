"""The searches by name."""

from __future__ import annotations

from typing import Any

from anonopt.search import classic
from anonopt.search.base import Search
from anonopt.search.hybrid import HybridSearch
from anonopt.search.outline_hybrid import OutlineHybrid
from anonopt.search.space import Space
from anonopt.search.swarm import Outlines

_POPULATIONS = {
    "ga": classic.GeneticSearch,
    "pso": classic.SwarmSearch,
    "clpso": classic.ComprehensiveSwarmSearch,
    "hybrid": classic.PaperHybrid,
}


def make_search(
    name: str,
    space: Space,
    seed: int = 0,
    *,
    preset: str | None = None,
    outlines: Outlines | None = None,
    quick: bool = False,
    **options: Any,
) -> Search:
    """`options` are those of `Search`: `starts` and `repair`. The operator gives the rest."""
    if name == "random":
        return classic.RandomSearch(space, seed, **options)
    if name == "hybrid" and preset is None:
        # A gene beyond the outlines that is free, such as a front's k, needs the plain hybrid.
        if outlines and (space.low == space.high)[outlines.width :].all():
            return OutlineHybrid(space, seed, outlines=outlines, **options)
        return HybridSearch(space, seed, quick=quick, **options)
    settings = classic.PAPER if preset == "paper" else None
    return _POPULATIONS[name](space, seed, settings=settings, **options)
