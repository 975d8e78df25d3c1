"""What a job says of its table as a survey."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from anonopt.operators.generalization.options import BY_CLASS, GeneralizationOptions
from anonopt.privacy.surveys.sample import Sample, weights_in
from anonopt.tables.dataset import Dataset


@dataclass(frozen=True)
class Survey:
    """
    weight:           the column of weights, and `household` that of ids. Neither is searched on
    given_weights:    as the table has them; those of `sample` may be scaled to a population
    max_suppression:  the job's limit, of which the search may be given only a part. δ-presence is
                      counted for whole classes, so under it no household is removed
    """

    sample: Sample
    weight: str | None
    household: str | None
    given_weights: np.ndarray | None
    max_suppression: float

    @classmethod
    def of(cls, options: GeneralizationOptions, data: Dataset) -> Survey:
        weight = data.column("sample_weight")
        return cls(
            Sample.of(data, options.population_size),
            weight,
            data.column("household"),
            weights_in(data, weight) if weight else None,
            0.0 if options.household and options.delta_presence else options.max_suppression,
        )

    def search_limits(self, recoding: str) -> list[float]:
        """The suppression that one search after another may use, until whole households fit."""
        if self.sample.households is None:
            return [self.max_suppression]
        if recoding in BY_CLASS:  # Their classes have no row to spare, so each loss brings more.
            return [0.0]
        # A row takes its household along, and they take about as many again from small classes.
        sizes = np.bincount(self.sample.households)[self.sample.households]
        first = self.max_suppression / (2 * float(sizes.mean()))
        return list(dict.fromkeys([first, first / 4, 0.0]))
