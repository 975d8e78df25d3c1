"""The adapter to pyswarms' back end.

Importing pyswarms by its own name writes `report.log` and replaces the host's log handlers. Its
back end uses relative imports only, so it is loaded under a private name, with a mute reporter.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anonopt.search.genetics import rebound
from anonopt.search.space import Genomes, Space


def _load_backend(alias: str = "_anonopt_pyswarms") -> Any:
    installed = importlib.util.find_spec("pyswarms")
    if installed is None:
        raise ModuleNotFoundError("anonopt needs pyswarms")
    package, utils, reporter = (
        sys.modules.setdefault(name, ModuleType(name))
        for name in (alias, f"{alias}.utils", f"{alias}.utils.reporter")
    )
    package.__path__ = list(installed.submodule_search_locations or ())
    utils.__path__ = []
    vars(reporter)["Reporter"] = lambda logger: SimpleNamespace(logger=logger)
    return importlib.import_module(f"{alias}.backend")


_backend = _load_backend()


class Flight:
    """Moves particles by v = w·v + c1·r1·(own guide - x) + c2·r2·(leader - x), then x = x + v."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self._velocity = rebound(_backend.compute_velocity, np=SimpleNamespace(random=rng))
        # The other handlers keep hidden state, or fail on a gene whose bounds are equal.
        self._nearest = _backend.BoundaryHandler("nearest")
        self._clamp = _backend.VelocityHandler("unmodified")

    def move(
        self,
        positions: Genomes,
        velocities: Genomes,
        guides: Genomes,
        leader: Genomes,
        *,
        w: float,
        c1: float,
        c2: float,
    ) -> tuple[Genomes, Genomes]:
        """New positions, inside the bounds but not yet rounded, and new velocities."""
        swarm = SimpleNamespace(
            position=positions,
            velocity=velocities,
            pbest_pos=guides,
            best_pos=leader,
            options={"w": w, "c1": c1, "c2": c2},
        )
        reach = self.space.high - self.space.low
        swarm.velocity = self._velocity(swarm, (-reach, reach), self._clamp)
        bounds = (self.space.low, self.space.high)
        return _backend.compute_position(swarm, bounds, self._nearest), swarm.velocity

    def exemplars(self, bests: Genomes, learners: NDArray[np.intp], units: Any) -> Genomes:
        """Comprehensive learning: each unit of genes follows the fitter of two other particles.

        `bests` is sorted best first, `learners` are positions in it, and `units` gives each gene
        the number of its unit.
        """
        if len(bests) < 2:
            return bests[learners]
        others = self.rng.integers(
            len(bests) - 1, size=(2, len(learners), units.max(initial=0) + 1)
        )
        others += others >= learners[:, None]
        return bests[others.min(axis=0)[:, units], np.arange(len(units))]
