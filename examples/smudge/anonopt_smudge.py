"""`anonopt smudge`: round each quasi-identifier to a grid, and add Laplace noise.

Noise grows with a column's range, so the search tunes how much of each tail is clipped, along with
the grid's step and the column's share of ε.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from anonopt import InputError
from anonopt.extend import (
    Choice,
    Dataset,
    Grid,
    LaplaceNoise,
    Method,
    Names,
    Real,
    Release,
    Space,
    TableOperator,
    TaskOptions,
    option,
)


class SmudgeOptions(TaskOptions):
    """Round columns of numbers, and add Laplace noise to them."""

    qi: Names = option(..., "The columns of numbers to protect.", "a,b,c", min_length=1)
    epsilon: float = option(..., "The privacy budget of one row.", "E", gt=0)


class Smudging(TableOperator):
    def __init__(self, options: SmudgeOptions, data: Dataset) -> None:
        self.epsilon, self.published = options.epsilon, list(data.columns(*data.roles))
        self.numbers = {name: _numbers(data.frame[name]) for name in data.roles["qi"]}
        self.space = Space(
            [
                gene
                for name in self.numbers
                for gene in (
                    Real(f"tail of {name}", 0.01, 0.3, log=True, block=name),
                    Choice(f"steps of {name}", (1, 2, 4, 8, 16, 32), block=name),
                    Real(f"share of {name}", 0.05, 1, log=True, block=name),
                )
            ]
        )

    def grids(self, genes: dict[str, Any]) -> dict[str, Grid]:
        """Their ends are round numbers, since they are published."""
        grids = {}
        for name, numbers in self.numbers.items():
            tail = genes[f"tail of {name}"]
            low, high = np.quantile(numbers, [tail, 1 - tail]).tolist()
            step = float(f"{(high - low or abs(high) or 1) / genes[f'steps of {name}']:.1g}")
            first = math.floor(low / step)
            steps = max(math.ceil(high / step) - first, 1)
            low = float(f"{first * step:.12g}")
            grids[name] = Grid(low, step, steps, genes[f"share of {name}"])
        return grids

    def simulate(
        self, genes: dict[str, Any], rows: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        return LaplaceNoise.simulate(rows[self.published], self.grids(genes), self.epsilon, rng)

    def publish(self, genes: dict[str, Any], rows: pd.DataFrame) -> Release:
        return _release(rows[self.published], self.grids(genes), self.epsilon)


class Smudge(Method[SmudgeOptions]):
    command, options, spends_epsilon = "smudge", SmudgeOptions, True

    def build(self, options: SmudgeOptions, data: Dataset) -> Smudging:
        return Smudging(options, data)

    def apply(self, plan: Mapping[str, Any], options: Any, data: Dataset) -> Release:
        try:
            grids = {name: Grid(**plan["grids"][name]) for name in data.roles["qi"]}
            epsilon = float(plan["epsilon"])
        except (KeyError, TypeError, ValueError):
            raise InputError(
                "The plan is damaged: it needs epsilon, and a grid a column."
            ) from None
        return _release(data.frame[list(data.columns(*data.roles))], grids, epsilon)


def _numbers(cells: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float)
    if np.isfinite(numbers).sum() <= len(cells) / 2:
        raise InputError(f"smudge takes columns of numbers, and {cells.name!r} is not one.")
    return numbers[np.isfinite(numbers)]


def _release(rows: pd.DataFrame, grids: dict[str, Grid], epsilon: float) -> Release:
    noise = LaplaceNoise(rows, grids, epsilon)
    done = {name: f"in steps of {grid.step:g}, with Laplace noise" for name, grid in grids.items()}
    return Release(
        table=noise.table,
        claims=[noise],
        columns=dict.fromkeys(rows, "unchanged") | done,
        plan={"epsilon": epsilon, "grids": {name: asdict(grid) for name, grid in grids.items()}},
    )
