"""The stock claim of differential privacy: numbers on a grid, with exact Laplace noise.

No check of a file can show that noise was added to it. So anonopt draws the noise itself, and the
claim checks that the file holds just those draws.
"""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.errors import InputError
from anonopt.privacy import discrete
from anonopt.privacy.claims import Written
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.models import Requirement
from anonopt.privacy.separation import ACCEPTED_INPUT
from anonopt.privacy.verifier import rejected, verify_generalized
from anonopt.tables.dataset import Dataset
from anonopt.tables.values import NUMBER, matches

MOST_STEPS = 2**40


@dataclass(frozen=True)
class Grid:
    """The values `low`, `low + step`, and so on for `steps` steps. It is published.

    share:  this column's part of ε, in proportion to the other columns'
    """

    low: float
    step: float
    steps: int
    share: float = 1.0

    def __post_init__(self) -> None:
        is_whole = isinstance(self.steps, Integral) and 0 < self.steps < MOST_STEPS
        is_sound = is_whole and self.step > 0 and self.share > 0
        if not (is_sound and math.isfinite(self.low + self.step * self.steps + self.share)):
            raise InputError(f"{self} needs finite ends, and a step, steps and a share above 0.")

    def places(self, cells: pd.Series) -> NDArray[np.int64]:
        """Each cell alone gives its nearest step. One that is no number gets the middle step."""
        codes, texts = pd.factorize(cells)
        places, is_number = np.full(len(texts), self.steps // 2), matches(texts, NUMBER)
        numbers = np.array([float(text) for text in texts[is_number]])
        places[is_number] = np.rint(np.clip((numbers - self.low) / self.step, 0, self.steps))
        return places[codes]

    def values(self, places: NDArray[np.int64]) -> NDArray[np.str_]:
        """As text, without the stray digits that floats would add."""
        distinct, codes = np.unique(np.clip(places, 0, self.steps), return_inverse=True)
        low, step = Decimal(str(self.low)), Decimal(str(self.step))
        texts = [f"{(low + step * place).normalize():f}" for place in distinct.tolist()]
        return np.array(texts, dtype=str)[codes]


class LaplaceNoise:
    """Making one draws the noise, from the operating system. `table` is what to publish.

    Each column with a grid is rounded to it, moved by discrete Laplace noise, and clipped to it.
    The other columns of `rows` stay as they are, and are not covered.
    """

    def __init__(self, rows: pd.DataFrame, grids: Mapping[str, Grid], epsilon: float) -> None:
        self._source, self._grids, self._epsilon = rows.copy(), dict(grids), epsilon
        self._drawn, below = rows.copy(), random.SystemRandom().randrange
        for name, scale in _scales(grids, epsilon).items():
            grid = grids[name]
            noise = (discrete.laplace(scale, below) for _ in range(len(rows)))
            bounded = [max(-grid.steps, min(own, grid.steps)) for own in noise]
            self._drawn[name] = grid.values(grid.places(rows[name]) + np.array(bounded, np.int64))

    @property
    def table(self) -> pd.DataFrame:
        return self._drawn.copy()

    @staticmethod
    def simulate(
        rows: pd.DataFrame, grids: Mapping[str, Grid], epsilon: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        """A table with the same distribution, quickly and from a seed. It protects nobody."""
        table = rows.copy()
        for name, scale in _scales(grids, epsilon).items():
            grid, waits = grids[name], np.floor(rng.exponential(float(scale), (2, len(rows))))
            noise = np.clip(waits[0] - waits[1], -grid.steps, grid.steps).astype(np.int64)
            table[name] = grid.values(grid.places(rows[name]) + noise)
        return table

    def guarantee(self) -> Guarantee:
        names = ", ".join(self._grids)
        return Guarantee(
            kind="differential",
            statement=(
                f"Differentially private in {names}, with ε = {self._epsilon:g}: changing those "
                "values in one row changes the chance of any release by at most a factor of e^ε."
            ),
            parameters={"epsilon": self._epsilon, "delta": 0},
            covers=tuple(self._grids),
            assumptions=(
                "One row is one person. Someone with several rows spends ε for each.",
                "The grids, and each column's share of ε, do not depend on the private rows.",
                ACCEPTED_INPUT,
            ),
            limits=(
                "Every row is published, so this does not hide who is in the table.",
                "Any other published column is unchanged. It can single a row out, and what it "
                f"tells of {names} is not limited.",
                "Noisy values are clipped to their column's range, which biases means. A cell "
                "that is missing or is no plain number, such as $5 or >=90, is published as the "
                "middle of the range, with noise.",
            ),
        )

    def check(self, written: Written, data: Dataset) -> None:
        for name in self._source:
            if name not in data.frame or not _same(self._source[name], data.frame[name]):
                raise rejected(f"the noise was added to other values than the input's {name!r}")
        for name in self._grids:
            if name not in written.aligned or not _same(self._drawn[name], written.aligned[name]):
                raise rejected(f"the column {name!r} does not hold just the noisy values")
        verify_generalized(
            written.table,
            original=data.frame,
            aligned=written.aligned,
            qi=(),
            requirement=Requirement(k=1, max_suppression=0),
            hierarchies={},
            exempt=self._grids,
        )


def _scales(grids: Mapping[str, Grid], epsilon: float) -> dict[str, Fraction]:
    """In steps. Fractions, so that the columns' parts add up to ε exactly."""
    if not grids or not 1e-9 <= epsilon < math.inf:
        raise InputError("Laplace noise needs at least one column, and a finite epsilon above 0.")
    unit = Fraction(epsilon) / sum(Fraction(grid.share) for grid in grids.values())
    return {name: int(grid.steps) / (unit * Fraction(grid.share)) for name, grid in grids.items()}


def _same(ours: pd.Series, theirs: pd.Series) -> bool:
    return ours.index.equals(theirs.index) and ours.tolist() == theirs.tolist()
