"""Several operators under one search: the product of their spaces is one genome."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from anonopt.engine.operator import Operator, Plan
from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Space


class Composed(Operator):
    """By default the parts' objectives add up, and so do their violations.

    A subclass writes `release`: only it can know what the parts' guarantees amount to together,
    since one part's output may give back what another hid.
    """

    def __init__(self, parts: Mapping[str, Operator]) -> None:
        self.parts = dict(parts)
        self.space = Space.product({name: part.space for name, part in parts.items()})
        ends = list(accumulate(len(part.space) for part in parts.values()))
        self._genes = dict(zip(parts, map(slice, [0, *ends], ends), strict=False))
        self.finalists = max(part.finalists for part in parts.values())
        self.refine_effort = sum(part.refine_effort for part in parts.values())
        self.patience = max(part.patience for part in parts.values())

    @abstractmethod
    def release(self, plan: Plan) -> Release: ...

    def split(self, genomes: Genomes) -> dict[str, Genomes]:
        """Each part's share of one genome, or of many."""
        return {name: genomes[..., genes].copy() for name, genes in self._genes.items()}

    def evaluate(self, genomes: Genomes) -> Scores:
        return _total([part.evaluate(own) for part, own in self._each(genomes)])

    def confirm(self, genomes: Genomes) -> Scores:
        return _total([part.confirm(own) for part, own in self._each(genomes)])

    def safer(self, genome: Genomes) -> Genomes:
        """The refused parts retreat side by side, and one with fewer plans stays at its last."""
        ladders = []
        for part, own in self._each(genome):
            plans = part.safer(own)
            retreats = len(plans) and not part.confirm(own[None]).feasible[0]
            ladders.append(np.vstack([own, plans]) if retreats else own[None])
        rungs = np.arange(1, max(map(len, ladders)))
        return np.hstack([ladder[np.minimum(rungs, len(ladder) - 1)] for ladder in ladders])

    def warm_up(self) -> None:
        for part in self.parts.values():
            part.warm_up()

    def starts(self) -> Genomes:
        """The parts' starts side by side, first with first; a part with fewer repeats its own."""
        own = [part.starts() for part in self.parts.values()]
        count = max(map(len, own))
        columns = [
            np.resize(starts if len(starts) else part.space.low, (count, len(part.space)))
            for part, starts in zip(self.parts.values(), own, strict=True)
        ]
        return np.hstack(columns)

    def repair(self, genomes: Genomes) -> Genomes:
        return np.hstack([part.repair(own) for part, own in self._each(genomes)])

    def refine(self, genome: Genomes, effort: int, seed: int) -> Genomes:
        refined = [
            part.refine(own, effort * part.refine_effort // max(self.refine_effort, 1), seed)
            for part, own in self._each(genome)
        ]
        return np.hstack(refined)

    def why_infeasible(self, closest: Genomes) -> str:
        reasons = [
            part.why_infeasible(own)
            for part, own in self._each(closest)
            if not part.confirm(own[None]).feasible[0]
        ]
        return " ".join(reasons) or super().why_infeasible(closest)

    def _each(self, genomes: Genomes) -> list[tuple[Operator, Genomes]]:
        return [(self.parts[name], own) for name, own in self.split(genomes).items()]


def _total(parts: list[Scores]) -> Scores:
    """Sum by position; a part with fewer objectives adds nothing to the later ones."""
    objectives = np.zeros((len(parts[0]), max(part.objectives.shape[1] for part in parts)))
    for part in parts:
        objectives[:, : part.objectives.shape[1]] += part.objectives
    return Scores(objectives, sum(part.violations for part in parts))
