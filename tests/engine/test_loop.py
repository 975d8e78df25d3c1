"""Budgets, Ctrl-C, threads, and what the loop leaves of its host."""

import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

from anonopt.commands.registry import make_job
from anonopt.engine import budget
from anonopt.engine.optimize import optimize
from anonopt.errors import RequirementError
from anonopt.search.scores import Scores
from tests.toys import (
    QI,
    Bowl,
    Fragile,
    Picky,
    Thorough,
    Unplugged,
    at_call,
    people,
    press_ctrl_c,
    summary,
)


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    """A shell starts background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def best_scored(operator):
    scored = np.array(operator.scored)
    return scored[Bowl().evaluate(scored).order()[0]].tolist()


@pytest.mark.parametrize("evaluations", [5, 17, 300])
def test_it_spends_its_evaluations_and_returns_the_best_feasible_plan(evaluations):
    operator = Bowl()
    outcome = optimize(operator, evaluations=evaluations, jobs=2)
    assert outcome.evaluations == len(operator.scored) == evaluations
    assert outcome.plan.genome.tolist() == best_scored(operator)
    assert outcome.plan.genome[0] >= 6


def test_time_ends_a_search_within_a_generation(monkeypatch):
    operator = Bowl(pause=0.06)
    monkeypatch.setattr(budget, "perf_counter", lambda: float(len(operator.scored)))
    assert optimize(operator, time=5, jobs=1).evaluations == 5


def test_without_a_budget_it_stops_once_it_has_converged():
    outcome = optimize(Bowl(), jobs=1)
    assert outcome.scores.objectives[0, 0] == pytest.approx(4, abs=0.02)
    assert outcome.evaluations < 3000


def test_nothing_feasible_is_a_requirement_error():
    class Hopeless(Bowl):
        def evaluate(self, genomes):
            return Scores(genomes[:, 0], np.ones(len(genomes)))

    with pytest.raises(RequirementError, match="No plan meets"):
        optimize(Hopeless(), evaluations=50)


@pytest.mark.parametrize("kind", [Bowl, Thorough, Picky])
def test_threads_do_not_change_the_outcome(kind):
    one, *more = (summary(optimize(kind(), evaluations=400, seed=3, jobs=n)) for n in (1, 2, 5))
    assert more == [one, one]


def test_two_threads_score_side_by_side():
    meeting = threading.Barrier(2, timeout=30)

    class Paired(Bowl):
        def evaluate(self, genomes):
            meeting.wait()
            return super().evaluate(genomes)

    assert optimize(Paired(), evaluations=2, jobs=2, seed=1).evaluations == 2


def test_an_error_in_another_thread_reaches_the_caller():
    failed = threading.Event()

    class Lopsided(Bowl):
        def evaluate(self, genomes):
            if threading.current_thread().name.startswith("anonopt"):
                failed.set()
                raise Unplugged
            failed.wait(30)
            return super().evaluate(genomes)

    with pytest.raises(Unplugged):
        optimize(Lopsided(), evaluations=50, jobs=2)


def test_ctrl_c_ends_the_search_with_the_best_so_far():
    operator = Bowl()
    outcome = optimize(operator, evaluations=10**6, watch=at_call(3, press_ctrl_c))
    assert outcome.interrupted
    assert outcome.evaluations <= 48
    assert outcome.plan.genome.tolist() == best_scored(operator)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_ctrl_c_interrupts():
    with pytest.raises(KeyboardInterrupt):
        optimize(Bowl(), watch=at_call(3, lambda: (press_ctrl_c(), press_ctrl_c())))


def test_a_host_keeps_its_own_handler_for_ctrl_c():
    pressed = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    outcome = optimize(Bowl(), evaluations=100, watch=at_call(1, press_ctrl_c))
    assert (pressed, outcome.interrupted, outcome.evaluations) == ([True], False, 100)


class Cautious(Picky):
    def safer(self, genome):
        return genome + np.outer([2, 4, 7], [1, 0, 0, 0, 0])


def test_a_refused_winner_gives_way_to_the_best_safer_plan_that_passes():
    options = {"evaluations": 1500, "seed": 1, "jobs": 1}
    assert optimize(Picky(), **options).plan.genome[0] == 15
    genome = optimize(Cautious(), **options).plan.genome
    assert genome[0] == 10
    assert genome[1:] == pytest.approx(0.3, abs=0.1)


def test_ctrl_c_never_skips_a_confirmation_that_can_refuse():
    operator = Picky()
    outcome = optimize(operator, evaluations=10**6, jobs=1, watch=at_call(20, press_ctrl_c))
    assert best_scored(operator)[0] < 9 <= outcome.plan.genome[0]
    assert operator.confirmed[-1] == outcome.plan.genome.tolist()


def test_ctrl_c_skips_a_classifier_that_would_only_rank(people_file):
    options = {"qi": QI, "target": "rich", "classifier": Fragile(str(people_file))}
    job, frame = make_job("anonymize", options), people()
    outcome = optimize(job.operator(frame), watch=at_call(2, press_ctrl_c))
    assert outcome.interrupted
    assert outcome.scores.feasible[0]


class Fitting(Bowl):
    def evaluate(self, genomes):
        rng = np.random.default_rng(0)
        LogisticRegression(max_iter=1).fit(rng.normal(0, 50, (40, 3)), np.arange(40) % 2)
        self.threads = {library["num_threads"] for library in threadpool_info()}
        return super().evaluate(genomes)


def test_classifiers_run_quietly_on_one_thread_and_the_host_is_left_as_it_was():
    with pytest.warns(ConvergenceWarning):
        Fitting().evaluate(np.zeros((1, 5)))
    with threadpool_limits(2), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        before, operator = (list(warnings.filters), threadpool_info()), Fitting()
        optimize(operator, evaluations=30, jobs=2)
        assert (warnings.filters, threadpool_info()) == before
    assert (caught, operator.threads) == ([], {1})


def test_runs_that_overlap_leave_the_host_as_it_was():
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def run(began, awaited):
        optimize(Bowl(), evaluations=40, watch=at_call(1, lambda: (began.set(), awaited.wait(30))))

    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = list(warnings.filters), threadpool_info()
        first = pool.submit(run, first_began, second_began)
        first_began.wait(30)
        second = pool.submit(run, second_began, first_ended)
        first.result()
        first_ended.set()
        second.result()
        assert (warnings.filters, threadpool_info()) == before
