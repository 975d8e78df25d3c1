"""The one loop that tunes every operator: search, steer, improve, and confirm the finalists."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from anonopt.engine.backends import Backend
from anonopt.engine.budget import Budget
from anonopt.engine.finalists import confirmed_winner
from anonopt.engine.operator import Operator, Plan
from anonopt.engine.outcome import Outcome, Progress, Watch
from anonopt.engine.saved import SearchFile
from anonopt.engine.scoring import Scorer
from anonopt.engine.state import Arrays, LoopState, Stage, prefixed, under
from anonopt.errors import InputError, RequirementError
from anonopt.search.base import Search
from anonopt.search.catalogue import make_search
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes

# A gain smaller than this share does not keep a search without a budget going.
WORTHWHILE_GAIN = 1e-3
#: The most of a budget that steering may take.
STEER_SHARE = 0.5
#: The operator's challenge comes after this share of the budget, or these evaluations if that is
#: sooner, and may take the same share.
CHALLENGE_SHARE, CHALLENGE_AFTER = 0.25, 1500


class Loop:
    def __init__(
        self,
        operator: Operator,
        backend: Backend,
        budget: Budget,
        seed: int,
        watch: Watch | None = None,
        file: SearchFile | None = None,
    ) -> None:
        self.operator, self.backend, self.budget, self.seed = operator, backend, budget, seed
        self.watch, self.file = watch, file
        self.scorer, self.now = Scorer(backend, budget), LoopState()

    def run(self, name: str, preset: str | None) -> Outcome:
        operator = self.operator
        fresh = partial(
            make_search,
            *(name, operator.space, self.seed),
            preset=preset,
            starts=operator.starts(),
            repair=operator.repair,
            outlines=operator.outlines if operator.refine_effort else None,
            quick=operator.scores_quickly,
        )
        search = (self.file and self.file.restore(partial(self._restored, fresh))) or fresh()
        now = self.now
        if now.stage == Stage.SEARCHING:
            now.challenged |= (
                name != "hybrid" or preset is not None
            )  # The textbook ones get no help.
            self._search(search)
        is_front = search.archive_scores.objectives.shape[1] > 1
        if now.stage == Stage.IMPROVING:
            self._steer(search)
            if operator.improve_share and not is_front:
                self._improve(search)
            self._end_stage()
        if now.stage == Stage.CONFIRMING:
            if operator.finalists and not is_front and not now.steered:
                self._save(search)
                now.best, now.scores = confirmed_winner(
                    operator, self.scorer, search, now.milestones
                )
            now.stage = Stage.DONE
            self._save(search)
        on_front = search.archive_scores.fronts() == 0 if is_front else slice(1)
        return self._outcome(search.archive[on_front], search.archive_scores[on_front])

    def exact(self) -> Outcome:
        """Only its result is saved: resumed before that, an exact search starts again."""
        self.now = (self.file and self.file.restore(LoopState.read)) or self.now
        if self.now.stage != Stage.DONE:
            self._search_exactly()
            self._save(None)
        return self._outcome(self.now.best.genome[None], self.now.scores)

    def _search_exactly(self) -> None:
        def should_stop(evaluations: int) -> bool:
            self.budget.spent = evaluations
            self._report(None)
            return self.budget.used() >= 1

        now, found = self.now, self.operator.exact(self.backend.spread, should_stop)
        if found is None:
            raise InputError(
                "The exact search is only for anonymize with the recoding 'levels' and a single k. "
                "Use another search."
            )
        self.budget.spent = found.evaluations
        if not found.scores.feasible[0]:
            raise self._unmet(found.genome, self.budget.interrupted and not found.proven)
        self._report(found.scores)
        self._note_spending()
        now.best, now.scores, now.proven = Plan(found.genome), found.scores, found.proven
        now.stage = Stage.DONE

    def _search(self, search: Search) -> None:
        while (len(search.archive) == 0 or not self._search_is_over()) and self._generation(search):
            if self.budget.spent >= CHALLENGE_AFTER or self.budget.used() >= CHALLENGE_SHARE:
                self._challenge(search)
            self._note(search)
            self._save_if_due(search)
        self._challenge(search)
        if not search.archive_scores.feasible[0]:
            raise self._unmet(search.archive[0], self.budget.interrupted)
        now = self.now
        now.best = now.latest = Plan(search.archive[0])
        now.scores, now.improving_from = search.archive_scores[:1], self.budget.used()
        now.steer_rounds = self._steer_rounds()
        self._end_stage()

    def _generation(self, search: Search) -> bool:
        genomes = search.ask()
        if len(genomes) == 0:
            return False
        search.tell(self.scorer.evaluate(genomes))
        if self.operator.refine_effort and self.budget.used() < 1:
            self._refine(search)
        return True

    def _refine(self, search: Search) -> None:
        genomes = search.worth_refining()
        if len(genomes) == 0:
            return
        # Short at first, so that a small budget still sees several generations.
        effort = min(self.operator.refine_effort, 4 + self.budget.spent // 16)
        left = self.budget.capacity() - self.budget.spent
        effort = int(min(effort + 1, left / len(genomes))) - 1
        if effort >= 1:
            seeds = search.rng.integers(2**63, size=len(genomes)).tolist()
            search.adopt(*self.scorer.refine(genomes, effort, seeds))

    def _challenge(self, search: Search) -> None:
        budget, now, best = self.budget, self.now, search.archive_scores[:1]
        if now.challenged or budget.used() >= 1:
            return
        allowed = CHALLENGE_SHARE * budget.capacity() if budget.is_set else self.operator.patience
        effort = budget.affordable(int(allowed))

        def should_stop(evaluations: int) -> bool:
            return evaluations >= effort or budget.used() >= 1

        now.challenged = True
        if found := self.operator.challenge(best, effort, self.backend.spread, should_stop):
            budget.spent += found.evaluations
            now.last_gain += found.evaluations  # They are no sign that the search has converged.
            if found.scores.beats(best)[0]:
                search.adopt(found.genome[None], found.scores)
                self._note(search)

    def _search_is_over(self) -> bool:
        if self.budget.is_set or self.budget.interrupted:
            steering = self._steer_rounds() * self.operator.steer_effort
            reserved = max(self.operator.improve_share, steering / max(self.budget.capacity(), 1))
            return self.budget.used() >= 1 - reserved
        return self.budget.spent - self.now.last_gain >= self.operator.patience

    def _steer_rounds(self) -> int:
        affordable = STEER_SHARE * self.budget.capacity() / self.operator.steer_effort
        return int(min(self.operator.steer_rounds, affordable))

    def _steer(self, search: Search) -> None:
        budget, now, operator = self.budget, self.now, self.operator
        # Under a time limit, a slow classifier must still leave something for `improve`.
        limit = 1 - operator.improve_share / 3
        while now.steered < now.steer_rounds and budget.used() < limit:
            seed = int(np.random.SeedSequence([self.seed, now.steered, 1]).generate_state(1)[0])
            now.best, now.scores = operator.steer(now.best, seed, self.backend.spread)
            budget.spent += budget.affordable(operator.steer_effort)
            now.latest, now.steered, now.improving_from = now.best, now.steered + 1, budget.used()
            if operator.improve_share:  # It goes on by a new score, which the old do not match.
                now.history.clear()
            self._report(now.scores if operator.improve_share else search.archive_scores[:1])
            self._save_if_due(search)

    def _improve(self, search: Search) -> None:
        budget, now, rounds = self.budget, self.now, self.operator.improve_rounds
        while budget.used() < 1 and (budget.is_set or now.turn < rounds):
            done = now.turn / rounds
            if budget.is_set:
                done = (budget.used() - now.improving_from) / (1 - now.improving_from)
            seed = int(np.random.SeedSequence([self.seed, now.turn]).generate_state(1)[0])
            step = self.operator.improve(now.latest, done, seed, self.backend.spread)
            if budget.affordable(step.evaluations) < step.evaluations:
                break
            now.latest, now.turn = step.plan, now.turn + 1
            budget.spent += step.evaluations
            if step.scores.beats(now.scores)[0]:
                now.best, now.scores = step.plan, step.scores
            self._report(now.scores, done)
            self._save_if_due(search)

    def _note(self, search: Search) -> None:
        now, best, scores = self.now, search.archive[0], search.archive_scores
        if not now.milestones or not np.array_equal(best, now.milestones[-1]):
            now.milestones.append(best)
        if scores.objectives.shape[1] > 1 and scores.feasible[0]:
            scores = scores[scores.fronts() == 0]
        else:
            scores = scores[:1]
        if len(now.gain_mark) == 0 or _gains_on(scores, now.gain_mark):
            now.gain_mark, now.last_gain = scores, self.budget.spent
        self._report(scores)

    def _report(self, scores: Scores | None, used: float | None = None) -> None:
        best, history = None, self.now.history
        if scores is not None and scores.feasible[0]:
            best = float(scores.objectives[:, 0].min())
        used = self.budget.used() if self.budget.is_set else used
        progress = Progress(self.budget.spent, self.budget.seconds, best, used)
        if best is not None and (not history or best != history[-1].best):
            history.append(progress)
        if self.watch:
            self.watch(progress)

    def _note_spending(self) -> None:
        self.now.spent, self.now.seconds = self.budget.spent, self.budget.seconds

    def _end_stage(self) -> None:
        self._note_spending()
        self.now.stage += 1

    def _save_if_due(self, search: Search) -> None:
        if self.file and self.file.is_due():
            self._note_spending()
            self._save(search)

    def _save(self, search: Search | None) -> None:
        # Ctrl-C cuts a generation short, and an unbroken run never passes through that state.
        if self.file and not self.budget.interrupted:
            self.file.save(
                lambda: self.now.arrays() | prefixed("search", search.state() if search else {})
            )

    def _restored(self, fresh: Callable[[], Search], arrays: Arrays) -> Search:
        search = fresh()
        search.restore(under("search", arrays))
        self.now = LoopState.read(arrays)
        self.budget.go_on_from(self.now.spent, self.now.seconds)
        return search

    def _unmet(self, closest: Genomes, stopped: bool) -> RequirementError:
        why = "The search was stopped before it found a plan that meets the requirement. " * stopped
        return RequirementError(why + self.operator.why_infeasible(closest))

    def _outcome(self, front: Genomes, front_scores: Scores) -> Outcome:
        now, interrupted = self.now, self.budget.interrupted
        effort = now.spent, now.seconds, tuple(now.history)
        return Outcome(now.best, now.scores, *effort, front, front_scores, now.proven, interrupted)


def _gains_on(scores: Scores, mark: Scores) -> bool:
    """Whether some plan is clearly better, in some respect, than each of the mark's."""
    if scores.violations[0] != mark.violations[0]:
        return bool(scores.violations[0] < mark.violations[0] * (1 - WORTHWHILE_GAIN))
    bar = mark.objectives - WORTHWHILE_GAIN * np.abs(np.nan_to_num(mark.objectives))
    is_better = np.asarray((scores.objectives[:, None] < bar[None]).any(axis=2))
    return bool(is_better.all(axis=1).any())
