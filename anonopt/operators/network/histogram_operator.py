"""A private histogram, with its bins, its cap and its walk tuned for the least error."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.engine.operator import Plan
from anonopt.errors import InputError
from anonopt.operators.network import base
from anonopt.operators.network.base import NetworkOperator, Setting
from anonopt.operators.network.bins import Binning
from anonopt.operators.network.histograms import HistogramProtocol
from anonopt.operators.network.options import MOST_HOPS
from anonopt.operators.network.pooling import Pool
from anonopt.operators.network.routes import Floats, Integers, Values
from anonopt.operators.network.statistics import Histogram
from anonopt.operators.network.users import Users
from anonopt.privacy.network.study import Study
from anonopt.privacy.network.transcript import Draws, Transcript, Witness
from anonopt.privacy.noise import Randomness, SystemRandomness
from anonopt.release.release import Figure, Release
from anonopt.search.space import Genomes, Integer


@dataclass(frozen=True)
class Tallies:
    """Rows that fall in some cell, and whose they are."""

    cells: Integers
    users: Users

    @classmethod
    def of(cls, binning: Binning, values: pd.Series, users: Users) -> Tallies:
        cells = binning.locate(values)
        return cls(cells[cells >= 0], users[cells >= 0])

    def answers(self, groups: Integers, cap: int, randomness: Randomness) -> Integers:
        """`cap` answers for each user, in random order: some of its rows, and then "no row"."""
        truths = np.full((self.users.count, cap), groups.max() + 1)
        places = self.users.places(randomness)
        kept = places < cap
        truths[self.users.owners[kept], places[kept]] = groups[self.cells[kept]]
        order = np.argsort(randomness.uniform(truths.size).reshape(truths.shape), axis=1)
        return np.take_along_axis(truths, order, axis=1)


class HistogramOperator(NetworkOperator):
    task = "histogram"
    result_name = "histogram"
    objective_name = "error"

    def __init__(
        self,
        setting: Setting,
        values: pd.Series,
        binning: Binning,
        caps: tuple[int, int],
        sample: Tallies | None,
    ) -> None:
        users = setting.study.users
        if users * caps[0] > MOST_HOPS:
            raise InputError(
                f"{users:,} users with {caps[0]:,} rows each would give more than the limit of "
                f"{MOST_HOPS:,} answers. Lower --rows-per-user."
            )
        self.column, self.binning, self.rows = str(values.name), binning, len(values)
        self.private = Tallies.of(binning, values, setting.users)
        self.sample = sample if sample and len(sample.cells) else None
        self.most_rows = min(caps[1], MOST_HOPS // users)
        genes = [*binning.genes, Integer("rows", caps[0], self.most_rows)]
        if setting.walks and setting.study.topology == "complete" and not setting.hops:
            genes.append(base.scale("hops per answer", 0.5, 4))
        super().__init__(setting, genes)

    def starts(self) -> Genomes:
        return self.genomes(*self.binning.guesses())

    def error(self, values: Values) -> float:
        """The distance to the cells' true counts, if each bin is spread evenly over its cells."""
        groups = self.binning.groups(values)
        sizes = np.bincount(groups)
        wanted, kept = self._expected(self.most_rows), self._expected(values["rows"])
        counts = np.bincount(groups, kept).astype(float)
        bias = float(np.sum((wanted - (counts / sizes)[groups]) ** 2))
        if self.sample:
            # A sample is rougher than the table that it stands for, which would favour fine bins.
            roughness = self.setting.people / self.sample.users.count * counts @ (1 - 1 / sizes)
            bias = max(bias - roughness, 0)
        protocol = self._protocol(values, len(sizes), self.study, roughly=True)
        return math.sqrt(bias + np.sum(protocol.variances(counts) / sizes))

    def release(self, plan: Plan) -> Release:
        values = self.space.decode(plan.genome)
        groups, labels = self.binning.groups(values), self.binning.labels(values)
        protocol, cap = self._protocol(values, len(labels), self.study), values["rows"]
        transcript: Transcript | Draws
        if isinstance(protocol, Pool):
            _, transcript, (counts,) = self.pooled(protocol)
        else:
            randomness = Witness(SystemRandomness())
            run = protocol.run(self.private.answers(groups, cap, randomness), randomness)
            protocol, counts = protocol.as_run(run), run.counts
            transcript = Transcript(run.holders, run.contributed, randomness, len(labels))
        # From the noised counts: the true ones must not show through the standard errors.
        errors = np.sqrt(protocol.variances(counts))
        exact = np.bincount(groups[self.private.cells], minlength=len(labels))
        others = {
            trust: _typical(self._protocol(values, len(labels), study).variances(counts))
            for trust, study in self.baselines().items()
        }
        figures, warnings = base.baseline_report(_typical(errors**2), others)
        if outside := self.rows - len(self.private.cells):
            warnings.append(f"{outside:,} of {self.rows:,} rows are empty or fall in no bin.")
        settings = {"column": self.column, "bins": labels, "rows_per_user": cap}
        missed = _typical((counts - exact) ** 2)
        return self.publish(
            protocol.account,
            transcript,
            {
                "value": dict(zip(labels, counts.tolist(), strict=True)),
                "standard_error": dict(zip(labels, errors.tolist(), strict=True)),
                **settings,
            },
            columns={self.column: f"counted in {len(labels):,} bins, with noise"},
            settings=settings,
            measures={
                "exact_counts": dict(zip(labels, exact.tolist(), strict=True)),
                "root_mean_square_error": missed,
                "rows_in_no_bin": outside,
                "rows_over_cap": self.private.users.over(cap),
                "baseline_standard_errors": others,
            },
            figures=[Figure("Error per bin (private)", f"{missed:.4g}"), *figures],
            warnings=base.cap_warnings(self.private.users, cap) + warnings,
            limits=[
                f"Only rows that fall in a bin are counted, and a user's count for {cap:,} at "
                "most; the standard errors leave that out. An unbiased count can be negative."
            ],
        )

    def statistic(self, values: Values) -> Histogram:
        return Histogram(
            column=self.column,
            rows_per_user=values["rows"],
            bins=tuple(self.binning.labels(values)),
            groups=self.binning.groups(values).tolist(),
            **self.binning.outline(),
        )

    def _expected(self, cap: int) -> Floats:
        """The count that each cell would have."""
        if self.sample is None:
            return self.binning.synthetic_shares() * self.setting.people * cap
        counts = np.bincount(self.sample.cells, self.sample.users.weights(cap), self.binning.cells)
        return counts.astype(float) * (self.setting.people / self.sample.users.count)

    def _protocol(
        self, values: Values, bins: int, study: Study, *, roughly: bool = False
    ) -> HistogramProtocol | Pool:
        if study.trust == "central" or study.unit != "user":
            return Pool.calibrated(study, self.statistic(values))
        cap, hops = values["rows"], self.setting.hops or 0
        if "hops per answer" in values:
            hops = min(round(values["hops per answer"] * cap * study.users), MOST_HOPS)
        elif study.trust == "network" and study.topology == "graph":
            hops = self.covering_hops(cap)
        return HistogramProtocol.calibrated(study, bins, cap, hops, roughly=roughly)


def _typical(squares: Floats) -> float:
    return math.sqrt(np.mean(squares))
