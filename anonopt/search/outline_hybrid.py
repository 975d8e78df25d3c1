"""The hybrid for an operator that has outlines, and refines plans by itself."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anonopt.search.base import Search, State
from anonopt.search.genetics import Genetics
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Space
from anonopt.search.steps import Stepper
from anonopt.search.swarm import Outlines, Swarm

POPULATION = 6
#: Two plans are in one niche if no part's detail differs by more than this.
NICHE = 0.3
#: At first the swarm flies several times for each brood, so that refinement starts in a good place.
EARLY_GENERATIONS, EARLY_FLIGHTS = 30, 3
REFINED_PER_BROOD = 4
# A child that is a little infeasible is still worth refining, which will mend that.
_PRICE_OF_VIOLATION = 3.0


class OutlineHybrid(Search):
    """The population makes the large moves, and leaves the small ones to `Operator.refine`.

    The swarm (PSO) shares detail out among the parts, and hands over its best outline each time
    that it settles. The GA crosses whole parts of refined plans, and mutates one by moving detail
    from part to part. The population keeps only the best plan of each niche.
    """

    kept = ("members", "scores")
    particles, crosses, mutants = 12, 16, 12

    def __init__(self, space: Space, seed: int = 0, *, outlines: Outlines, **options: Any) -> None:
        super().__init__(space, seed, **options)
        self.outlines, self.swarm = outlines, Swarm(outlines, self.particles, self.rng)
        self.genetics, self.stepper = Genetics(space), Stepper(space, self.rng)
        self.members, self.scores = self.nobody, Scores([])
        self._details = outlines.details(self.nobody)
        self._sizes, self._promising = [0, 0], self.nobody

    def propose(self) -> Genomes:
        if len(self.members) == 0:
            return self.legal(self.founders(2))
        flown = crossed = mutated = self.nobody
        if self.particles:
            flown = self.outlines.drawn(self.swarm.fly(), self.members[0])
        if self._is_brood(self.generation):
            crossed, mutated = self._crossed(), self._mutated()
        parts, self._sizes = [flown, crossed, mutated], [len(flown), len(crossed)]
        # A small space runs out of outlines long before it runs out of plans.
        if self.fruitless or not any(map(len, parts)):
            parts.append(self.legal(self.stepper.step(np.tile(self.members, (4, 1)))))
        return np.vstack(parts)

    def legal_proposal(self) -> Genomes:
        """Whole parts of legal genomes make a legal genome, and long ones are slow to repair."""
        return self.propose()

    def learn(self, genomes: Genomes, scores: Scores) -> None:
        flown, crossed = np.cumsum(self._sizes)
        if flown:
            self.swarm.learn(scores[:flown])
        cost = np.log(np.maximum(scores.objectives[:, 0], 1e-12))
        order = np.argsort(cost + _PRICE_OF_VIOLATION * scores.violations, kind="stable")
        children = order[(order >= flown) & ~self._is_member(scores)[order]]
        crosses, mutants = children[children < crossed], children[children >= crossed]
        self._promising = genomes[np.r_[crosses[:1], mutants[:1], crosses[1:2], mutants[1:3]]]
        best = scores.order()[:2]
        self._admit(genomes[best], scores[best])

    def worth_refining(self) -> Genomes:
        """The leader, a settled swarm's best, and the best children; failing those, the members."""
        if not self._is_brood(self.generation - 1):
            return self.nobody
        landed = self.nobody
        if self.swarm.has_settled:
            landed = self.outlines.drawn(self.swarm.leader, self.members[0])
            self.swarm.scatter()
        others = self.members[np.arange(REFINED_PER_BROOD - 1) % len(self.members)]
        return np.vstack([self.members[:1], landed, self._promising, others])[:REFINED_PER_BROOD]

    def adopt(self, genomes: Genomes, scores: Scores) -> None:
        super().adopt(genomes, scores)
        self._admit(genomes, scores)

    def state(self) -> State:
        return super().state() | self.swarm.state()

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        super().restore(state)
        self._details = self.outlines.details(self.members)
        if "credit" not in state:  # That is a checkpoint of the plain hybrid, which has no swarm.
            self.swarm.restore(state)

    def _is_brood(self, generation: int) -> bool:
        is_early = self.particles and generation < EARLY_GENERATIONS
        return not is_early or generation % EARLY_FLIGHTS == EARLY_FLIGHTS - 1

    def _crossed(self) -> Genomes:
        if len(self.members) < 2 or not self.crosses:
            return self.nobody
        self.genetics.reseed(self.rng)
        parents = self.genetics.tournament(len(self.members), 2 * self.crosses, 0.9)
        couples = zip(parents[::2], parents[1::2], strict=True)
        cross, members = self.genetics.cross_by_blocks, self.members
        children = [cross(members[one], members[other]) for one, other in couples if one != other]
        return np.vstack([self.nobody, *children])

    def _mutated(self) -> Genomes:
        """One part gets more detail or less. Half the time it takes its gain from another part."""
        rng, mutants = self.rng, [self.nobody]
        for row in (len(self.members) * rng.random(self.mutants) ** 3).astype(int):
            details = self._details[row].copy()
            gainer = int(rng.integers(len(details)))
            givers = np.flatnonzero((details > 0) & (np.arange(len(details)) != gainer))
            if len(givers) and rng.random() < 0.5:
                giver, step = int(givers[rng.integers(len(givers))]), rng.uniform(0.2, 1.0)
                details[giver] -= step
                parts = {gainer, giver}
            else:
                step, parts = rng.normal(0, 0.5), {gainer}
            details[gainer] += step
            mutants.append(self.outlines.drawn(details[None], self.members[row], parts))
        return np.vstack(mutants)

    def _is_member(self, scores: Scores) -> NDArray[np.bool_]:
        """A plan with a member's very scores is taken to be that member."""
        is_equal = scores.objectives[:, :1] == self.scores.objectives[:, 0]
        return np.any(is_equal & (scores.violations[:, None] == self.scores.violations), axis=1)

    def _admit(self, genomes: Genomes, scores: Scores) -> None:
        has_chance = ~self._is_member(scores)
        if len(self.members) >= POPULATION:
            has_chance &= scores.beats(self.scores[-1:])
        genomes, scores = genomes[has_chance], scores[has_chance]
        details = self.outlines.details(genomes)
        if len(self.members):
            genomes, details = np.vstack([self.members, genomes]), np.r_[self._details, details]
            scores = Scores.join([self.scores, scores])
        is_near = np.abs(details[:, None] - details).max(axis=2) <= NICHE
        chosen: list[int] = []
        for row in scores.order().tolist():
            if len(chosen) < POPULATION and not is_near[row, chosen].any():
                chosen.append(row)
        self.members, self._details, self.scores = genomes[chosen], details[chosen], scores[chosen]
