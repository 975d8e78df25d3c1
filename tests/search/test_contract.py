"""What every search must do."""

import random

import numpy as np
import pytest

from anonopt.search.catalogue import make_search
from anonopt.search.classic import GeneticSearch, Settings
from anonopt.search.scores import Scores
from anonopt.search.space import Bit, Choice, Integer, Real, Space

MIXED = Space(
    [
        Real("x", -5, 5),
        Real("rate", 1e-3, 10, log=True),
        Integer("n", 0, 20),
        Integer("fixed", 3, 3),
        Choice("colour", ("red", "green", "blue")),
        *(Bit(f"bit{i}", block="bits") for i in range(8)),
    ]
)
SEARCHES = [(name, None) for name in ("hybrid", "ga", "pso", "clpso", "random")]
every_search = pytest.mark.parametrize(("name", "preset"), [*SEARCHES, ("hybrid", "paper")])


def bowl(genomes):
    """Least at x = 0, but x must be at least 1: the constrained optimum is 1."""
    x, rate, n, _, colour = genomes[:, :5].T
    cost = x**2 + rate**2 + abs(n - 7) + (colour != 2) + genomes[:, 5:].sum(axis=1)
    return Scores(cost, 1 - x)


def drive(search, generations, evaluate=bowl):
    asked = []
    while len(asked) < generations and len(genomes := search.ask()):
        search.tell(evaluate(genomes))
        asked.append(genomes)
    return np.vstack(asked)


@every_search
def test_asks_only_legal_new_genomes_and_keeps_the_best(name, preset):
    search = make_search(name, MIXED, 1, preset=preset)
    asked = drive(search, 15)
    assert ((asked >= MIXED.low) & (asked <= MIXED.high)).all()
    assert (asked[:, 2:] % 1 == 0).all()
    assert len(np.unique(asked, axis=0)) == len(asked)
    scores = bowl(asked)
    assert search.archive_scores.objectives[0, 0] == scores.objectives[scores.feasible].min()
    assert search.archive[0, 0] >= 1


@every_search
def test_one_seed_gives_one_run_and_global_generators_are_untouched(name, preset):
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    runs = [drive(make_search(name, MIXED, seed, preset=preset), 8) for seed in (4, 4, 5)]
    assert np.array_equal(runs[0], runs[1])
    assert not np.array_equal(runs[0], runs[2])
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


@every_search
def test_a_restored_search_goes_on_as_the_original_does(name, preset):
    original, copy = (make_search(name, MIXED, seed, preset=preset) for seed in (2, 99))
    drive(original, 6)
    copy.restore(original.state())
    assert np.array_equal(drive(original, 10), drive(copy, 10))


@every_search
def test_starts_come_first_and_repair_is_applied(name, preset):
    def even_n(genomes):
        return np.where(np.arange(len(MIXED)) == 2, genomes // 2 * 2, genomes)

    search = make_search(name, MIXED, 0, preset=preset, starts=MIXED.high[None], repair=even_n)
    asked = drive(search, 5)
    assert np.array_equal(asked[0], MIXED.high)
    assert (asked[:, 2] % 2 == 0).all()


@every_search
@pytest.mark.parametrize("bits", [0, 1, 3])
def test_a_tiny_space_is_exhausted(name, preset, bits):
    search = make_search(name, Space(Bit(f"b{i}") for i in range(bits)), preset=preset)
    asked = drive(search, 1000, lambda genomes: Scores(genomes.sum(axis=1)))
    assert len(asked) <= 2**bits
    assert search.archive_scores.objectives[0, 0] == 0


@pytest.mark.parametrize("name", ["hybrid", "ga", "pso", "clpso"])
def test_it_beats_random_search(name):
    def median(kind):
        searches = [make_search(kind, MIXED, seed) for seed in range(3)]
        return np.median([best_within(search, 1000) for search in searches])

    assert median(name) < median("random")


def best_within(search, budget):
    while budget and len(genomes := search.ask()[:budget]):
        search.tell(bowl(genomes))
        budget -= len(genomes)
    return search.archive_scores.objectives[0, 0]


def test_the_hybrid_finds_the_constrained_optimum():
    search = make_search("hybrid", MIXED)
    assert best_within(search, 2500) == pytest.approx(1, abs=0.01)
    assert MIXED.decode(search.archive[0])["colour"] == "blue"


def test_the_hybrid_finds_a_known_pareto_front():
    space = Space([Integer("a", 0, 19), Integer("waste", 0, 9)])
    search = make_search("hybrid", space)
    drive(search, 60, lambda g: Scores(np.column_stack([g[:, 0], 19 - g[:, 0] + g[:, 1]])))
    front = search.archive[search.archive_scores.fronts() == 0]
    assert sorted(front.tolist()) == [[a, 0] for a in range(20)]


def test_the_paper_preset_runs_25_individuals_for_20_generations():
    search = make_search("hybrid", MIXED, preset="paper")
    assert len(drive(search, 1000)) <= 25 * 21
    assert (len(search.positions), search.generation) == (25, 21)


@pytest.mark.parametrize("selection", ["roulette", "rank"])
def test_the_other_selections_also_make_progress(selection):
    search = GeneticSearch(MIXED, settings=Settings(selection=selection))
    assert best_within(search, 1000) < best_within(make_search("random", MIXED), 1000)


def test_feasible_outranks_infeasible_and_nan_comes_last():
    scores = Scores([0, 5, np.nan, 1, 9], [2, 0, 0, 1, -3])
    assert scores.order().tolist() == [1, 4, 3, 0, 2]


def test_a_space_round_trips_values_and_refuses_bad_genes():
    values = MIXED.decode(MIXED.sample(np.random.default_rng(0), 1)[0])
    assert MIXED.decode(MIXED.encode(values)) == pytest.approx(values)
    with pytest.raises(ValueError, match="lower one first"):
        Space([Integer("n", 2, 1)])
    with pytest.raises(ValueError, match="same name"):
        Space([Bit("b"), Bit("b")])
