"""What a job says of its table as a survey."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anonopt.operators.generalization.options import BY_CLASS
from anonopt.privacy.surveys.sample import Sample, weights_in
from anonopt.tables.dataset import Dataset


@dataclass(frozen=True)
class Survey:
    """
    weight:           the column of weights, and `household` that of ids. Neither is searched on
    given_weights:    as the table has them; those of `sample` may be scaled to a population
    max_suppression:  the job's limit, of which the search may be given only a part.
    """

    sample: Sample
    weight: str | None
    household: str | None
    given_weights: np.ndarray | None
    max_suppression: float
    population_size: int | None

    @classmethod
    def of(
        cls, data: Dataset, population_size: int | None, max_suppression: float
    ) -> Survey | None:
        """By the roles `sample_weight` and `household`. None if the table is no sample."""
        weight, household = data.column("sample_weight"), data.column("household")
        if not (weight or household or population_size):
            return None
        given = weights_in(data, weight) if weight else None
        sample = Sample.of(data, population_size)
        return cls(sample, weight, household, given, max_suppression, population_size)

    def search_limits(self, recoding: str, isolated: float) -> list[float]:
        """The suppression that one search after another may use, until whole households fit.

        `isolated` is the share of the rows that no class can hold.
        """
        if self.sample.households is None:
            return [self.max_suppression]
        if recoding in BY_CLASS:  # Their classes have no row to spare, so each loss brings more.
            return list(dict.fromkeys([min(isolated, self.max_suppression), 0.0]))
        # A row takes its household along, and they take about as many again from small classes.
        sizes = np.bincount(self.sample.households)[self.sample.households]
        first = self.max_suppression / (2 * float(sizes.mean()))
        return list(dict.fromkeys([first, first / 4, 0.0]))
