"""The stock objectives: what a plug-in's plan costs on the yardstick, from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.plugins.options import TaskOptions
from anonopt.utility.classifiers import make_model
from anonopt.utility.objective import MEASURES, NEED_TARGET, parse_objective
from anonopt.utility.yardstick import Measured, Yardstick

#: What a plan makes of some rows, given a generator for its noise.
Simulation = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]

SAMPLE_ROWS = 5_000


class Judge:
    """It never shows a plan the test rows, so the accuracy that is reported is held out."""

    def __init__(self, frame: pd.DataFrame, yardstick: Yardstick, options: TaskOptions) -> None:
        usual = "loss" if yardstick.target is None else "accuracy,cosine"
        self.objective = parse_objective(options.objective or usual, (*MEASURES, "marginals"))
        self._frame, self._yardstick = frame, yardstick
        if (prediction := yardstick.prediction) is None:
            for measure in self.objective.keys() & NEED_TARGET:
                raise InputError(f"The objective {measure} needs a target. Name one with --target.")
            self._members = np.random.default_rng(options.seed).permutation(len(frame))
            return
        self._others, self._members = np.split(prediction.tuning, [len(prediction.tuning) // 3])
        self._blind = yardstick.blind_score(self._members, self._others)
        quick = make_model("boosting", options.seed, regression=prediction.target.is_quantity)
        self._quick = quick.set_params(max_iter=15, learning_rate=0.4, max_leaf_nodes=12)

    def cost(self, simulate: Simulation, artificial: bool, thorough: bool) -> float:
        """Unless `thorough`, on a sample and with a small model. All plans get the same noise."""
        members = self._members if thorough else self._members[:SAMPLE_ROWS]
        rows = self._frame.iloc[members].reset_index(drop=True)
        table = simulate(rows, np.random.default_rng(self._yardstick.seed))
        measured = Measured(self._yardstick, table, members, aligned=not artificial)
        return sum(
            weight * self._cost(measure, measured, simulate, thorough)
            for measure, weight in self.objective.items()
        )

    def _cost(self, measure: str, own: Measured, simulate: Simulation, thorough: bool) -> float:
        if measure == "marginals":
            return own.marginal_error(3)
        if measure == "accuracy":
            others, projected = self._others if thorough else self._others[:SAMPLE_ROWS], None
            if own.vectors:
                rows = self._frame.iloc[others].reset_index(drop=True)
                projected = simulate(rows, np.random.default_rng([self._yardstick.seed, 1]))
            score = own.score(others, projected, None if thorough else self._quick)[0]
            return (1 - score) / max(1 - self._blind, 1e-9)
        if not own.aligned:
            raise InputError(
                f"Made-up rows have no {measure}. Use --objective with marginals or accuracy."
            )
        return 1 - own.cosine() if measure == "cosine" else getattr(own, measure)()
