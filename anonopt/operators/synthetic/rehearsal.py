"""Try settings on a stand-in for the private rows, with simulated noise. It spends no privacy."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anonopt.operators.synthetic.candidates import judged
from anonopt.operators.synthetic.curator import CodedRows
from anonopt.operators.synthetic.marginals import Codes, Layout, holds
from anonopt.operators.synthetic.rounds import Settings, first_rows, play_rounds
from anonopt.operators.synthetic.survey import Survey
from anonopt.privacy.noise import SimulatedRandomness
from anonopt.privacy.zcdp import Ledger

#: A rehearsal is small, so that many fit in the time of one real fit.
_COLUMNS, _FITTED_ROWS, _STAND_IN_ROWS = 9, 5000, 30_000


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """`table` holds public rows, or rows that were fitted to earlier noisy counts."""

    survey: Survey
    table: Codes
    rho: float
    cap: int
    target: int | None

    @classmethod
    def of(
        cls,
        survey: Survey,
        table: Codes,
        rho: float,
        cap: int,
        target: int | None,
        rng: np.random.Generator,
    ) -> Rehearsal:
        """On some of the columns, the target first, with their part of the budget."""
        order = sorted(rng.permutation(len(table)).tolist(), key=lambda place: place != target)
        places, names = order[:_COLUMNS], list(survey.columns)
        part = Survey({names[p]: survey.columns[names[p]] for p in places}, survey.total)
        table = table[places].take(rng.permutation(table.shape[1])[:_STAND_IN_ROWS], axis=1)
        return cls(part, table, rho * len(places) / len(names), cap, None if target is None else 0)

    def error(self, settings: Settings, seed: int) -> float:
        """The mean distance over pairs and triples. Those with the target make up half of it."""
        rng, weight = np.random.default_rng(seed), self.survey.total / self.table.shape[1]
        ledger = Ledger(self.rho, 0, SimulatedRandomness(seed))
        columns = {}
        for codes, (name, own) in zip(self.table, self.survey.columns.items(), strict=True):
            counts = np.bincount(codes, minlength=len(own.domain)) * weight
            columns[name] = replace(own, counts=rng.normal(counts, own.sigma))
        survey = Survey(columns, self.survey.total)
        rows = first_rows(survey, rng, _FITTED_ROWS)
        stand_in = CodedRows(self.table, list(columns), ledger, self.cap, weight)
        play_rounds(rows, survey, stand_in, settings, self.target)

        sets = [
            own for order in (2, 3) for own in judged(self.survey, order, np.random.default_rng(0))
        ]
        layout = Layout(sets or [own.marginal for own in survey.measurements])
        gaps = np.abs(rows.expected(layout) - layout.count(self.table) / self.table.shape[1])
        errors = layout.sums(gaps) / 2
        favoured = [holds(marginal, self.target) for marginal in layout.marginals]
        return float(errors.mean() + (errors[favoured] if any(favoured) else errors).mean()) / 2
