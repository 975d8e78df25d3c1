"""Kernels that keep a plan's score up to date while one column changes.

With the other columns fixed, a class is a pair: a class of those columns (a context), and a label
of this one. Rows with one context and one atom always move together, as a cell. So moving an atom
to another label touches only its cells, where scoring afresh would touch every row.

The score is a guide, not a verdict: the cosine is replaced by the variance that labels keep, people
are counted from below, and the published table's shares are those of the starting plan. Whatever
comes of it is scored again by `scoring`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.compiling import helper
from anonopt.operators.generalization import checks
from anonopt.operators.generalization.checks import Tally
from anonopt.operators.generalization.counting import classify, sort_by_group
from anonopt.operators.generalization.global_recoding.decoding import PUBLISHED, Mapping
from anonopt.operators.generalization.global_recoding.genes import Coding, Integers
from anonopt.operators.generalization.global_recoding.scoring import Workspace
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules
from anonopt.utility.features import Floats

# What a class adds: to the cost, to the published rows, to the summed risk, and to their worth.
COST, KEPT, RISK, WORTH, PARTS = range(5)


class LabelPrices(NamedTuple):
    """The objective is `base` plus, over the published classes, these times their figures.

    sums:  [row, figure], what adds up over a class: rows, people, signal, then tallied slots
    worth, stands_for:  the figures of `sums` with those fields of `Rows`; without them, its rows
    counted:  the figure of which only so much may be suppressed
    """

    sums: Floats
    base: float
    row: float
    loss: float
    variance: float
    square: float
    majority: float
    signal: float
    signal_width: int
    k: float
    worth: int = 0
    stands_for: int = 0
    counted: int = 0


class IncrementalScore(NamedTuple):
    """A label's classes are stored in a bank, which stays the same when other labels change.

    first_cell:    [atom]
    context:       [cell]
    cell_sums:     [cell, figure]
    context_cost:  [context] -> the other columns' cost of one row
    class_sums:    [bank * contexts + context, figure]
    class_score:   [bank * contexts + context] -> its `PARTS`; `trial` is after a move
    bank_score:    [bank] -> the same, summed
    touched:       the classes that the move has changed; `is_touched` marks them
    """

    first_cell: Integers
    context: Integers
    cell_sums: Floats
    context_cost: Floats
    class_sums: Floats
    class_score: Floats
    trial: Floats
    bank_score: Floats
    touched: Integers
    is_touched: NDArray[np.bool_]


def new_incremental_score(rows: int, atoms: int, width: int, capacity: int) -> IncrementalScore:
    return IncrementalScore(
        np.empty(atoms + 1, np.int64),
        np.empty(rows, np.int64),
        np.empty((rows, width)),
        np.empty(rows),
        np.empty((capacity, width)),
        np.empty((capacity, PARTS)),
        np.empty((2 * rows, PARTS)),
        np.empty((atoms + 1, PARTS)),
        np.empty(2 * rows, np.int64),
        np.zeros(capacity, np.bool_),
    )


@helper
def label_cost(prices: LabelPrices, mapping: Mapping, first_atom: int, atom: int) -> float:
    """What one published cell of this atom costs."""
    cost = prices.loss * mapping.loss[first_atom + mapping.label[first_atom + atom]]
    return cost + prices.variance * mapping.cosine[first_atom + atom, PUBLISHED]


@helper
def form_cells(
    coding: Coding,
    rows: Rows,
    prices: LabelPrices,
    column: int,
    space: Workspace,
    running: IncrementalScore,
) -> int:
    """Fill in the contexts and cells for this column; return the number of contexts."""
    contexts = classify(coding, rows, space.mapping, column, space.classes)
    running.context_cost[:contexts] = prices.row
    for other in range(len(coding.kind)):
        if other != column:
            first, codes = coding.first_atom[other], rows.codes[other]
            for context in range(contexts):
                atom = codes[space.classes.first_row[context]]
                running.context_cost[context] += label_cost(prices, space.mapping, first, atom)

    atoms = coding.first_atom[column + 1] - coding.first_atom[column]
    sort_by_group(rows.codes[column], atoms, space.starts, space.members)
    latest_cell, cells, width = running.touched, 0, prices.sums.shape[1]
    latest_cell[:contexts] = -1
    for atom in range(atoms):
        running.first_cell[atom] = first_cell = cells
        for row in space.members[space.starts[atom] : space.starts[atom + 1]]:
            context = space.classes.of_row[row]
            cell = latest_cell[context]
            if cell < first_cell:
                latest_cell[context], running.context[cells] = cells, context
                for figure in range(width):
                    running.cell_sums[cells, figure] = prices.sums[row, figure]
                cells += 1
            else:
                for figure in range(width):
                    running.cell_sums[cell, figure] += prices.sums[row, figure]
    running.first_cell[atoms] = cells
    return contexts


@helper
def clear_bank(running: IncrementalScore, contexts: int, bank: int) -> None:
    running.class_sums[bank * contexts : (bank + 1) * contexts] = 0.0
    running.class_score[bank * contexts : (bank + 1) * contexts] = 0.0
    running.bank_score[bank] = 0.0


@helper
def post(
    running: IncrementalScore, contexts: int, atom: int, bank: int, sign: float, touched: int
) -> int:
    """Add an atom's cells to a bank, or take them out; return the new count of touched classes.

    With `touched` at -1, nothing is marked.
    """
    width = running.cell_sums.shape[1]
    for cell in range(running.first_cell[atom], running.first_cell[atom + 1]):
        number = np.uint64(bank * contexts + running.context[cell])
        for figure in range(width):
            running.class_sums[number, figure] += sign * running.cell_sums[cell, figure]
        if touched >= 0 and not running.is_touched[number]:
            running.is_touched[number], running.touched[touched] = (
                True,
                bank << 32 | running.context[cell],
            )
            touched += 1
    return touched


@helper
def try_touched(
    rules: Rules | None,
    prices: LabelPrices,
    tally: Tally,
    running: IncrementalScore,
    contexts: int,
    touched: int,
    bank_score: Floats,
) -> None:
    """Score the touched classes into `trial`, and add what has changed to `bank_score`."""
    sums, people = running.class_sums, 0
    if rules is not None:
        people = int(rules.person >= 0)
    first_signal = people + 1
    first_slot = first_signal + prices.signal_width
    for place in range(touched):
        bank, context = running.touched[place] >> 32, running.touched[place] & 0xFFFFFFFF
        number = np.uint64(bank * contexts + context)
        running.is_touched[number] = False
        cost = kept = risk = worth = 0.0
        if sums[number, people] > prices.k - 1e-6:
            majority = 0.0
            if rules is not None:
                majority = _majority_if_passing(rules, sums[number, first_slot:], tally)
                size, stands_for = sums[number, 0], sums[number, prices.stands_for]
                if rules.k_map > 0 and not checks.hides_in_population(rules, size, stands_for):
                    majority = -1.0
            if majority >= 0:
                size, signal = sums[number, 0], 0.0
                kept, worth = sums[number, prices.counted], sums[number, prices.worth]
                risk = size / sums[number, people] if people else 1.0
                cost = worth * running.context_cost[context] + prices.square * size * size
                cost += prices.majority * majority
                if prices.signal_width:
                    for figure in range(first_signal, first_slot):
                        signal += sums[number, figure] ** 2
                    cost += prices.signal * signal / worth
        running.trial[place, COST], running.trial[place, KEPT] = cost, kept
        running.trial[place, RISK], running.trial[place, WORTH] = risk, worth
        for part in range(PARTS):
            bank_score[bank, part] += running.trial[place, part] - running.class_score[number, part]


@helper
def commit_touched(running: IncrementalScore, contexts: int, touched: int) -> None:
    for place in range(touched):
        bank, context = running.touched[place] >> 32, running.touched[place] & 0xFFFFFFFF
        for part in range(PARTS):
            running.class_score[bank * contexts + context, part] = running.trial[place, part]


@helper
def _majority_if_passing(rules: Rules, counts: Floats, tally: Tally) -> float:
    """The top count of the target, or -1 for a class that fails a model."""
    majority, figure = 0.0, 0
    for column in range(len(rules.values)):
        if column == rules.person:
            continue
        distinct = 0
        for slot in range(
            rules.first_slot[column], rules.first_slot[column] + rules.values[column]
        ):
            if counts[figure] > 0:
                tally.counts[slot], tally.present[distinct] = counts[figure], slot
                distinct += 1
                if column == rules.target:
                    majority = max(majority, counts[figure])
            figure += 1
        passes = checks.column_passes(rules, column, tally, distinct)
        for slot in tally.present[:distinct]:
            tally.counts[slot] = 0
        if not passes:
            return -1.0
    return majority
