"""Pick the winner among a search's best plans, by the operator's dearer score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anonopt.engine.operator import Operator, Plan
from anonopt.engine.scoring import Scorer
from anonopt.errors import RequirementError
from anonopt.search.base import Search
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes


def confirmed_winner(
    operator: Operator, scorer: Scorer, search: Search, milestones: Sequence[Genomes]
) -> tuple[Plan, Scores]:
    if scorer.budget.interrupted and not operator.confirm_may_refuse:
        return Plan(search.archive[0]), search.archive_scores[:1]
    count = operator.finalists
    genomes = _finalists(search, milestones, count)
    scores = scorer.confirm(genomes)
    # A hopeful cheap score should cost a little of the best plan, not the whole search.
    if not scores.feasible[0] and len(safer := operator.safer(genomes[0])):
        genomes = np.vstack([genomes[: len(scores)], safer := search.legal(safer)])
        scores = Scores.join([scores, scorer.confirm(safer)])
    # The rest of the archive, and the starts, are the reserve if none of those passes.
    for reserve in (search.archive[count : 2 * count], _distinct(search.legal(search.starts))):
        if len(reserve) and not scores.feasible.any():
            genomes, scores = reserve, scorer.confirm(reserve)
    winner = scores.order()[0]
    if not scores.feasible[winner]:
        raise RequirementError(operator.why_infeasible(genomes[winner]))
    return Plan(genomes[winner]), scores[[winner]]


def _finalists(search: Search, milestones: Sequence[Genomes], count: int) -> Genomes:
    """The best few, and earlier bests in case the cheap score has been overfitted."""
    feasible, leading = search.archive[search.archive_scores.feasible], (count + 1) // 2
    turns = np.linspace(len(milestones) // 2, len(milestones) - 1, count // 2 + 1)
    earlier = [milestones[int(turn)] for turn in turns]
    return _distinct(np.vstack([feasible[:leading], *earlier, feasible[leading:count]]))[:count]


def _distinct(genomes: Genomes) -> Genomes:
    return genomes[np.sort(np.unique(genomes, axis=0, return_index=True)[1])]
