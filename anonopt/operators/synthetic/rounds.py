"""Choose a marginal that the rows fit badly, measure it, fit again (McKenna et al. 2022, AIM)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from anonopt.operators.synthetic.candidates import binnings, candidates, some_sets
from anonopt.operators.synthetic.curator import CodedRows
from anonopt.operators.synthetic.fitting import Rows
from anonopt.operators.synthetic.marginals import Layout, Marginal, cells, holds
from anonopt.operators.synthetic.survey import Survey
from anonopt.privacy.zcdp import deviation

_MOST_ROUNDS = 400
#: The most candidates in one choice, and the most columns that are fitted again after it.
_SHORTLIST, _REFITTED = 400, 24
_LAST_PASSES = 6
#: The rows that are fitted while the rounds last, whatever the table's size.
_FEWEST_ROWS, _MOST_ROWS = 5000, 50_000
#: The most marginals, and rows times marginals, that settling works on.
_MOST_SETTLED, _SETTLING_WORK = 600, 1e8


@dataclass(frozen=True)
class Settings:
    """What the search tunes. `rounds` and `bins` scale numbers that follow from the noise.

    choice_share:   the share of each round's budget that pays for the choice
    growth:         the last round's budget over the first's
    caution:        the share of a marginal's expected noise that is held against choosing it
    temperature:    how loosely the rows follow the noisy counts
    target_weight:  how much more an error counts in a marginal that holds the target
    """

    choice_share: float = 0.1
    growth: float = 1.0
    rounds: float = 1.0
    bins: float = 1.0
    caution: float = 0.4
    temperature: float = 4.0
    target_weight: float = 1.3


def first_rows(survey: Survey, rng: np.random.Generator, size: int | None = None) -> Rows:
    """Rows with independent columns, which know the survey's counts."""
    size = size or int(np.clip(survey.total, _FEWEST_ROWS, _MOST_ROWS))
    rows = Rows(survey.shares, size, survey.total, Settings.temperature, rng)
    for measured in survey.measurements:
        rows.add(measured)
    return rows


def play_rounds(
    rows: Rows,
    survey: Survey,
    private: CodedRows,
    settings: Settings,
    target: int | None,
    share: float = 1.0,
) -> None:
    """Spend this share of what is left of the budget."""
    width, ledger = len(survey.columns), private.ledger
    rho = share * ledger.left
    # The clearer the counts, the more marginals the budget is best spread over.
    signal = survey.total / deviation(ledger.rho / width, private.cap)
    planned = min(settings.rounds * width * max(0.3 * signal ** (1 / 3), 1), _MOST_ROUNDS)
    budgets = np.geomspace(1, settings.growth, math.ceil(planned * rho / ledger.rho))
    budgets *= rho / budgets.sum()
    measuring = 1 - settings.choice_share
    usual = deviation(budgets.mean() * measuring, private.cap)
    pool = candidates(survey, usual, settings.bins, target, rows.rng)
    favoured = np.array([holds(marginal, target) for marginal in pool])
    weights = np.rint(100 * np.where(favoured, settings.target_weight, 1)).astype(np.int64)
    whole = Layout(pool) if len(pool) <= _SHORTLIST else None
    rows.temperature = settings.temperature
    for budget in budgets.tolist():
        listed = np.arange(len(pool)) if whole else _shortlist(pool, favoured, rows)
        layout = whole or Layout([pool[place] for place in listed])
        fitted = layout.count(rows.table) * rows.scale
        # Where each row stands for many, its counts also scatter more than the real ones do.
        variance = (settings.caution * deviation(budget * measuring, private.cap)) ** 2
        scatter = np.sqrt(2 / np.pi * (variance + max(rows.scale - 1, 0) * fitted / 2))
        chosen = private.worst_fitted(
            layout,
            np.rint(fitted).astype(np.int64),
            np.rint(layout.sums(scatter)).astype(np.int64),
            weights[listed],
            budget * settings.choice_share,
        )
        rows.add(private.measure(chosen, budget * measuring))
        own = [axis.column for axis in chosen]
        rows.fit([own, own, rows.rng.permutation(width)[:_REFITTED].tolist()])
    rows.fit([range(width)] * _LAST_PASSES)


def _shortlist(pool: list[Marginal], favoured: np.ndarray, rows: Rows) -> np.ndarray:
    """A random part of the pool. A triple is likelier if measurements already link its columns."""
    linked = np.zeros((len(rows.table),) * 2, bool)
    for marginal in rows.measurements:
        columns = [axis.column for axis in marginal]
        linked[np.ix_(columns, columns)] = True
    a, b, c = np.array(
        [[own[0].column, own[len(own) // 2].column, own[-1].column] for own in pool]
    ).T
    # A pair's last column comes twice, and so counts as a link.
    links = np.sum([linked[a, b], linked[b, c], linked[a, c], favoured], axis=0)
    odds = 4.0 ** np.minimum(links + (b == c), 2)
    return rows.rng.choice(len(pool), _SHORTLIST, replace=False, p=odds / odds.sum())


def finish(rows: Rows, survey: Survey, size: int) -> None:
    """Bring the fitted rows to the size of the release."""
    width = len(survey.columns)
    if size > rows.table.shape[1]:
        rows.resize(size)
        rows.fit([range(width)] * _LAST_PASSES)
    axes, marginals = binnings(survey, 32, 0.002), list(rows.measurements)
    room = min(_MOST_SETTLED, _SETTLING_WORK / rows.table.shape[1])
    for order in (2, 3):
        if (count := math.comb(len(axes), order)) <= room:
            room -= count
            sets = some_sets(axes, order, count, rows.rng)
            marginals += [marginal for marginal in sets if cells(marginal) <= _MOST_ROWS]
    rows.settle(marginals, size)
