"""The operator `cells`."""

from __future__ import annotations

import numpy as np

from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.partition_score import PartitionScore, gather
from anonopt.operators.generalization.local.prices import FORBIDDEN
from anonopt.operators.generalization.local.recoding import LocalRecoding
from anonopt.operators.generalization.local.tactics import NIMBLE, STARRING
from anonopt.operators.generalization.problem import Problem
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Codes

#: The rows that an exact class brings to a round beyond its k, for other classes to take.
SPARE_ROWS = 2


class CellSuppression(LocalRecoding):
    """The columns are those of `with_stars`, so loss grows by a column's weight with each star."""

    recoding = "cells"
    improve_share = 0.95
    # A starred class may take rows with any value in that column, so its partners lie far apart.
    block_classes = 160
    most_effort = 1000
    hot, cooling = 0.155, 0.33

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.frozen = True  # A row is removed only if no class could hold it.
        if self.tactics is NIMBLE:
            self.tactics = STARRING
        self._records = number_rows(self.rows.codes, len(problem.frame))

    def _typical(self, score: PartitionScore) -> tuple[float, float]:
        """Most rows cost nothing, so their mean is far less than the one star that a move risks."""
        typical, mixing = super()._typical(score)
        stars = self.prices.nodes["price"][self.prices.columns["start"][: self.prices.trees], -1]
        cheapest = min(stars[(stars > 0) & (stars < FORBIDDEN)], default=0.0)
        return max(typical, self.rates.label * cheapest), mixing

    def _deal(self, classes: Codes, k: int, rng: np.random.Generator) -> list[tuple[Slots, Codes]]:
        """Most of a large class of equal rows sits the round out, as a valid class of its own."""
        dealt, rates = super()._deal(classes, k, rng), self.rates
        has_price_of_size = rates.crowding or self.blending
        if len(self.rules.values) or self.problem.requirement.max_average_risk or has_price_of_size:
            return dealt
        starts, members = gather(classes)
        sizes, records = np.diff(starts), self._records[members]
        is_exact = np.equal(
            *(own.reduceat(records, starts[:-1]) for own in (np.minimum, np.maximum))
        )
        quotas = np.where(is_exact & (sizes >= 2 * k + SPARE_ROWS), k + SPARE_ROWS, sizes)
        takes_part, placed = np.ones(len(classes), bool), np.arange(starts[0], len(classes))
        takes_part[members[placed]] = placed < np.repeat(starts[:-1] + quotas, sizes)
        return [(own[takes_part[own]], homes[takes_part[own]]) for own, homes in dealt]
