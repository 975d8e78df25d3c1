"""What every search shares: ask and tell, a memory of scored plans, and the best found so far."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Space

ARCHIVE_SIZE = 32
FRONT_SIZE = 400
MEMORY_SIZE = 500_000
# After this many generations without one new plan, the space counts as exhausted.
BARREN_LIMIT = 40

State = dict[str, NDArray[Any]]


class Search(ABC):
    """The caller owns the loop:

        while len(genomes := search.ask()):
            search.tell(evaluate(genomes))

    `ask` returns only legal genomes that have not been scored, and none once it finds no more.
    `archive` holds the best distinct genomes, best first, with the whole Pareto front when there
    are several objectives. One seed and the same scores give the same genomes.
    """

    #: Attributes (arrays, scores and numbers) that `state` saves for a subclass.
    kept: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self,
        space: Space,
        seed: int = 0,
        *,
        starts: Genomes | None = None,
        repair: Callable[[Genomes], Genomes] = np.asarray,
    ) -> None:
        self.space, self._repair = space, repair
        self.rng = np.random.default_rng(seed)
        self.nobody = np.empty((0, len(space)))
        self.starts = self.nobody if starts is None else starts
        self.archive, self.archive_scores = self.nobody, Scores([])
        self.generation = 0
        #: How many generations running have had no new plan.
        self.fruitless = 0
        self._memory: dict[int, NDArray[np.float64]] = {}
        self._asked: tuple[Genomes, list[int], list[int]] | None = None

    @abstractmethod
    def propose(self) -> Genomes:
        """The next generation. It may repeat plans, which are then scored from memory."""

    @abstractmethod
    def learn(self, genomes: Genomes, scores: Scores) -> None:
        """Take in the scores of the proposed generation, in its order."""

    def worth_refining(self) -> Genomes:
        """Genomes that this search would like improved locally and given back through `adopt`."""
        return self.nobody

    def adopt(self, genomes: Genomes, scores: Scores) -> None:
        """Take in plans that were found and scored outside the search."""
        self._remember(genomes, _fingerprints(genomes), scores)

    def ask(self) -> Genomes:
        for turn in range(BARREN_LIMIT):
            self.fruitless = turn
            genomes = self.legal_proposal()
            keys = _fingerprints(genomes)
            fresh = np.flatnonzero(self._unseen(keys)).tolist()
            self._asked = genomes, keys, fresh
            if fresh:
                return genomes[fresh]
            self._advance()
        return self.nobody

    def tell(self, scores: Scores) -> None:
        """Score what `ask` returned. A budget that runs out may score only the first few."""
        if self._asked is None:
            raise RuntimeError("tell must follow ask")
        genomes, keys, fresh = self._asked
        if len(scores) > len(fresh):
            raise ValueError(f"{len(scores)} scores were told for {len(fresh)} plans")
        told = fresh[: len(scores)]
        if told:
            self._remember(genomes[told], [keys[row] for row in told], scores)
        if len(told) == len(fresh):
            self._advance()

    def legal(self, positions: Genomes) -> Genomes:
        return self._repair(self.space.snap(positions))

    def legal_proposal(self) -> Genomes:
        return self.legal(self.propose())

    def is_new(self, genomes: Genomes) -> NDArray[np.bool_]:
        """Which genomes are neither in the memory nor earlier in the list."""
        return self._unseen(_fingerprints(genomes))

    def founders(self, size: int) -> Genomes:
        """A population at random, led by the starts if it is the first."""
        starts = self.starts if self.generation == 0 else self.nobody
        return np.vstack([starts, self.space.sample(self.rng, max(size - len(starts), 0))])

    def state(self) -> State:
        """Everything that a search of the same kind needs to go on, taken after `tell`."""
        state = {
            "rng": np.array(json.dumps(self.rng.bit_generator.state)),
            "memory.keys": np.array(list(self._memory), dtype=np.uint64),
            "memory.scores": np.array(list(self._memory.values())),
        }
        for name in ("archive", "archive_scores", "generation", *self.kept):
            value = getattr(self, name)
            state[name] = value.packed() if isinstance(value, Scores) else np.array(value)
        return state

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.rng.bit_generator.state = json.loads(str(state["rng"]))
        self._memory = dict(zip(state["memory.keys"].tolist(), state["memory.scores"], strict=True))
        for name in ("archive", "archive_scores", "generation", *self.kept):
            stored = state[name]
            if isinstance(getattr(self, name), Scores):
                setattr(self, name, Scores.unpacked(stored))
            else:
                setattr(self, name, stored.copy() if stored.ndim else stored.item())

    def _unseen(self, keys: list[int]) -> NDArray[np.bool_]:
        first = {key: row for row, key in reversed(list(enumerate(keys)))}
        unseen = [key not in self._memory and first[key] == row for row, key in enumerate(keys)]
        return np.array(unseen, dtype=bool)

    def _advance(self) -> None:
        assert self._asked is not None
        genomes, keys, _ = self._asked
        self._asked = None
        self.learn(genomes, Scores.unpacked(np.array([self._memory[key] for key in keys])))
        self.generation += 1
        if len(self._memory) > MEMORY_SIZE:
            self._memory = dict(list(self._memory.items())[MEMORY_SIZE // 2 :])

    def _remember(self, genomes: Genomes, keys: list[int], scores: Scores) -> None:
        new = self._unseen(keys)
        self._memory.update(zip(keys, scores.packed(), strict=True))
        if len(self.archive) >= ARCHIVE_SIZE and scores.objectives.shape[1] == 1:
            new &= scores.beats(self.archive_scores[-1:])
        if not new.any():
            return
        genomes, scores = genomes[new], scores[new]
        if len(self.archive):
            genomes = np.vstack([self.archive, genomes])
            scores = Scores.join([self.archive_scores, scores])
        size = ARCHIVE_SIZE
        if scores.objectives.shape[1] > 1:
            size = min(max(size, int((scores.fronts() == 0).sum())), FRONT_SIZE)
        best = scores.order()[:size]
        self.archive, self.archive_scores = genomes[best], scores[best]


def _fingerprints(genomes: Genomes) -> list[int]:
    # A collision could only misguide the search: the archive holds plans that were really scored.
    bits = np.ascontiguousarray(genomes, dtype=float).view(np.uint64)
    # The low bits of a small whole number are all zero, so its high bits are folded into them.
    return list(((bits ^ (bits >> 44)) @ _multipliers(bits.shape[1])).tolist())


@cache
def _multipliers(count: int) -> NDArray[np.uint64]:
    return np.random.PCG64(0).random_raw(count) | np.uint64(1)
