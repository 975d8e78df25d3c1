"""A private sum, with its clipping bounds, its cap and its walk tuned for the least error."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from anonopt.engine.operator import Plan
from anonopt.errors import InputError
from anonopt.operators.network import base
from anonopt.operators.network.base import NetworkOperator, Setting
from anonopt.operators.network.options import MOST_HOPS
from anonopt.operators.network.pooling import Pool
from anonopt.operators.network.routes import Floats, Values
from anonopt.operators.network.statistics import Sum
from anonopt.operators.network.sums import SumProtocol
from anonopt.operators.network.users import Users
from anonopt.privacy.network.study import Study, walk_account
from anonopt.privacy.network.transcript import Draws, Transcript, Witness
from anonopt.privacy.noise import SystemRandomness
from anonopt.release.release import Figure, Release
from anonopt.search.space import Genomes, Integer

Bounds = tuple[float, float]

# Release noise takes about 20 µs a draw.
_MOST_TUNED_HOPS = 1_000_000
_TAIL_RANK = 5
# Fewer public values than this say too little about the tail to overrule given bounds.
_LEAST_TO_TIGHTEN = 50


@dataclass(frozen=True)
class Amounts:
    """Rows that hold a number, and whose they are."""

    values: Floats
    users: Users

    @classmethod
    def of(cls, values: Floats, users: Users) -> Amounts:
        present = ~np.isnan(values)
        return cls(values[present], users[present])

    def totals(self, bounds: Bounds, cap: int) -> Floats:
        return self.users.totals(np.clip(self.values, *bounds), cap)


class SumOperator(NetworkOperator):
    task = "sum"
    result_name = "sum"
    objective_name = "error"

    def __init__(
        self,
        setting: Setting,
        column: str,
        values: Floats,
        bounds: Bounds | None,
        caps: tuple[int, int],
        sample: Amounts | None,
    ) -> None:
        """With a `sample` to tune on, `bounds` are outer limits and the search may clip tighter."""
        self.column, self.private = column, Amounts.of(values, setting.users)
        self.sample, self.most_rows = sample and _with_unseen_tail(sample, bounds), caps[1]
        seen = self.sample.values if self.sample else np.empty(0)
        if bounds and len(seen) < _LEAST_TO_TIGHTEN:
            seen = seen[:0]
        self.lows = [0.0 - limit for limit in _limits(-seen, bounds and -bounds[0])]
        self.highs = _limits(seen, bounds and bounds[1])
        if self.lows[-1] == self.highs[-1] == 0:
            raise InputError(
                f"A sum of {column!r} needs the range of a value, which must not come from the "
                "private rows. Give --bounds LO,HI, or --public with a table of such values."
            )
        genes = [
            Integer("low", 0, len(self.lows) - 1),
            Integer("high", 0, len(self.highs) - 1),
            Integer("rows", *caps),
        ]
        most_hops = max(_MOST_TUNED_HOPS, setting.study.users)
        super().__init__(
            setting, genes + (base.walk_genes(setting, most_hops) if setting.walks else [])
        )

    def starts(self) -> Genomes:
        return self.genomes({"hops": self.study.users, "slack": 1, "closing": 4}, {"slack": 1})

    def error(self, values: Values) -> float:
        bias = 0.0
        if self.sample:
            wanted = self.sample.users.totals(self.sample.values, self.most_rows)
            kept = self.sample.totals(self._bounds(values), values["rows"])
            bias = self.setting.people * float(np.mean(kept - wanted))
        return math.hypot(self._protocol(values, self.study).standard_error(), bias)

    def release(self, plan: Plan) -> Release:
        values = self.space.decode(plan.genome)
        bounds, cap = self._bounds(values), values["rows"]
        protocol, totals = self._protocol(values, self.study), self.private.totals(bounds, cap)
        transcript: Transcript | Draws
        if isinstance(protocol, Pool):
            document, transcript, _ = self.pooled(protocol)
            value = document["value"]
        else:
            run = protocol.run(totals, randomness := Witness(SystemRandomness()))
            protocol, value = protocol.as_run(run), run.value
            transcript = Transcript(run.holders, run.contributed, randomness)
        settings = {"column": self.column, "bounds": bounds, "rows_per_user": cap}
        error, exact = protocol.standard_error(), float(self.private.values.sum())
        others = {
            trust: self._protocol(values, study).standard_error()
            for trust, study in self.baselines().items()
        }
        figures, warnings = base.baseline_report(error, others)
        clipped = int((np.clip(self.private.values, *bounds) != self.private.values).sum())
        interval = f"[{bounds[0]:g}, {bounds[1]:g}]"
        if clipped:
            warnings.append(f"{clipped:,} values lay outside {interval} and were clipped to it.")
        if gaps := len(self.setting.users.owners) - len(self.private.values):
            warnings.append(f"{gaps:,} rows hold no value, and add nothing to the sum.")
        return self.publish(
            protocol.account,
            transcript,
            {"value": value, "standard_error": error, **settings},
            columns={self.column: f"clipped to {interval} and summed, with noise"},
            settings=settings,
            measures={
                "exact_sum": exact,
                "clipped_sum": float(totals.sum()),
                "clipped_values": clipped,
                "rows_over_cap": self.private.users.over(cap),
                "standard_error": error,
                "baseline_standard_errors": others,
            },
            figures=[
                Figure("Sum (before: private)", f"{value:,.8g}", f"{exact:,.8g}"),
                *figures,
            ],
            warnings=base.cap_warnings(self.private.users, cap) + warnings,
            limits=[
                f"The sum is of clipped values, and a user with more than {cap:,} rows counts as "
                "that many rows of its mean. The standard error leaves out the bias this causes."
            ],
        )

    def _bounds(self, values: Values) -> Bounds:
        return self.lows[values["low"]], self.highs[values["high"]]

    def statistic(self, values: Values) -> Sum:
        return Sum(column=self.column, bounds=self._bounds(values), rows_per_user=values["rows"])

    def _protocol(self, values: Values, study: Study) -> SumProtocol | Pool:
        statistic, cap = self.statistic(values), values["rows"]
        if study.trust != "network" or study.unit != "user":
            return Pool.calibrated(study, statistic)
        # A missing row adds 0, so 0 is always in the range, and a user's number of rows is hidden.
        low, high = cap * min(statistic.bounds[0], 0), cap * max(statistic.bounds[1], 0)
        if study.topology == "ring":
            rounds = self.setting.visits or min(cap, MOST_HOPS // study.users)
            choices: list[SumProtocol | Pool] = [SumProtocol.calibrated(study, low, high, rounds)]
            if not self.setting.visits:
                choices.append(Pool.calibrated(study, statistic))
            return min(choices, key=lambda protocol: protocol.standard_error())
        shape = base.walk_shape(self.setting, values)
        if not (reason := walk_account(study, shape["visits"], shape["closing"]).fallback):
            if study.topology == "graph":
                shape["hops"] = self.covering_hops(shape["visits"])
            walk = SumProtocol.calibrated(study, low, high, **shape)
        local = Pool.calibrated(replace(study, trust="local"), statistic)
        setting = self.setting
        asked = (setting.hops, setting.visits, setting.closing) != (None, None, None)
        if not reason and (asked or walk.standard_error() <= local.standard_error()):
            return walk
        fallback = reason or "one draw by each user leaves less noise than a walk"
        return Pool(study, statistic, replace(local.account, fallback=fallback))


def _with_unseen_tail(sample: Amounts, bounds: Bounds | None) -> Amounts:
    """A sample's extremes fall short of a larger table's, so move each out by the tail's width."""
    values = sample.values.copy()
    if len(values) > _TAIL_RANK:
        order = np.argsort(values)
        ranked = values[order]
        values[order[-1]] += (ranked[-1] - ranked[-_TAIL_RANK]) * (ranked[-1] > 0)
        values[order[0]] += (ranked[0] - ranked[_TAIL_RANK - 1]) * (ranked[0] < 0)
    return Amounts(np.clip(values, *bounds) if bounds else values, sample.users)


def _limits(values: Floats, outer: float | None) -> list[float]:
    """Upper bounds worth trying, ascending: quantiles that crowd towards the top."""
    positive = values[values > 0]
    if not len(positive):
        return [outer or 0.0]
    tails = np.append(np.geomspace(0.5, 0.5 / len(positive), 40), 0)
    return sorted(set(np.quantile(positive, 1 - tails, method="higher").tolist()))
